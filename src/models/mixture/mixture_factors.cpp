#include "models/mixture/mixture_factors.hpp"

#include <Eigen/Cholesky>
#include <array>
#include <bit>
#include <boost/random/discrete_distribution.hpp>
#include <boost/random/gamma_distribution.hpp>
#include <numbers>
#include <numeric>
#include <utility>

#include "runtime/draw_sums.hpp"

namespace cuelbo::detail {
namespace {

/// Of log_factor + log N(x; mean, 1 / precision), but for the determinant.
Eigen::RowVectorXd coefficients_of(const Vector& mean, const Matrix& precision, double log_factor) {
  const Vector pull = precision * mean;
  Eigen::RowVectorXd c(count_features(mean.size()));
  c[0] =
      log_factor - 0.5 * mean.dot(pull) - kernels::kHalfLogTwoPi * static_cast<double>(mean.size());
  for (Index i = 0, next = 1; i < mean.size(); ++i) {
    c[next++] = pull[i];
    for (Index j = 0; j <= i; ++j) c[next++] = -precision(i, j) * (i == j ? 0.5 : 1);
  }
  return c;
}

/// Keeps its digits for a shape near 0, where the draw itself would underflow.
double draw_log_gamma(double shape, Random& random) {
  const double uniform = 1 - random.uniform();
  return std::log(boost::random::gamma_distribution<double>(shape + 1)(random)) +
         std::log(uniform) / shape;
}

/// Orders the rows so that no swap of two would raise the diagonal's sum. Any further columns only
/// go along.
Matrix paired(Matrix logs) {
  const Index k = logs.rows();
  for (Index column = 0, best = 0; column < k; ++column) {
    logs.col(column).tail(k - column).maxCoeff(&best);
    logs.row(column).swap(logs.row(column + best));
  }
  for (bool swapped = true; std::exchange(swapped, false);) {
    for (Index i = 0; i < k; ++i) {
      for (Index j = 0; j < i; ++j) {
        if (!(logs(i, j) + logs(j, i) > logs(i, i) + logs(j, j))) continue;
        logs.row(i).swap(logs.row(j));
        swapped = true;
      }
    }
  }
  return logs;
}

/// The log of the mean, over every pairing of rows with columns, of exp(the paired entries' sum).
double log_mean_over_pairings(const Matrix& logs) {
  const Index k = logs.rows();
  const Matrix ratios = (logs.rowwise() - logs.diagonal().transpose())
                            .array()
                            .min(700.0 / static_cast<double>(k))
                            .exp();
  std::vector<double> sums(std::size_t{1} << k);  // by the set of rows that the first columns take
  sums[0] = 1;
  for (std::size_t set = 1; set < sums.size(); ++set) {
    for (std::size_t rest = set; rest != 0; rest &= rest - 1) {
      const int row = std::countr_zero(rest);
      sums[set] += sums[set ^ std::size_t{1} << row] * ratios(row, std::popcount(set) - 1);
    }
  }
  return logs.trace() + std::log(sums.back()) - kernels::log_gamma(static_cast<double>(k + 1));
}

}  // namespace

// The best pairing goes on the diagonal, which the others are measured from.
double log_mean_over_orders(Matrix fits) { return log_mean_over_pairings(paired(std::move(fits))); }

RowMatrix in_order_of(const RowMatrix& coefficients, const RowMatrix& statistics) {
  Matrix both(statistics.rows(), statistics.rows() + statistics.cols());
  both << Matrix(statistics * coefficients.transpose()), statistics;
  return paired(std::move(both)).rightCols(statistics.cols());
}

double log_determinant(const Eigen::LLT<Matrix>& root) {
  if (root.info() != Eigen::Success)
    throw Error("a component's covariance is singular to rounding; give a larger covariance_prior");
  return 2 * root.matrixLLT().diagonal().array().log().sum();
}

Component posterior_of(const Component& prior,
                       const Eigen::Ref<const Eigen::RowVectorXd>& statistics) {
  const Index dim = prior.mean.size();
  const double count = statistics[0];
  Component c{prior.concentration + count, prior.mean_weight * prior.mean,
              prior.mean_weight + count, prior.degrees + count,
              prior.scatter + prior.mean_weight * prior.mean * prior.mean.transpose()};
  for (Index i = 0, next = 1; i < dim; ++i) {
    c.mean[i] += statistics[next++];
    for (Index j = 0; j <= i; ++j) c.scatter(j, i) = c.scatter(i, j) += statistics[next++];
  }
  c.mean /= c.mean_weight;
  c.scatter -= c.mean_weight * c.mean * c.mean.transpose();
  return c;
}

double log_normaliser_of(const Component& c) {
  const auto dim = static_cast<double>(c.mean.size());
  double total = kernels::log_gamma(c.concentration) - 0.5 * dim * std::log(c.mean_weight) +
                 0.5 * c.degrees * (dim * std::numbers::ln2 - log_determinant(c.scatter.llt()));
  for (Index i = 0; i < c.mean.size(); ++i)
    total += kernels::log_gamma((c.degrees - static_cast<double>(i)) / 2);
  return total;
}

double log_marginal(const Component& prior, const RowMatrix& statistics, Index components) {
  const double concentration = prior.concentration * static_cast<double>(components);
  const double rows = statistics.col(0).sum();
  double total = kernels::log_gamma(concentration) - kernels::log_gamma(concentration + rows) -
                 kernels::kHalfLogTwoPi * rows * static_cast<double>(prior.mean.size());
  const double of_prior = log_normaliser_of(prior);
  for (const auto& own : statistics.rowwise())
    total += log_normaliser_of(posterior_of(prior, own)) - of_prior;
  return total;
}

RowMatrix draw_mixtures(const Component& prior, const RowMatrix& statistics, Index count,
                        Random& random) {
  const Index dim = prior.mean.size();
  const Index k = statistics.rows();
  std::vector<Component> all;
  for (const auto& own : statistics.rowwise()) all.push_back(posterior_of(prior, own));
  std::vector<Matrix> roots;  // of each Wishart's scale
  roots.reserve(all.size());
  for (const Component& c : all)
    roots.emplace_back(c.scatter.llt().matrixU().solve(Matrix::Identity(dim, dim)));
  const auto draw_mixture = [&](auto coefficients) {
    Vector log_weights(k);
    for (Index j = 0; j < k; ++j)
      log_weights[j] = draw_log_gamma(all[to_size(j)].concentration, random);
    log_weights.array() -= log_sum_exp(log_weights);
    for (Index j = 0; j < k; ++j) {
      const Component& c = all[to_size(j)];
      Matrix bartlett = Matrix::Zero(dim, dim);
      for (Index i = 0; i < dim; ++i) {
        bartlett(i, i) = std::sqrt(
            2 * std::exp(draw_log_gamma((c.degrees - static_cast<double>(i)) / 2, random)));
        for (Index column = 0; column < i; ++column) bartlett(i, column) = random.normal();
      }
      const Matrix& root = roots[to_size(j)];
      const Matrix factor = root.triangularView<Eigen::Upper>() * bartlett;
      Vector shift =
          Vector::NullaryExpr(dim, [&] { return random.normal(); }) / std::sqrt(c.mean_weight);
      bartlett.transpose().triangularView<Eigen::Upper>().solveInPlace(shift);
      root.transpose().triangularView<Eigen::Lower>().solveInPlace(shift);
      coefficients.row(j) = coefficients_of(
          c.mean + shift, factor * factor.transpose(),
          log_weights[j] + (root.diagonal().array() * bartlett.diagonal().array()).log().sum());
    }
  };

  RowMatrix mixtures(count * k, statistics.cols());
  for (Index draw = 0; draw < count; ++draw) draw_mixture(mixtures.middleRows(draw * k, k));
  return mixtures;
}

struct MixtureRows::Block {
  kernels::Share rows;
  Index capacity;
  kernels::Batch features;
  kernels::Batch shares;
};

MixtureRows::MixtureRows(Session& session, const RowMatrix& points)
    : points_(points),
      resident_(session.backend()),
      scratch_(session.backend()),
      placed_(place_columns(resident_, points)) {}

template <class Use>
Vector MixtureRows::pass(const RowMatrix& coefficients, Index components, bool shares,
                         const Use& use) {
  Backend& backend = scratch_.backend();
  const Backend::Range range(backend, "cuelbo mixture pass", /*holds=*/true);
  const Index lines = coefficients.rows();
  const Index features = coefficients.cols();
  const Index capacity = std::min(backend.chunk_draws(lines + features), points_.cols());
  scratch_.reset();
  const kernels::Reals matrix = scratch_.reals({coefficients.data(), to_size(coefficients.size())});
  Block block{{}, capacity, scratch_.batch(features, capacity), scratch_.batch(lines, capacity)};
  const Index mixtures = lines / components;
  const kernels::Batch totals = scratch_.batch(mixtures, capacity);
  RowTotals sums(scratch_, mixtures, capacity);
  for (Index first = 0; first < points_.cols(); first += capacity) {
    const Index count = std::min(capacity, points_.cols() - first);
    block.rows = {first, count};
    backend.run_latent(
        {kernels::QuadraticFeatures{{count, points_.rows()},
                                    {{placed_.row<double>(0) + first}, placed_.stride},
                                    block.features}});
    backend.run(
        kernels::Multiply{count, lines, features, matrix, false, block.features, block.shares});
    const Index draws = kernels::NormaliseComponents::count_draws(count, mixtures);
    backend.run_latent({kernels::NormaliseComponents{
        {draws, components}, count, mixtures, block.shares, totals, shares}});
    sums.add(count, totals);
    use(block);
  }
  scratch_.expect_totals();
  return as_vector(sums.total());
}

MixtureRows::Expectation MixtureRows::expect(const RowMatrix& coefficients, Index components) {
  std::optional<OuterTotals> statistics;
  Vector totals = pass(coefficients, components, true, [&](const Block& block) {
    if (!statistics)
      statistics.emplace(scratch_, coefficients.rows(), coefficients.cols(), block.capacity, false);
    statistics->add(block.rows.count, block.shares, block.features);
  });
  return {as_rows(statistics.value().total(), coefficients.cols()), std::move(totals)};
}

RowMatrix MixtureRows::responsibilities(const RowMatrix& coefficients) {
  const Index components = coefficients.rows();
  RowMatrix shares(components, points_.cols());
  pass(coefficients, components, true, [&](const Block& block) {
    shares.middleCols(block.rows.first, block.rows.count) =
        as_columns(scratch_.fetch(block.shares, components, block.rows.count), components);
  });
  return shares;
}

Vector MixtureRows::log_likelihoods(const RowMatrix& coefficients, Index components) {
  return pass(coefficients, components, false, [](const Block& /*block*/) {});
}

RowMatrix seed_mixture(const RowMatrix& points, Index components, Random& random) {
  constexpr Index kMostCandidates = 2048;
  constexpr double kSharpness = 30;
  Matrix candidates(points.rows(), std::min(points.cols(), kMostCandidates));
  for (Index i = 0; i < candidates.cols(); ++i) {
    candidates.col(i) = points.col(points.cols() > kMostCandidates
                                       ? static_cast<Index>(random() % to_size(points.cols()))
                                       : i);
  }
  Vector distances = Vector::Constant(candidates.cols(), 1e100);
  RowMatrix coefficients(components, count_features(points.rows()));
  for (Index k = 0; k < components; ++k) {
    // Of a few rows drawn by their squared distances, the one that brings the others nearest.
    const Vector odds = distances.array() + 1e-100;
    const boost::random::discrete_distribution<Index> choose(odds.begin(), odds.end());
    const Vector before = distances;
    for (int trial = 0; trial < 4; ++trial) {
      const Vector seed = candidates.col(choose(random));
      const Vector after =
          before.cwiseMin((candidates.colwise() - seed).colwise().squaredNorm().transpose());
      if (trial > 0 && after.sum() >= distances.sum()) continue;
      distances = after;
      coefficients.row(k) =
          coefficients_of(seed, kSharpness * Matrix::Identity(seed.size(), seed.size()), 0);
    }
    // With no new row left to seed it, it starts empty: equal components would never part.
    if (before.sum() == 0) coefficients(k, 0) -= 1e4;
  }
  return coefficients;
}

std::vector<Component> MixtureFactors::components() const {
  std::vector<Component> all;
  for (const auto& statistics : statistics_.rowwise())
    all.push_back(posterior_of(prior_, statistics));
  return all;
}

RowMatrix MixtureFactors::expected_coefficients() const {
  const Index dim = prior_.mean.size();
  const double total =
      prior_.concentration * static_cast<double>(statistics_.rows()) + sizes().sum();
  RowMatrix coefficients(statistics_.rows(), statistics_.cols());
  for (Index k = 0; const Component& c : components()) {
    const Eigen::LLT<Matrix> root(c.scatter);
    double log_volume =
        static_cast<double>(dim) * (std::numbers::ln2 - 1 / c.mean_weight) - log_determinant(root);
    for (Index i = 0; i < dim; ++i)
      log_volume += kernels::digamma((c.degrees - static_cast<double>(i)) / 2);
    coefficients.row(k++) = coefficients_of(
        c.mean, c.degrees * root.solve(Matrix::Identity(dim, dim)),
        kernels::digamma(c.concentration) - kernels::digamma(total) + 0.5 * log_volume);
  }
  return coefficients;
}

double MixtureFactors::update() { return update_together(std::array{this})[0]; }

Vector MixtureFactors::update_together(std::span<MixtureFactors* const> all) {
  const Index k = all[0]->next_.rows();
  RowMatrix coefficients(size_of(all) * k, all[0]->next_.cols());
  Vector elbos(size_of(all));
  for (Index i = 0; MixtureFactors* q : all) {
    q->statistics_.swap(q->next_);
    q->log_normaliser_ = log_marginal(q->prior_, q->statistics_, k);
    const RowMatrix own = q->expected_coefficients();
    coefficients.middleRows(i * k, k) = own;
    elbos[i++] = -own.cwiseProduct(q->statistics_).sum();
  }
  const MixtureRows::Expectation e = all[0]->rows_.expect(coefficients, k);
  for (Index i = 0; MixtureFactors* q : all) {
    q->next_ = e.statistics.middleRows(i * k, k);
    elbos[i] = e.log_likelihoods[i] + elbos[i] + q->log_normaliser_;
    ++i;
  }
  return elbos;
}

void MixtureFactors::sort() {
  std::vector<Index> order(to_size(statistics_.rows()));
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [this](Index k) { return statistics_(k, 0); });
  statistics_ = statistics_(order, Eigen::all).eval();
  next_ = next_(order, Eigen::all).eval();
}

RowMatrix MixtureFactors::responsibilities() const {
  return rows_.responsibilities(expected_coefficients());
}

std::vector<double> MixtureFactors::draw_weights(Index count, bool relabels, Random& random) const {
  const Index k = statistics_.rows();
  std::vector<double> weights;
  while (size_of(weights) < count) {
    const Index draws = std::min(count - size_of(weights), kernels::ceil_div(256, k));
    const RowMatrix mixtures = draw_mixtures(prior_, statistics_, draws, random);
    const Vector log_likelihoods = rows_.log_likelihoods(mixtures, k);
    for (Index draw = 0; draw < draws; ++draw) {
      const Matrix fits = mixtures.middleRows(draw * k, k) * statistics_.transpose();
      weights.push_back(log_likelihoods[draw] + log_normaliser_ -
                        (relabels ? log_mean_over_orders(fits) : fits.trace()));
    }
  }
  return weights;
}

}  // namespace cuelbo::detail
