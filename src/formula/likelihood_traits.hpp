#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "cuelbo/model.hpp"

namespace cuelbo::detail {

/// In the order of the Likelihood enumerators.
constexpr auto kLikelihoodNames = std::to_array<std::string_view>(
    {"logistic", "probit", "poisson", "negbin", "gaussian", "student", "gamma"});

constexpr std::string_view name_of(Likelihood likelihood) {
  return kLikelihoodNames.at(static_cast<std::size_t>(likelihood));
}

constexpr bool models_successes(Likelihood likelihood) {
  return likelihood == Likelihood::logistic || likelihood == Likelihood::probit;
}

constexpr bool models_counts(Likelihood likelihood) {
  return likelihood == Likelihood::poisson || likelihood == Likelihood::negbin;
}

constexpr bool has_identity_link(Likelihood likelihood) {
  return likelihood == Likelihood::gaussian || likelihood == Likelihood::student;
}

/// Empty if the likelihood has no dispersion.
constexpr std::string_view dispersion_name(Likelihood likelihood) {
  if (has_identity_link(likelihood)) return "sigma";
  if (likelihood == Likelihood::negbin) return "phi";
  return likelihood == Likelihood::gamma ? "shape" : "";
}

}  // namespace cuelbo::detail
