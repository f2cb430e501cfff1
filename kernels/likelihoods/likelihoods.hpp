// The register of likelihoods.
#pragma once

#include "likelihoods/binomial.hpp"
#include "likelihoods/gamma.hpp"
#include "likelihoods/gaussian.hpp"
#include "likelihoods/logistic.hpp"
#include "likelihoods/negative_binomial.hpp"
#include "likelihoods/poisson.hpp"
#include "likelihoods/probit.hpp"
#include "likelihoods/student.hpp"

namespace cuelbo::kernels {

/// Names one of a list of types by a number that can be passed to a kernel.
template <class... Types>
class OneOf {
 public:
  OneOf() = default;

  template <class T>
  static constexpr OneOf of() {
    OneOf chosen{};
    int index = 0;
    ((chosen.index_ = std::is_same_v<T, Types> ? index : chosen.index_, ++index), ...);
    return chosen;
  }

  /// Calls `f` with a value of the chosen type.
#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
  template <class F>
  CUELBO_INLINE void visit(const F& f) const {
    int index = 0;
    ((index++ == index_ ? f(Types{}) : void()), ...);
  }

 private:
  int index_ = 0;
};

using AnyLikelihood =
    OneOf<Logistic, Binomial, Probit, Poisson, NegativeBinomial, Gaussian, Student, Gamma>;

}  // namespace cuelbo::kernels
