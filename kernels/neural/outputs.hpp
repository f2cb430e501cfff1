// The distributions that a network's outputs can describe, by the regressions' own formulas.
#pragma once

#include "likelihoods/likelihoods.hpp"

namespace cuelbo::kernels {

enum class Output : std::int32_t { gaussian, student, bernoulli, poisson, categorical };

CUELBO_INLINE bool has_noise(Output output) {
  return output == Output::gaussian || output == Output::student;
}

/// `d` is the output less its anchor, and `outcome` a Bernoulli's sign or a Poisson's count. The
/// dispersion is the sd, whose normalising term is included. Not for a categorical.
template <class V>
CUELBO_INLINE Term<V> output_term(Output output, V d, V outcome, V inverse_sd, V log_sd) {
  const Row<V> row{outcome, V{}};
  if (output == Output::bernoulli) {
    const Term<V> term = Logistic::term(d, row, V{});
    return {term.value - log_of_normal(term.divisor), term.slope};
  }
  // A rate e^30 times too high is hopeless already, and f32 must hold it.
  if (output == Output::poisson) return Poisson::term(at_most(d, splat<V>(30)), row, V{});
  const Term<V> term = output == Output::gaussian ? Gaussian::term(d, row, inverse_sd)
                                                  : Student::term(d, row, inverse_sd);
  return {term.value - log_sd, term.slope, term.dispersion_slope - 1};
}

}  // namespace cuelbo::kernels
