// Under a normal, each row's linear predictor is normal too. So the mean of a regression's log
// joint density, and of its derivatives, is a sum of integrals over one predictor and the extras.
#include "models/regression/expected.hpp"

#include "base/hermite.hpp"
#include "models/regression/start.hpp"
#include "runtime/triangles.hpp"

namespace cuelbo::detail {
namespace {

using kernels::TermRows;

/// The mean of a prior's log density, with its slope and curvature. They come from its values on an
/// even grid, which a kink hardly disturbs.
struct ExpectedPrior {
  double value = 0;
  double slope = 0;
  double curvature = 0;

  ExpectedPrior(const kernels::PriorDensity& density, double mean, double sd, Index nodes) {
    constexpr double kReach = 7;
    const Index half = 8 * nodes;
    const double step = kReach / static_cast<double>(half);
    const double centre = density.at(mean).value;
    for (Index i = -half; i <= half; ++i) {
      const double z = step * static_cast<double>(i);
      const double term = step * std::exp(-z * z / 2 - kernels::kHalfLogTwoPi) *
                          (density.at(mean + sd * z).value - centre);
      value += term;
      slope += term * z / sd;
      curvature += term * (1 - z * z) / sd / sd;
    }
    value += centre;
  }
};

/// The extras' logarithms are mean + root * noise.
struct ExtrasSpread {
  Vector mean;
  Matrix root;

  [[nodiscard]] kernels::PerExtra<double> logs_at(const kernels::PerExtra<double>& noise) const {
    kernels::PerExtra<double> logs{};
    for (Index k = 0; k < mean.size(); ++k) {
      logs[k] = mean[k];
      for (Index l = 0; l < mean.size(); ++l) logs[k] += root(k, l) * noise[l];
    }
    return logs;
  }
};

/// Means of what involves the extras, in their logarithms.
struct ExpectedExtras {
  double value = 0;
  Vector gradient;
  Matrix curvature;
};

class RegressionExpansion final : public Expansion {
 public:
  RegressionExpansion(const Regression& r, Backend& backend)
      : r_(r), p_(r.features), k_(r.extras()), rows_(r, backend) {}

  Spread start() override {
    // Newton's steps go on from here. Only a search to the end shows that an extra has no mode.
    return laplace_spread(r_, rows_, k_ > 0 ? 0.01 : 2.0 * static_cast<double>(p_));
  }

  Expected expect(const Spread& q, Index nodes) override {
    const bool independent = q.is_independent();
    const ExtrasSpread extras{
        .mean = q.mean.tail(k_),
        .root = independent ? Matrix(q.sds.tail(k_).asDiagonal())
                            : Matrix(q.whitener.bottomRightCorner(k_, k_).transpose())};
    const double unit = r_.traits().has_scale() ? std::exp(extras.mean[0]) : 1;
    const RowRule rule = rule_for(extras, nodes, unit);
    rows_.centre_on(q.mean);
    RowTotalsOfTerms sums = rows_.sum(
        rule, independent ? RowShape{.products = RowShape::Products::diagonal, .sds = &q.sds}
                          : RowShape{.products = RowShape::Products::all,
                                     .whitener = &q.whitener,
                                     .spreads = true,
                                     .whitens = q.whitens});
    const ExpectedExtras own = expect_extras(extras, rule, sums);

    Vector gradient(p_ + k_);
    Vector diagonal = Vector::Zero(p_ + k_);
    gradient.tail(k_) = own.gradient;
    Expected e{.value = r_.constant + own.value + expect_priors(q, nodes, gradient, diagonal),
               .gradient = sums.pulls.col(TermRows::kSlope),
               .curvature = std::move(sums.products),
               .is_narrow = (r_.traits().has_normal_errors() ||
                             sums.of(TermRows::kFourthPower) < 0.5 * std::pow(unit, 4)) &&
                            extras.root.norm() < 0.05 && r_.other_priors.empty()};
    e.gradient += q.whitens ? q.whitener * gradient : gradient;
    if (independent) {
      diagonal.tail(k_) = own.curvature.diagonal();
      e.curvature += diagonal;
      return e;
    }
    // The direction of each extra, in the coordinates of the derivatives.
    Matrix axes = Matrix::Zero(p_ + k_, k_);
    axes.bottomRows(k_).setIdentity();
    if (q.whitens) {
      axes = q.whitener.rightCols(k_);
      e.curvature += q.whitener * diagonal.asDiagonal() * q.whitener.transpose();
    } else {
      e.curvature.diagonal() += diagonal;
    }
    if (k_ == 0) return e;
    // Only the extras' own rows of the axes are not 0, which leaves the lower triangle.
    const Matrix mixed = sums.pulls.middleCols(TermRows::kMixed, k_);
    const Matrix ends = axes.bottomRows(k_);
    e.curvature.bottomRows(k_) += ends * (own.curvature * axes.transpose() - mixed.transpose()) -
                                  mixed.bottomRows(k_) * axes.transpose();
    return e;
  }

 private:
  /// The extras move along one of their noises at a time, which is exact for one extra.
  [[nodiscard]] RowRule rule_for(const ExtrasSpread& extras, Index nodes, double unit) const {
    RowRule rule{.nodes = {}, .extras_nodes = {{}}, .least_sd = 1e-7 * unit};
    const NormalRule along = gauss_hermite(r_.traits().has_normal_errors() ? 2 : nodes);
    for (std::size_t n = 0; n < along.points.size(); ++n)
      rule.nodes.push_back({along.points[n], along.weights[n], along.points[n] * along.weights[n]});
    const NormalRule across = gauss_hermite(nodes / 2 | 1);
    for (Index k = 0; k < k_; ++k) {
      for (std::size_t n = 1; n < across.points.size(); ++n) {
        rule.extras_nodes.push_back({.weight = across.weights[n]});
        rule.extras_nodes.back().noise[k] = across.points[n];
        rule.extras_nodes[0].weight -= across.weights[n];
      }
    }
    for (kernels::ExtrasNode& node : rule.extras_nodes)
      node.prepared = prepare_extras(r_, extras.logs_at(node.noise));
    return rule;
  }

  /// With the rows' values.
  [[nodiscard]] ExpectedExtras expect_extras(const ExtrasSpread& extras, const RowRule& rule,
                                             const RowTotalsOfTerms& sums) const {
    ExpectedExtras all{.value = sums.of(TermRows::kValue),
                       .gradient = sums.terms.segment(TermRows::kExtraSlopes, k_),
                       .curvature = Matrix(k_, k_)};
    if (k_ == 0) return all;
    Matrix bends = Matrix::NullaryExpr(k_, k_, [&](Index k, Index l) {
      return sums.of(TermRows::kExtraBends + k * kernels::kMostExtras + l);
    });
    for (const kernels::ExtrasNode& node : rule.extras_nodes) {
      const ScalarKernel::Normaliser rest =
          r_.extra_terms(extras.logs_at(node.noise), r_.extra_priors);
      all.value += node.weight * rest.value;
      for (Index k = 0; k < k_; ++k) {
        all.gradient[k] += node.weight * rest.slopes[k];
        for (Index l = 0; l < k_; ++l) bends(k, l) += node.weight * node.noise[l] * rest.slopes[k];
      }
    }
    const Matrix hessian = bends * inverse_of(extras.root.transpose()).transpose();
    all.curvature = -(hessian + hessian.transpose()) / 2;
    return all;
  }

  /// Of the coefficients. It sets their parts of the gradient and of the curvature's diagonal.
  double expect_priors(const Spread& q, Index nodes, Vector& gradient, Vector& diagonal) const {
    const Eigen::ArrayXd sds =
        q.is_independent() ? q.sds.head(p_) : Vector(q.whitener.leftCols(p_).colwise().norm());
    const Eigen::ArrayXd scales = as_vector(r_.prior_sd);
    const Eigen::ArrayXd distances = (q.mean.head(p_) - as_vector(r_.prior_mean)).array() / scales;
    Eigen::ArrayXd values =
        -(distances.square() + (sds / scales).square()) / 2 - scales.log() - kernels::kHalfLogTwoPi;
    gradient.head(p_) = -distances / scales;
    diagonal.head(p_) = scales.inverse().square();
    for (const auto& [j, density] : r_.other_priors) {
      const ExpectedPrior prior(density, q.mean[j], sds[j], nodes);
      values[j] = prior.value;
      gradient[j] = prior.slope;
      diagonal[j] = prior.curvature;
    }
    return values.sum();
  }

  const Regression& r_;
  Index p_;
  Index k_;
  RowExpansion rows_;
};

}  // namespace

std::unique_ptr<Expansion> expand_regression(const Regression& regression, Backend& backend) {
  return std::make_unique<RegressionExpansion>(regression, backend);
}

}  // namespace cuelbo::detail
