#include "formula/likelihood_traits.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cuelbo/error.hpp"

namespace cuelbo::detail {
namespace {

template <class T, int Size>
kernels::PerExtra<T> padded(const kernels::Array<T, Size>& own) {
  kernels::PerExtra<T> all{};
  std::copy_n(own.items, Size, all.items);
  return all;
}

template <class K>
constexpr ScalarKernel scalar_kernel() {
  return {.compiled = kernels::AnyKernel::of<K>(),
          .needs_counts = kernels::NormalisedOver<K, kernels::Counts>,
          .observe = K::observe,
          .prepare = [](int k, double extra) { return kernels::prepare<K>(k, extra); },
          .term =
              [](double d, kernels::Row<double> row, const double* prepared) {
                const auto own = kernels::whole_term<K>(d, row, prepared);
                return ScalarKernel::Term{own.value, own.slope, padded(own.extra_slopes)};
              },
          .normaliser =
              [](const double* logs, const kernels::Counts& counts) {
                const auto own = kernels::normaliser<K>(logs, counts);
                return ScalarKernel::Normaliser{own.value, padded(own.slopes)};
              }};
}

template <class L>
constexpr LikelihoodTraits traits_from(std::string_view name) {
  using K = kernels::KernelOf<L>;
  LikelihoodTraits traits{.name = name,
                          .support = L::kSupport,
                          .link = K::kLink,
                          .concavity = K::kConcavity,
                          .extras = {K::kExtras.items, std::size_t{kernels::kExtraCount<K>}},
                          .kernel = scalar_kernel<K>(),
                          .trials_kernel = scalar_kernel<kernels::TrialsKernelOf<L>>(),
                          .is_transformed = kernels::Transforms<L>,
                          .transform = [](double y) { return kernels::Transformed{y, 0}; },
                          .untransform = [](double value) { return value; },
                          .mean = L::mean,
                          .draw = L::draw,
                          .cdf = L::cdf};
  if constexpr (kernels::Transforms<L>) {
    traits.transform = L::transform;
    traits.untransform = L::untransform;
  }
  return traits;
}

constexpr std::array kListedLikelihoods{
#define CUELBO_LIKELIHOOD(name, type) traits_from<kernels::type>(#name),
#include "cuelbo/likelihoods.def"
#undef CUELBO_LIKELIHOOD
};

}  // namespace

kernels::Observation LikelihoodTraits::observe(double y, std::optional<double> trials) const {
  const auto [value, log_jacobian] = transform(y);
  kernels::Observation seen = kernel_for(trials.has_value()).observe(value, trials.value_or(1));
  seen.constant += log_jacobian;
  return seen;
}

std::vector<double> LikelihoodTraits::transformed(std::vector<double> response) const {
  for (double& y : response) y = transform(y).value;
  return response;
}

const LikelihoodTraits& traits_of(Likelihood likelihood) {
  const auto index = static_cast<std::size_t>(likelihood);
  if (index >= kListedLikelihoods.size())
    throw InputError("the likelihood is not one of cuelbo::Likelihood's values");
  return kListedLikelihoods[index];
}

std::string likelihoods_that(const std::function<bool(const LikelihoodTraits&)>& passes) {
  std::vector<std::string_view> names;
  for (const LikelihoodTraits& traits : kListedLikelihoods) {
    if (passes(traits)) names.push_back(traits.name);
  }
  if (names.size() < 2) return fmt::format("{}", fmt::join(names, ""));
  return fmt::format("{} and {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

std::string trials_refusal() {
  return fmt::format("only {} models take trials",
                     likelihoods_that([](const auto& own) { return own.support.takes_trials; }));
}

Prior default_prior(const Extra& extra, const kernels::ResponseScale& data) {
  const auto [family, first, second] = extra.prior(data);
  return std::isnan(second) ? make_prior(family, {first}) : make_prior(family, {first, second});
}

}  // namespace cuelbo::detail
