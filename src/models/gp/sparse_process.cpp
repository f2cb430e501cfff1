#include "models/gp/sparse_process.hpp"

#include <Eigen/Cholesky>

#include "runtime/draw_sums.hpp"

namespace cuelbo::detail {
namespace {

/// The inducing values are taken to have this little noise, which keeps the ELBO a true bound.
constexpr double kJitter = 1e-10;

Matrix lower_inverse(const Eigen::LLT<Matrix>& root) {
  return root.matrixL().solve(Matrix::Identity(root.rows(), root.rows()));
}

}  // namespace

struct SparseProcess::Block {
  kernels::Share rows;
  Index capacity;
  kernels::Batch features;
  kernels::Batch means;  ///< One row.
  double* residuals;
  double* variances;
};

SparseProcess::SparseProcess(Session& session, const ProcessData& data)
    : session_(session),
      data_(data),
      resident_(session.backend()),
      scratch_(session.backend()),
      inputs_(place_columns(resident_, data.inputs)) {
  RowMatrix observed(3, data.rows.rows);
  observed << as_vector(data.rows.shift).transpose(), as_columns(data.rows.observed, 2);
  observed_ = place_columns(resident_, observed);
  const bool quadratic = data.rows.traits().has_normal_errors();
  rule_ = place_quadrature(resident_, quadratic ? 3 : 24);
  short_rule_ = place_quadrature(resident_, 4);
}

void SparseProcess::set_points(Matrix points) {
  points_ = std::move(points);
  // Narrow, so that the first step expands the likelihood about the prior's mean.
  q_ = {1e4 * Matrix::Identity(points_.cols() + 1, points_.cols() + 1),
        Vector::Zero(points_.cols() + 1)};
}

// `lines` is how many more rows the caller will keep for each point. Returns whether it ran.
bool SparseProcess::visit(const Hyperparameters& h, const Inducing& q, const kernels::Batch& inputs,
                          Index count, Index lines, const std::function<void(const Block&)>& use) {
  const Index m = points_.cols();
  const Vector inverse_lengths = h.lengths.cwiseInverse();
  const Eigen::LLT<Matrix> of_points(correlations_among(data_.kind, points_, h.lengths, kJitter));
  const Eigen::LLT<Matrix> of_q(q.precision);
  if (of_points.info() != Eigen::Success || of_q.info() != Eigen::Success) return false;
  Matrix whiten = Matrix::Zero(m + 1, m + 1);
  whiten.topLeftCorner(m, m) = h.signal_sd * lower_inverse(of_points);
  whiten(m, m) = data_.intercept_sd;

  Backend& backend = scratch_.backend();
  const Index capacity = std::min(backend.chunk_draws(m + lines), count);
  scratch_.reset();
  const kernels::Reals to_features = scratch_.reals(flatten(whiten));
  const kernels::Reals to_spreads = scratch_.reals(flatten(lower_inverse(of_q)));
  const kernels::Reals to_means = scratch_.reals(flatten(of_q.solve(q.pull)));
  kernels::Covariances covariances{{0, m},
                                   data_.kind,
                                   points_.rows(),
                                   {},
                                   scratch_.copy_of<double>(flatten(points_.transpose())),
                                   scratch_.copy_of<double>(flatten(inverse_lengths)),
                                   scratch_.batch(m + 1, capacity)};
  Block block{{},
              capacity,
              scratch_.batch(m + 1, capacity),
              scratch_.batch(1, capacity),
              scratch_.per_draw(capacity),
              scratch_.per_draw(capacity)};
  for (Index first = 0; first < count; first += capacity) {
    const Index n = covariances.draws = std::min(capacity, count - first);
    block.rows = {first, n};
    covariances.points = {{inputs.row<double>(0) + first}, inputs.stride};
    backend.run_latent({covariances});
    backend.run(
        kernels::Multiply{n, m + 1, m + 1, to_features, true, covariances.out, block.features});
    backend.run(
        kernels::Multiply{n, m + 1, m + 1, to_spreads, true, block.features, covariances.out});
    backend.run(kernels::Multiply{n, 1, m + 1, to_means, false, block.features, block.means});
    backend.run_latent({kernels::ProcessVariances{{n, m},
                                                  h.signal_sd * h.signal_sd,
                                                  block.features,
                                                  covariances.out,
                                                  block.residuals,
                                                  block.variances}});
    use(block);
    session_.advance(n);
  }
  return true;
}

kernels::ExpectTerms SparseProcess::terms(const Hyperparameters& h, const Block& block,
                                          const kernels::Quadrature& rule) const {
  const auto observed = [&](Index row) { return observed_.row<double>(row) + block.rows.first; };
  return {{block.rows.count, 1},
          data_.rows.kernel->compiled,
          h.extras,
          rule,
          observed(0),
          observed(1),
          observed(2),
          block.variances,
          block.means,
          {},
          points_.cols() + 1,
          block.features,
          block.residuals};
}

double SparseProcess::constant(const Hyperparameters& h) const {
  kernels::PerExtra<double> logs = h.extras;
  for (double& extra : logs.items) extra = std::log(extra);
  return data_.rows.constant +
         data_.rows.kernel->normaliser(logs.items, data_.rows.tabulated()).value;
}

SparseProcess::Expectation SparseProcess::expect(const Hyperparameters& h, const Inducing& q,
                                                 bool steps, const RowMatrix* moments) {
  const Index size = q.pull.size();
  kernels::Batch sites;
  std::optional<RowTotals> values;
  std::optional<RowTotals> slacks;
  std::optional<OuterTotals> products;
  const bool ran = visit(h, q, inputs_, data_.rows.rows, size, [&](const Block& block) {
    if (!values) values.emplace(scratch_, 1, block.capacity);
    if (steps && !sites) {
      sites = scratch_.batch(size + 2, block.capacity);
      slacks.emplace(scratch_, 1, block.capacity);
      products.emplace(scratch_, size + 1, size, block.capacity, true);
    }
    if (moments != nullptr) {
      const std::size_t bytes = to_size(block.rows.count) * sizeof(double);
      const double* means = moments->data() + block.rows.first;
      scratch_.backend().upload(block.means.row<double>(0), means, bytes);
      scratch_.backend().upload(block.variances, means + moments->cols(), bytes);
    }
    kernels::ExpectTerms stage = terms(h, block, rule_);
    stage.sites = sites;
    scratch_.backend().run_latent({stage});
    values->add(block.rows.count, block.means);
    if (!slacks || !products) return;
    slacks->add(block.rows.count, sites.from_row(size + 1, sizeof(double)));
    products->add(block.rows.count, sites, block.features);
  });
  if (!ran || !values) return {-kernels::kInfinity};

  const Eigen::LLT<Matrix> root(q.precision);
  const double divergence = 0.5 * (lower_inverse(root).squaredNorm() +
                                   root.solve(q.pull).squaredNorm() - static_cast<double>(size)) +
                            root.matrixLLT().diagonal().array().log().sum();
  Expectation e{values->total()[0] + constant(h) - divergence};
  if (!std::isfinite(e.value)) return {-kernels::kInfinity};
  if (!slacks || !products) return e;
  const RowMatrix sums = as_rows(products->total(), size);
  e.best = {
      Matrix(sums.topRows(size).selfadjointView<Eigen::Lower>()) + Matrix::Identity(size, size),
      sums.row(size)};
  e.slack = slacks->total()[0] / 2;
  return e;
}

double SparseProcess::climb(const Hyperparameters& h, double tolerance, int most_steps) {
  Expectation now = expect(h, q_, true);
  if (!std::isfinite(now.value)) return now.value;
  double length = 1;
  settled_ = false;
  for (int step = 0; step < most_steps && length > 1e-9 && !settled_; ++step) {
    Inducing moved{q_.precision + length * (now.best.precision - q_.precision),
                   q_.pull + length * (now.best.pull - q_.pull)};
    Expectation next = expect(h, moved, true);
    const double gain = next.value - now.value;
    settled_ = std::abs(gain) < tolerance * length + 1e-12 * std::abs(now.value) ||
               (data_.rows.traits().has_normal_errors() && std::isfinite(gain));
    length = gain > 0 ? std::min(2 * length, 1.0) : length / 2;
    if (gain <= 0 && !settled_) continue;
    q_ = std::move(moved);
    now = std::move(next);
  }
  slack_ = now.slack;
  return now.value;
}

void SparseProcess::anchor(const Hyperparameters& h) {
  fit(h);
  anchor_q_ = q_;
  anchor_moments_ = predict(h, data_.inputs);
}

// v means another f at other hyperparameters, so the first step expands the likelihood about the
// anchor's f, and not about its v.
double SparseProcess::refit(const Hyperparameters& h) {
  constexpr double kRoughly = 0.02;
  constexpr int kFewSteps = 10;
  Expectation first = expect(h, anchor_q_, true, &anchor_moments_);
  if (!std::isfinite(first.value)) return first.value;
  q_ = std::move(first.best);
  slack_ = first.slack;
  if (data_.rows.traits().has_normal_errors()) return elbo(h);
  if (const double value = climb(h, kRoughly, kFewSteps); std::isfinite(value)) return value;
  // A likelihood that is not log-concave can make that step lead to no distribution.
  q_ = anchor_q_;
  return fit(h);
}

double SparseProcess::draw_weight(const Hyperparameters& h, Random& random) {
  constexpr Index kInnerDraws = 16;
  const double bound = refit(h);
  if (data_.rows.traits().has_normal_errors() || !std::isfinite(bound)) return bound;
  return log_sum_exp(as_vector(draw_weights(h, kInnerDraws, random))) - std::log(kInnerDraws);
}

double SparseProcess::cost() const {
  const auto m = static_cast<double>(points_.cols() + 1);
  const bool quadratic = data_.rows.traits().has_normal_errors();
  const double of_row = m * (m + 30) + (quadratic ? 0 : 500);
  return (quadratic ? 2 : 4) *
         (static_cast<double>(data_.rows.rows) * of_row + 5 * m * m * m + 1e5);
}

RowMatrix SparseProcess::predict(const Hyperparameters& h, const RowMatrix& inputs) {
  Workspace own(scratch_.backend());
  RowMatrix moments(2, inputs.cols());
  visit(h, q_, place_columns(own, inputs), inputs.cols(), 0, [&](const Block& block) {
    const auto [first, count] = block.rows;
    moments.row(0).segment(first, count) =
        as_vector(scratch_.fetch(block.means.row<double>(0), count));
    moments.row(1).segment(first, count) = as_vector(scratch_.fetch(block.variances, count));
  });
  return moments;
}

std::vector<double> SparseProcess::draw_weights(const Hyperparameters& h, Index count,
                                                Random& random) {
  const Index size = q_.pull.size();
  const Eigen::LLT<Matrix> root(q_.precision);
  const Matrix noise = Matrix::NullaryExpr(size, count, [&] { return random.normal(); });
  const Matrix v = root.matrixU().solve(noise).colwise() + root.solve(q_.pull);
  kernels::Reals draws;
  kernels::Batch means;
  std::optional<RowTotals> values;
  visit(h, q_, inputs_, data_.rows.rows, count, [&](const Block& block) {
    if (!values) {
      draws = scratch_.reals(flatten(v.transpose()));
      means = scratch_.batch(count, block.capacity);
      values.emplace(scratch_, count, block.capacity);
    }
    scratch_.backend().run(
        kernels::Multiply{block.rows.count, count, size, draws, false, block.features, means});
    kernels::ExpectTerms stage = terms(h, block, slack_ < 0.05 ? short_rule_ : rule_);
    stage.rows = count;
    stage.means = means;
    stage.variances = block.residuals;
    scratch_.backend().run_latent({stage});
    values->add(block.rows.count, means);
  });
  const Vector log_ratios = 0.5 * (noise.colwise().squaredNorm() - v.colwise().squaredNorm());
  return flatten((as_vector(values.value().total()) + log_ratios).array() + constant(h) -
                 root.matrixLLT().diagonal().array().log().sum());
}

}  // namespace cuelbo::detail
