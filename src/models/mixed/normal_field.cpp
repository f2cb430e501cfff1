// With normal errors, the rows are summed once, and each z costs one factorisation.
#include "infer/common/bounds.hpp"
#include "models/mixed/field_integral.hpp"

namespace cuelbo::detail {
namespace {

class NormalField final : public FieldIntegral {
 public:
  explicit NormalField(const MixedData& data)
      : data_(data), field_(*data.field), normal_(field_), widths_(FieldPrior::first_widths(data)) {
    const ObservedRows seen = data.rows->seen.pick(field_.order);
    weights_.setOnes(field_.rows());
    if (!seen.weights.empty()) weights_ = as_vector(seen.weights);
    response_.resize(field_.rows());
    for (Index row = 0; row < field_.rows(); ++row) {
      const kernels::Observation own = data.law->traits.observe(seen.response[to_size(row)]);
      response_[row] = own.anchor;
      constant_ += weights_[row] * own.constant;
    }
    count_ = weights_.sum();
    gram_ = field_.gather_curvatures(weights_);
    centre_on(first_field(data));
  }

  ScoredField::Score score(const Vector& z) override {
    constexpr int kMostRounds = 30;
    for (int round = 1;; ++round) {
      const FieldPrior prior(data_, z, widths_);
      if (!fit(normal_, prior, z)) return {};
      const Vector covariance = normal_.factor.selected_inverse();
      const FieldPrior::Matched matched = prior.match(normal_.mean, covariance);
      if (round < kMostRounds &&
          (matched.widths.array() / widths_.array() - 1).abs().maxCoeff() > 0.01) {
        widths_ = matched.widths;
        continue;
      }
      centre_on(normal_.mean);
      normal_.move.setZero();
      ScoredField::Score found{log_joint(normal_, prior, z) + matched.correction,
                               prior.mean_slopes(normal_.mean, covariance)};
      double trace = 2 * gram_.dot(covariance);
      for (Index j = 0; j < field_.size(); ++j)
        trace -= gram_[field_.cell(j, 0, 0)] * covariance[field_.cell(j, 0, 0)];
      found.slopes[0] += (squares_ + trace) * std::exp(-2 * z[0]) - count_;
      return found;
    }
  }

  Findings anchor(const WeightedNormal& mode) override {
    require_finite(score(mode.mean).value, "the log density");
    return doubts_of(normal_, FieldPrior(data_, mode.mean, widths_));
  }

  [[nodiscard]] Sampler sampler() const override {
    return [this, normal = std::make_shared<FieldNormal>(field_)](const Vector& z, Random& random,
                                                                  Vector& u) {
      const FieldPrior prior(data_, z, widths_);
      if (!fit(*normal, prior, z)) return -kernels::kInfinity;
      const Index heavy = prior.is_exact() ? field_.size() : field_.fixed().firsts[0];
      const double excess = normal->draw(0, heavy, random, u).excess;
      u += normal->mean;
      return log_joint(*normal, prior, z) + prior.correction(u) - excess;
    };
  }

  [[nodiscard]] double cost() const override { return normal_cost(field_); }

 private:
  /// Sums are about a field that fits, so that they keep their digits.
  void centre_on(const Vector& u) {
    reference_ = u;
    const Eigen::RowVectorXd residuals = response_ - field_.predictors(u);
    pulls_ = field_.gather_slopes(weights_.cwiseProduct(residuals));
    squares_ = weights_.dot(residuals.cwiseAbs2());
  }

  bool fit(FieldNormal& normal, const FieldPrior& prior, const Vector& z) const {
    return normal.fit(prior, reference_, pulls_, gram_, std::exp(-2 * z[0]));
  }

  /// The density at the mean, over that of the normal.
  [[nodiscard]] double log_joint(const FieldNormal& normal, const FieldPrior& prior,
                                 const Vector& z) const {
    const double added = normal.move.dot(field_.times(gram_, normal.move));
    // If the effects can fit every row, rounding must not pass for a perfect fit.
    const double squares =
        std::max(squares_ - 2 * normal.move.dot(pulls_) + added, 1e-14 * squares_);
    return constant_ - count_ * z[0] - squares * std::exp(-2 * z[0]) / 2 +
           prior.log_density(normal.mean) - normal.log_peak();
  }

  const MixedData& data_;
  const EffectsField& field_;
  FieldNormal normal_;
  Vector widths_;
  Eigen::RowVectorXd weights_;
  Eigen::RowVectorXd response_;
  double count_ = 0;
  double constant_ = 0;
  Vector gram_;
  Vector reference_;
  Vector pulls_;
  double squares_ = 0;
};

}  // namespace

std::unique_ptr<FieldIntegral> integrate_normal_field(const MixedData& data) {
  return std::make_unique<NormalField>(data);
}

}  // namespace cuelbo::detail
