// Distribution functions on the host.
#pragma once

#include <boost/math/policies/policy.hpp>

#include "likelihoods/likelihood.hpp"

namespace cuelbo::detail {

namespace policies = boost::math::policies;
/// Whatever is not finite is refused later, with its row.
using InDouble = policies::policy<policies::promote_double<false>,
                                  policies::domain_error<policies::ignore_error>,
                                  policies::overflow_error<policies::ignore_error>,
                                  policies::evaluation_error<policies::ignore_error>>;

const kernels::Cumulatives& standard_cumulatives();
/// 1 less the gamma's, with all its digits.
double gamma_above(double x, double shape);

}  // namespace cuelbo::detail
