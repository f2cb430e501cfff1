// Ordered classes, with P(y <= k) = logistic(cut k - eta). Here eta is less the first cut, so the
// gaps between the cuts give the rest.
#include "models/laws/laws.hpp"

namespace cuelbo::detail {
namespace {

class OrdinalLaw final : public ResponseLaw {
 public:
  using ResponseLaw::ResponseLaw;

  /// As a product of three factors, since a difference of two logistics would cancel in the tails.
  [[nodiscard]] Value log_density(const ObservedRows& rows, Values etas,
                                  Values nuisances) const override {
    std::vector<Value> cuts{0};
    std::vector<Value> log_widths{0};
    for (const Value& log_gap : nuisances) {
      cuts.push_back(cuts.back() + exp(log_gap));
      log_widths.push_back(log(-expm1(-exp(log_gap))));
    }
    log_widths.emplace_back(0);
    const Value y = traced::data("response", rows.response);
    const Value all = join(cuts);
    const auto last = static_cast<double>(gaps());
    return join(log_widths)[y] - times(y > 0, softplus(all[max(y - 1, 0)] - etas[0])) -
           times(y <= last, softplus(etas[0] - all[min(y, last)]));
  }

  [[nodiscard]] Matrix probabilities(const Matrix& etas, const Matrix& nuisances) const override {
    Matrix shares(etas.rows(), form.classes);
    Eigen::ArrayXd above_cut = etas.col(0);
    Eigen::ArrayXd has_lower = Eigen::ArrayXd::Ones(etas.rows());
    for (Index k = 0; k <= gaps(); ++k) {
      if (k > 0) {
        above_cut -= nuisances.col(k - 1).array();
        has_lower *= -(-nuisances.col(k - 1).array()).expm1();
      }
      shares.col(k) = has_lower / (1 + above_cut.exp());
      has_lower = 1 / (1 + (-above_cut).exp());
    }
    shares.rightCols(1) = has_lower;
    return shares;
  }
};

}  // namespace

LawPointer make_ordinal_law(const ResponseForm& form) { return std::make_shared<OrdinalLaw>(form); }

}  // namespace cuelbo::detail
