#include "models/general/general_graph.hpp"

#include "estimate/points.hpp"
#include "models/regression/lowering.hpp"
#include "models/regression/start.hpp"
#include "models/traced/traced_target.hpp"
#include "runtime/triangles.hpp"

namespace cuelbo::detail {
namespace {

/// Newton's method, with the curvature by differences of the gradient along the last step's axes.
class GraphNewton {
 public:
  /// Only the first `free` unknowns move.
  GraphNewton(Model graph, Vector start, const Vector& sds, Index free)
      : graph_(std::move(graph)), z_(std::move(start)), free_(free), whitener_(sds.asDiagonal()) {}

  Normal run() {
    constexpr int kMostSteps = 200;
    for (int step = 0; step < kMostSteps; ++step) {
      const std::optional<Vector> move = newton_step();
      if (!move || climb(*move) < 1e-4) break;
    }
    return {z_, root_of_gram(whitener_)};
  }

 private:
  PointValues at(const Matrix& moves, bool gradient) {
    return evaluate_points(host_, graph_, {z_.data(), to_size(z_.size())},
                           {moves.data(), to_size(moves.size())}, gradient);
  }

  std::optional<Vector> newton_step() {
    constexpr double kStep = 1e-3;
    const Matrix axes = whitener_.topRows(free_);
    Matrix moves = Matrix::Zero(z_.size(), free_ + 1);
    moves.leftCols(free_) = kStep * axes.transpose();
    const Matrix slopes = axes * as_columns(at(moves, true).gradients, z_.size());
    if (!slopes.allFinite()) return {};
    Matrix curvature = (-slopes.leftCols(free_)).colwise() + slopes.col(free_);
    curvature = (curvature + curvature.transpose()).eval() / (2 * kStep);
    // Where the density is not concave, the least ridge that makes it so, within a factor.
    for (double ridge = 1e-6;; ridge *= 4) {
      const std::optional<Matrix> root =
          cholesky_of(curvature + ridge * Matrix::Identity(free_, free_), kLeastPivotShare);
      if (!std::isfinite(ridge)) return {};
      if (!root) continue;
      const Matrix inverse = inverse_of(*root);
      whitener_.topRows(free_) = inverse * axes;
      return whitener_.topRows(free_).transpose() * (inverse * slopes.col(free_));
    }
  }

  /// Tries many lengths of a step at once, and returns the best one's gain.
  double climb(const Vector& step) {
    constexpr Index kLengths = 32;
    Vector lengths = Vector::NullaryExpr(kLengths, [](Index i) { return std::exp2(2 - i); });
    lengths[0] = 0;
    const Vector values = as_vector(at(step * lengths.transpose(), false).log_densities);
    Index best = 0;
    const double highest =
        values.array().isNaN().select(-kernels::kInfinity, values).maxCoeff(&best);
    z_ += lengths[best] * step;
    return highest - values[0];
  }

  Session host_{make_host_backend()};
  Model graph_;
  Vector z_;
  Index free_;
  Matrix whitener_;
};

}  // namespace

Model lower_general(const GeneralRows& rows, const Priors& priors) {
  const ResponseLaw& law = *rows.law;
  TracedModel model{.info = describe_synthetic("regression", to_size(rows.dim())),
                    .terms = JointTerms(),
                    .rows = size_of(rows.seen.response)};
  JointTerms& terms = model.terms;
  std::vector<kernels::PriorDensity> densities(priors.size());
  std::ranges::transform(priors, densities.begin(), &NamedDensity::density);

  std::vector<Value> etas;
  Value cut = 0;
  while (size_of(etas) < law.outputs()) {
    const auto own = std::span(densities).subspan(to_size(terms.unknowns), to_size(rows.features));
    const Value coefficients = terms.add_unknowns("coefficients", rows.features);
    add_priors(coefficients, own, terms.priors);
    etas.push_back(matrix_product(rows.design, coefficients));
    if (!rows.offset.empty()) etas.back() = etas.back() + traced::data("offset", rows.offset);
    cut = coefficients[own.size() - 1];
  }
  std::vector<Value> nuisances;
  while (terms.unknowns < rows.dim()) {
    const kernels::PriorDensity& prior = densities[to_size(terms.unknowns)];
    const bool is_gap = size_of(nuisances) < law.gaps();
    const Value& own = nuisances.emplace_back(terms.add_unknowns("nuisance", 1));
    if (is_gap) cut = cut + exp(own);
    terms.priors.push_back(is_gap ? log_prior_of(cut, prior) + own : log_prior_of(own, prior));
  }
  terms.priors.back() =
      terms.priors.back() - log_order_probability(law, rows.coefficients(), priors) /
                                static_cast<double>(terms.priors.back().size());
  terms.likelihoods.push_back(weighted_log_density(law, rows.seen, etas, nuisances));
  for (const Parameter& own : model.info.parameters) model.reported_names.push_back(own.name);
  return make_traced_model(std::move(model));
}

bool has_ample_rows(const GeneralRows& rows) {
  const std::vector<double>& weights = rows.seen.weights;
  const double count =
      weights.empty() || rows.law->traits.has_scale()
          ? static_cast<double>(rows.seen.response.size()) - as_vector(rows.seen.censored).sum()
          : as_vector(weights).sum();
  return count > 2 * static_cast<double>(rows.coefficients());
}

Normal find_mode(const GeneralRows& rows, const Priors& priors) {
  const ResponseLaw& law = *rows.law;
  const bool has_scale = law.traits.has_scale();
  Vector start = Vector::Zero(rows.dim());
  Vector sds = Vector::Constant(rows.dim(), 0.3);
  const auto x = as_rows(rows.design, rows.features);
  double unit = 1;
  if (has_scale) {
    const Moments y = column_moments(law.traits.transformed(rows.seen.response), 1)[0];
    unit = y.sd > 0 ? y.sd : 1;
    start[rows.coefficients()] = std::log(unit);
  }
  for (Index j = 0; j < rows.coefficients(); ++j) {
    const kernels::PriorDensity& prior = priors[to_size(j)].density;
    start[j] = prior.location;
    sds[j] = std::min(1 / prior.rate, unit / x.col(j % rows.features).blueNorm());
  }
  if (has_scale) {
    // A Student's tails would hardly pull from far away, so it starts where normal errors would.
    const Vector residuals =
        as_vector(law.traits.transformed(rows.seen.response)) - x * start.head(rows.features);
    start[rows.coefficients()] =
        std::log(std::max(unit, residuals.blueNorm() / std::sqrt(residuals.size())));
  }
  const Index free = has_ample_rows(rows) || law.gaps() > 0 ? rows.dim() : rows.coefficients();
  const Normal found = GraphNewton(lower_general(rows, priors), start, sds, free).run();
  for (Index j = rows.coefficients() + law.gaps(); const Extra& extra : law.extras) {
    const double log_value = found.mean[j++];
    if (extra.role == Extra::Role::scale
            ? log_value < std::log(1e-11 * unit)
            : extra.role == Extra::Role::precision && log_value > kLargestLogPrecision / 2)
      refuse_exact_fit(extra);
  }
  return found;
}

}  // namespace cuelbo::detail
