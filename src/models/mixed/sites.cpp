#include "models/mixed/sites.hpp"

#include "runtime/triangles.hpp"

namespace cuelbo::detail {
namespace {

// Nearly every law has one output, and then these are plain numbers.
template <int Size>
using Square = Eigen::Matrix<double, Size, Size>;

/// Not finite if there is none.
template <int Size>
Square<Size> lower_root(const Square<Size>& symmetric) {
  if constexpr (Size == 1) {
    return symmetric.cwiseSqrt();
  } else {
    return cholesky_of(symmetric).value_or(kernels::kNotANumber * symmetric);
  }
}

template <int Size>
Square<Size> inverse_of_lower(const Square<Size>& lower) {
  if constexpr (Size == 1) {
    return lower.cwiseInverse();
  } else {
    return inverse_of(lower);
  }
}

}  // namespace

Sites::Sites(const MixedData& data, Backend& backend, Vector start)
    : normal(*data.field),
      widths(FieldPrior::first_widths(data)),
      data_(data),
      field_(*data.field),
      backend_(backend),
      stencil_(field_.outputs),
      last_mean_(std::move(start)),
      slopes_(field_.outputs, field_.rows()),
      precisions_(field_.outputs * field_.outputs, field_.rows()) {
  for (const RowBand& band : data.rows->bands) {
    for (const RowPart& part : band.parts) parts_.push_back(&part);
  }
  evaluators_.resize(to_size(std::min({backend.concurrency(), size_of(parts_), Index{64}})));
}

Sites::Totals Sites::for_each_part(const PartJob& job) {
  std::vector<Totals> each(parts_.size());
  backend_.side_by_side(size_of(evaluators_), [&](Index worker) {
    for (std::size_t i = to_size(worker); i < parts_.size(); i += evaluators_.size())
      each[i] = job(evaluators_[to_size(worker)], *parts_[i]);
  });
  Totals all{.slopes = Vector::Zero(each[0].slopes.size())};
  for (const Totals& own : each)
    all = {all.value + own.value, all.change + own.change, all.slopes + own.slopes};
  return all;
}

bool Sites::refit_normal(const FieldPrior& prior) {
  curvature = field_.gather_curvatures(precisions_);
  return normal.fit(prior, centre_, field_.gather_slopes(slopes_), curvature);
}

/// Newton's steps, which leave the sites of Laplace's approximation.
bool Sites::climb(const Vector& z) {
  constexpr int kMostTrials = 200;
  constexpr double kSmallGain = 0.05;
  const Index outputs = field_.outputs;
  const FieldPrior prior(data_, z, widths);
  const Vector nuisances = z.head(data_.law->nuisances());
  const double usual = usual_step(*data_.law, nuisances);
  Eigen::RowVectorXd steps = Eigen::RowVectorXd::Constant(field_.rows(), usual);
  Matrix found(1 + outputs + outputs * outputs, field_.rows());
  const auto height_at = [&](const Vector& u) {
    const Matrix etas = field_.predictors(u);
    for_each_part([&](RowEvaluator& evaluator, const RowPart& part) {
      const Index count = part.program.rows;
      found.middleCols(part.first, count) = stencil_.differentiate(
          evaluator, part.program, nuisances, etas.middleCols(part.first, count),
          steps.segment(part.first, count));
      return Totals();
    });
    return found.allFinite() ? found.row(0).sum() + prior.log_density(u) : kernels::kNotANumber;
  };
  const auto shorten_steps = [&] {
    steps = (0.02 * found.row(1 + outputs).cwiseAbs().cwiseSqrt().cwiseInverse())
                .cwiseMin(usual)
                .cwiseMax(1e-4 * usual);
  };

  centre_ = last_mean_;
  Vector move = Vector::Zero(centre_.size());
  if (!std::isfinite(height_at(centre_))) return false;
  shorten_steps();
  double height = -kernels::kInfinity;
  for (int trial = 0; trial < kMostTrials; ++trial) {
    const double reached = height_at(centre_ + move);
    if (!(reached > height - kSmallGain / 10)) {
      if (trial == 0) return false;
      move /= 2;
      continue;
    }
    centre_ += move;
    const double gained = reached - std::exchange(height, reached);
    slopes_ = found.middleRows(1, outputs);
    precisions_ = found.bottomRows(outputs * outputs);
    shorten_steps();
    if (!refit_normal(prior)) return false;
    if (normal.gain < kSmallGain || gained < kSmallGain / 10) break;
    move = normal.move;
  }
  return true;
}

template <int Outputs>
Sites::Totals Sites::match_moments(RowEvaluator& evaluator, const RowPart& part,
                                   const Vector& nuisances, const Matrix& covariances,
                                   double share) {
  using Block = Square<Outputs>;
  using Point = Eigen::Matrix<double, Outputs, 1>;
  const Index m = field_.outputs;
  const Index count = part.program.rows;
  const auto block_at = [m](auto& all, Index column) {
    return Eigen::Map<Block>(const_cast<double*>(all.col(column).data()), m, m);
  };
  const auto slope_at = [&](Index i) {
    return Eigen::Map<Point>(slopes_.col(part.first + i).data(), m);
  };

  // Each site, as a polynomial in its row's standardised predictors.
  Matrix roots(m * m, count);
  Matrix polynomials(m + m * m, count);
  for (Index i = 0; i < count; ++i) {
    const Block root =
        lower_root<Outputs>(block_at(covariances, part.first + i) + 1e-300 * Block::Identity(m, m));
    block_at(roots, i) = root;
    Eigen::Map<Point>(polynomials.col(i).data(), m) = root.transpose() * slope_at(i);
    Eigen::Map<Block>(polynomials.col(i).data() + m, m, m) =
        -0.5 * root.transpose() * block_at(precisions_, part.first + i) * root;
  }
  const auto evaluate = [&](const Vector& at) {
    return stencil_.evaluate(evaluator, part.program, at, etas_.middleCols(part.first, count),
                             roots);
  };
  RowMatrix ratios = evaluate(nuisances);
  Totals totals;
  for (Index i = 0; i < count; ++i) {
    auto own = ratios.row(i);
    for (Index k = 0; k < polynomials.rows(); ++k)
      own -= polynomials(k, i) * stencil_.powers.row(1 + k);
    const double peak = own.maxCoeff();
    own.array() -= peak;
    totals.value += peak;
  }
  ratios = ratios.array().max(-700).exp();
  Matrix moments = stencil_.weighted.lazyProduct(ratios.transpose());
  const Eigen::RowVectorXd masses = moments.row(0);
  moments.array().rowwise() /= masses.array();

  if (share == 0) {
    constexpr double kStep = 1e-4;
    totals.value += masses.array().log().sum();
    ratios = masses.cwiseInverse().asDiagonal() * ratios * stencil_.weighted.row(0).asDiagonal();
    totals.slopes = Vector::NullaryExpr(nuisances.size(), [&](Index k) {
      const Vector step = kStep * Vector::Unit(nuisances.size(), k);
      RowMatrix rise = evaluate(nuisances + step);
      rise -= evaluate(nuisances - step);
      return (ratios.array().abs() > 1e-100).select(ratios.cwiseProduct(rise), 0).sum() /
             (2 * kStep);
    });
    return totals;
  }
  for (Index i = 0; i < count; ++i) {
    const Block identity = Block::Identity(m, m);
    const Point mean = Eigen::Map<const Point>(moments.col(i).data() + 1, m);
    const Block excess =
        Eigen::Map<const Block>(moments.col(i).data() + 1 + m, m, m) - mean * mean.transpose();
    // A variance that the points cannot resolve shrinks by a bounded step.
    const Block whitener = inverse_of_lower<Outputs>(lower_root<Outputs>(identity + 0.95 * excess));
    const Block root = block_at(roots, i);
    const Block inverse = inverse_of_lower<Outputs>(root);
    auto precision = block_at(precisions_, part.first + i);
    Block added =
        share * inverse.transpose() * (whitener.transpose() * whitener - identity) * inverse;
    // With no site below 0, every z has a normal.
    if constexpr (Outputs == 1) added = added.cwiseMax(-precision);
    if (!added.allFinite() || root(0, 0) < 1e-140) continue;
    precision += added;
    slope_at(i) += share * (inverse.transpose() * mean + added * root * mean);
    totals.change +=
        mean.squaredNorm() + (root.transpose() * added * root).squaredNorm() / (2 * share * share);
  }
  return totals;
}

std::optional<ScoredField::Score> Sites::propagate(const Vector& z, int most_passes) {
  constexpr double kSmallChange = 1e-3;
  const Vector nuisances = z.head(data_.law->nuisances());
  const Index m = field_.outputs;
  double share = 0.9;
  double change = kernels::kInfinity;
  double before = change;
  for (int pass = 0;; ++pass) {
    const FieldPrior prior(data_, z, widths);
    if (!refit_normal(prior)) return {};
    const Matrix moves = field_.product(normal.move);
    for (Index a = 0; a < m; ++a) {
      const Eigen::RowVectorXd drop =
          precisions_.middleRows(a * m, m).cwiseProduct(moves).colwise().sum();
      slopes_.row(a) -= drop;
      change += drop.dot(moves.row(a));
    }
    centre_ = normal.mean;
    etas_ = field_.predictors(centre_);
    const Vector covariance = normal.factor.selected_inverse();
    const Matrix covariances = field_.spread_covariance(covariance);
    const FieldPrior::Matched matched = prior.match(centre_, covariance);
    change += (matched.widths.array() / widths.array() - 1).square().sum();
    if (change > 0.9 * std::exchange(before, change) && pass > 1)
      share = std::max(0.6 * share, 0.2);
    const bool is_last = change < kSmallChange || pass == most_passes;
    const Totals totals = for_each_part([&](RowEvaluator& evaluator, const RowPart& part) {
      const double own = is_last ? 0 : share;
      return m == 1 ? match_moments<1>(evaluator, part, nuisances, covariances, own)
                    : match_moments<Eigen::Dynamic>(evaluator, part, nuisances, covariances, own);
    });
    if (!is_last) {
      change = totals.change;
      widths = matched.widths;
      continue;
    }
    ScoredField::Score score{
        totals.value + prior.log_density(centre_) + matched.correction - normal.log_peak(),
        prior.mean_slopes(centre_, covariance)};
    score.slopes.head(nuisances.size()) += totals.slopes;
    const bool has_strayed =
        most_passes > 0 && !(change < 1 + 0.01 * static_cast<double>(field_.size()));
    if (has_strayed || !std::isfinite(score.value + score.slopes.sum())) return {};
    return score;
  }
}

ScoredField::Score Sites::fit(const Vector& z) {
  constexpr int kMostPasses = 30;
  const bool is_near = last_z_.size() > 0 && (z - last_z_).cwiseAbs().maxCoeff() < 0.3;
  const Vector last_widths = widths;
  std::optional<ScoredField::Score> score;
  if (is_near) score = propagate(z, kMostPasses);
  // If the sites never settle, Laplace's are still a proposal.
  for (const int passes : {kMostPasses, 0}) {
    if (score) break;
    widths = last_widths;
    if (!climb(z)) break;
    score = propagate(z, passes);
  }
  last_z_ = score ? z : Vector();
  if (score) last_mean_ = centre_;
  return score.value_or(ScoredField::Score());
}

}  // namespace cuelbo::detail
