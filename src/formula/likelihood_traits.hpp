// The list of likelihoods, as values for the host.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cuelbo/model.hpp"
#include "formula/prior.hpp"
#include "likelihoods/list.hpp"

namespace cuelbo::detail {

using kernels::Extra;
using kernels::Link;

/// In the order of the Likelihood enumerators.
inline constexpr auto kLikelihoodNames = std::to_array<std::string_view>({
#define CUELBO_LIKELIHOOD(name, type) #name,
#include "cuelbo/likelihoods.def"
#undef CUELBO_LIKELIHOOD
});

/// A kernel's formulas for scalars, as in likelihoods/terms.hpp.
struct ScalarKernel {
  using Term = kernels::Term<double, kernels::kMostExtras>;
  using Normaliser = kernels::Normaliser<double, kernels::kMostExtras>;

  kernels::AnyKernel compiled;
  bool needs_counts;
  kernels::Observation (*observe)(double y, double trials);
  double (*prepare)(int k, double extra);
  Term (*term)(double d, kernels::Row<double> row, const double* prepared);
  Normaliser (*normaliser)(const double* logs, const kernels::Counts& counts);
};

/// What a likelihood's file says, as in likelihoods/likelihood.hpp.
struct LikelihoodTraits {
  std::string_view name;
  kernels::Support support;
  Link link;
  kernels::Concavity concavity;
  std::span<const Extra> extras;
  ScalarKernel kernel;
  ScalarKernel trials_kernel;
  /// If not, `transform` and `untransform` change nothing.
  bool is_transformed;
  kernels::Transformed (*transform)(double y);
  double (*untransform)(double value);
  double (*mean)(double eta, const double* extras);
  double (*draw)(double eta, const double* extras, double trials, kernels::Variates& random);
  double (*cdf)(double y, double eta, const double* extras, double trials,
                const kernels::Cumulatives& below);

  /// Whether the first extra is one.
  [[nodiscard]] bool has_scale() const {
    return !extras.empty() && extras[0].role == Extra::Role::scale;
  }
  /// Whether it levels off as the last extra grows.
  [[nodiscard]] bool has_shelf() const {
    return !extras.empty() && extras.back().role == Extra::Role::limiting;
  }
  [[nodiscard]] bool has_normal_errors() const {
    return concavity == kernels::Concavity::quadratic;
  }
  [[nodiscard]] const ScalarKernel& kernel_for(bool has_trials) const {
    return has_trials ? trials_kernel : kernel;
  }
  /// Its constant includes the transform's Jacobian.
  [[nodiscard]] kernels::Observation observe(double y, std::optional<double> trials = {}) const;
  [[nodiscard]] std::vector<double> transformed(std::vector<double> response) const;
};

/// Refuses a value that is not an enumerator.
const LikelihoodTraits& traits_of(Likelihood likelihood);

inline std::string_view name_of(Likelihood likelihood) { return traits_of(likelihood).name; }

/// For messages: the names of those that pass the test, as in "logistic and probit".
std::string likelihoods_that(const std::function<bool(const LikelihoodTraits&)>& passes);
/// Why a likelihood's trials are refused.
std::string trials_refusal();

Prior default_prior(const Extra& extra, const kernels::ResponseScale& data);

}  // namespace cuelbo::detail
