// Classes with no order. Each but the first has a linear predictor: its log odds against the first.
#include "models/laws/laws.hpp"

namespace cuelbo::detail {
namespace {

class MultinomialLaw final : public ResponseLaw {
 public:
  using ResponseLaw::ResponseLaw;

  /// From the odds against the row's own class, which keeps the digits of a probability near 1.
  [[nodiscard]] Value log_density(const ObservedRows& rows, Values etas,
                                  Values /*nuisances*/) const override {
    const Value y = traced::data("response", rows.response);
    Value own = 0;
    for (double k = 0; const Value& eta : etas) own = where(y > k++, eta, own);
    Value total = -own;
    for (const Value& eta : etas) {
      const Value next = eta - own;
      const Value rises = total < next;
      total = where(rises, next, total) + softplus(where(rises, total - next, next - total));
    }
    return -total;
  }

  [[nodiscard]] Matrix probabilities(const Matrix& etas,
                                     const Matrix& /*nuisances*/) const override {
    Eigen::ArrayXXd shares = Eigen::ArrayXXd::Zero(etas.rows(), form.classes);
    shares.rightCols(etas.cols()) = etas;
    shares = (shares.colwise() - shares.rowwise().maxCoeff().eval()).exp();
    return shares.colwise() / shares.rowwise().sum().eval();
  }
};

}  // namespace

LawPointer make_multinomial_law(const ResponseForm& form) {
  return std::make_shared<MultinomialLaw>(form);
}

}  // namespace cuelbo::detail
