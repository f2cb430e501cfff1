#include "infer/common/cumulatives.hpp"

#include <boost/math/distributions/students_t.hpp>

#include "infer/common/quantiles.hpp"

namespace cuelbo::detail {
namespace {

class StandardCumulatives final : public kernels::Cumulatives {
 public:
  [[nodiscard]] double normal(double x) const override { return normal_below(x); }
  [[nodiscard]] double student(double x, double degrees) const override {
    return cdf(boost::math::students_t_distribution<double, InDouble>(degrees), x);
  }
  [[nodiscard]] double gamma(double x, double shape) const override {
    return std::isinf(x) ? 1 : boost::math::gamma_p(shape, x, InDouble());
  }
  [[nodiscard]] double beta(double x, double a, double b) const override {
    return boost::math::ibeta(a, b, x, InDouble());
  }
};

}  // namespace

const kernels::Cumulatives& standard_cumulatives() {
  static const StandardCumulatives all;
  return all;
}

double gamma_above(double x, double shape) {
  return std::isinf(x) ? 0 : boost::math::gamma_q(shape, x, InDouble());
}

}  // namespace cuelbo::detail
