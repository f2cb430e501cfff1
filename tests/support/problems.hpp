// Seeded random problems.
#pragma once

#include <cstdint>

#include "formula/likelihood_traits.hpp"
#include "reference/plain.hpp"

namespace cuelbo::test {

struct Variant {
  Likelihood likelihood;
  bool trials = false;
};

/// Each likelihood of the list, and then with trials if it takes them.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): tests cannot run without it.
inline const std::vector<Variant> kVariants = [] {
  std::vector<Variant> all;
  for (std::size_t i = 0; i < detail::kLikelihoodNames.size(); ++i) {
    const auto likelihood = static_cast<Likelihood>(i);
    all.push_back({likelihood});
    if (detail::traits_of(likelihood).support.takes_trials) all.push_back({likelihood, true});
  }
  return all;
}();

inline constexpr Family kFamilies[] = {Family::mean_field, Family::full_rank, Family::softplus,
                                       Family::symmetric,  Family::low_rank,  Family::student,
                                       Family::mixture,    Family::flow};

PlainRegression random_regression(Variant variant, std::size_t rows, std::size_t features,
                                  std::uint64_t seed = 1);

/// Means near 0, and scales near `spread` / sqrt(dim).
Approximation random_approximation(Family family, std::size_t dim, double spread = 0.3,
                                   std::uint64_t seed = 2);

/// z ~ N(0, 1) and x ~ N(z, 1), with x = 1.
inline constexpr double kToyEvidence = -1.5155121234846454;
inline Model toy() { return make_gaussian_target({{0.5}, {0.5}, kToyEvidence}); }

/// A correlated target with log evidence -3.
GaussianTarget random_gaussian_target(std::size_t dim, std::uint64_t seed = 3);

}  // namespace cuelbo::test
