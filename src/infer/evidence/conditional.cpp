#include "infer/evidence/conditional.hpp"

namespace cuelbo::detail {

/// Newton's method at one value of the scales. A step that loses is shortened.
struct Conditionals::Newton {
  Laplace best;
  Vector trial;
  Vector sds;
  bool done = false;
  int retreats = 0;
};

double Laplace::log_volume() const {
  return kernels::kHalfLogTwoPi * static_cast<double>(factor.rows()) -
         Vector(factor.diagonal()).array().log().sum();
}

Conditionals::Conditionals(LogDensity& density, Structure structure, const Located& located)
    : density_(density),
      structure_(std::move(structure)),
      anchor_(located.mean),
      sds_(located.sds(structure_.effects)) {
  Sparse identity = structure_.pattern;
  for (Index j = 0; j < identity.cols(); ++j) {
    for (Sparse::InnerIterator entry(identity, j); entry; ++entry)
      entry.valueRef() = entry.row() == j ? 1 : 0;
  }
  cholesky_.compute(identity);
  const Sparse& factor = cholesky_.matrixL().nestedExpression();
  factor_size_ = static_cast<double>(factor.nonZeros());
  for (Index j = 0; j < factor.cols(); ++j) factor_cost_ += std::pow(factor.col(j).nonZeros(), 2);
}

double Conditionals::solve_cost() const {
  return 10 * factor_size_ + 30 * static_cast<double>(sds_.size());
}

double Conditionals::cost() const {
  const double one = static_cast<double>(structure_.colour_count + 1) * density_.cost() +
                     5 * factor_cost_ + 6 * solve_cost();
  return structure_.normal ? one + density_.cost() : 5 * one;
}

void Conditionals::anchor(const Laplace& laplace) {
  anchor_ = laplace.point;
  sds_ = Vector(laplace.factor.diagonal()).cwiseInverse();
}

std::vector<Laplace> Conditionals::approximate(const Matrix& scales) {
  Matrix starts = anchor_.replicate(1, scales.cols());
  starts(structure_.scales, Eigen::all) = scales;
  return approximate_from(starts);
}

std::vector<Laplace> Conditionals::approximate_from(const Matrix& starts) {
  constexpr int kMostSteps = 60;
  constexpr Index kBatchNumbers = 1 << 20;
  const auto batch =
      to_size(std::max<Index>(kBatchNumbers / (starts.rows() * (structure_.colour_count + 1)),
                              kernels::ceil_div(32, structure_.colour_count + 1)));
  std::vector<Newton> states(to_size(starts.cols()));
  std::vector<Newton*> open;
  for (Index i = 0; Newton& own : states) {
    own.trial = starts.col(i++);
    own.sds = sds_;
    open.push_back(&own);
  }
  for (int round = 0; round < kMostSteps && !open.empty(); ++round) {
    for (std::size_t first = 0; first < open.size(); first += batch)
      step(std::span(open).subspan(first, std::min(batch, open.size() - first)));
    std::erase_if(open, [](const Newton* own) { return own->done; });
  }
  std::vector<Laplace> all;
  all.reserve(states.size());
  for (Newton& own : states) all.push_back(std::move(own.best));
  return all;
}

void Conditionals::step(std::span<Newton*> open) {
  constexpr double kLeastGain = 1e-7;
  constexpr int kMostRetreats = 12;
  const std::vector<Index>& effects = structure_.effects;
  const Index each = structure_.colour_count + 1;
  // A quadratic's differences are exact at any step, and lose least to rounding at a long one.
  const double reach = structure_.normal ? 1 : 1e-4;
  Matrix points(density_.dim(), each * size_of(open));
  for (Index first = 0; const Newton* own : open) {
    points.middleCols(first, each).colwise() = own->trial;
    for (Index i = 0; const Index effect : effects) {
      points(effect, first + 1 + structure_.colours[to_size(i)]) += reach * own->sds[i];
      ++i;
    }
    first += each;
  }
  const Evaluated at = density_(points, true);
  for (Index first = -each; Newton* own : open) {
    first += each;
    Laplace& best = own->best;
    const double height = at.values[first];
    const auto slopes = at.slopes.middleCols(first, each);
    if (!(height >= best.height - 1e-9 * std::abs(height)) || !std::isfinite(height) ||
        !factorise(*own, slopes, reach * own->sds)) {
      own->done = !best.found() || ++own->retreats > kMostRetreats;
      if (!own->done) own->trial = best.point + 0.3 * (own->trial - best.point);
      continue;
    }
    own->retreats = 0;
    best.point = own->trial;
    best.height = height;
    const Vector slope = slopes.col(0)(effects);
    const Vector move = cholesky_.solve(slope);
    const double gain = slope.dot(move) / 2;
    own->trial(effects) += move;
    // A normal's mode is one step away, unless the start was so far that rounding blurs it.
    own->done = gain < (structure_.normal ? 1e6 : kLeastGain);
    best.arrived = own->done;
    if (own->done && structure_.normal) {
      best.point = own->trial;
      best.height += gain;
    }
    // Draws that rounding would put at the mode itself would get far too much weight.
    if (own->done && (own->sds.array() < 1e-11 * best.point(effects).array().abs()).any())
      best.height = -kernels::kInfinity;
  }
}

bool Conditionals::factorise(Newton& state, const Eigen::Ref<const Matrix>& slopes,
                             const Vector& steps) {
  Sparse precision = structure_.pattern;
  Vector diagonal(precision.cols());
  for (Index j = 0; j < precision.cols(); ++j) {
    for (Sparse::InnerIterator entry(precision, j); entry; ++entry) {
      const bool swaps = structure_.is_hub[to_size(entry.row())];
      const Index row = structure_.effects[to_size(swaps ? j : entry.row())];
      const Index moved = swaps ? entry.row() : j;
      entry.valueRef() =
          (slopes(row, 0) - slopes(row, 1 + structure_.colours[to_size(moved)])) / steps[moved];
      if (entry.row() == j) diagonal[j] = entry.value();
    }
  }
  if (!precision.coeffs().allFinite()) return false;
  // Where the density is not concave, more and more of the diagonal is added.
  diagonal = diagonal.cwiseAbs().cwiseMax(1e-8 * state.sds.cwiseAbs2().cwiseInverse());
  for (int attempt = 0; attempt < 12; ++attempt) {
    cholesky_.factorize(precision);
    if (cholesky_.info() == Eigen::Success) {
      state.best.factor = cholesky_.matrixL().nestedExpression();
      state.sds = diagonal.cwiseSqrt().cwiseInverse();
      return true;
    }
    if (structure_.normal) return false;
    precision.diagonal() += std::ldexp(0.01, 2 * attempt) * diagonal;
  }
  return false;
}

}  // namespace cuelbo::detail
