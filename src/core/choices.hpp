// The names of each enumeration's values, in their order.
#pragma once

#include <array>

#include "cuelbo/sweep.hpp"
#include "formula/likelihood_traits.hpp"

namespace cuelbo::detail {

template <std::size_t Count>
struct Choices {
  std::string_view what;
  std::array<std::string_view, Count> names;
};

template <class... Texts>
constexpr Choices<sizeof...(Texts)> list_choices(std::string_view what, Texts... names) {
  return {what, {names...}};
}

template <class Choice>
inline constexpr auto kChoices = nullptr;

template <>
inline constexpr auto kChoices<Device> = list_choices("device", "auto", "cpu", "cuda");
template <>
inline constexpr auto kChoices<Precision> = list_choices("precision", "f64", "f32");
template <>
inline constexpr auto kChoices<Memory> = list_choices("memory", "host", "device");
template <>
inline constexpr auto kChoices<Family> =
    list_choices("family", "meanfield", "fullrank", "softplus", "symmetric", "lowrank", "student",
                 "mixture", "flow", "bernoulli", "categorical");
template <>
inline constexpr auto kChoices<Bound::Kind> =
    list_choices("bound", "elbo", "iw", "miwae", "ciwae", "piwae", "renyi", "jackknife", "tvo",
                 "cubo", "beta", "annealed");
template <>
inline constexpr auto kChoices<Gradient> =
    list_choices("gradient", "none", "reparam", "stl", "dreg", "score", "rloo", "vimco",
                 "linearised", "local", "exact", "gumbel");
template <>
inline constexpr auto kChoices<Meaning> =
    list_choices("meaning", "lower_bound", "upper_bound", "estimate", "training_objective");
template <>
inline constexpr auto kChoices<Optimiser> = list_choices("optimiser", "auto", "lbfgs", "adam");
template <>
inline constexpr auto kChoices<Likelihood> =
    Choices<kLikelihoodNames.size()>{"likelihood", kLikelihoodNames};
template <>
inline constexpr auto kChoices<ModelPrior::Kind> =
    list_choices("model prior", "uniform", "bernoulli", "beta-binomial");
template <>
inline constexpr auto kChoices<ModelStatus> = list_choices("status", "ok", "unreliable", "failed");
template <>
inline constexpr auto kChoices<EvidenceKind> =
    list_choices("kind of evidence", "evidence", "lower_bound", "optimised", "unnormalised");
template <>
inline constexpr auto kChoices<Evidence::Method> =
    list_choices("evidence method", "importance", "exact", "bridge", "bound", "modes", "structured",
                 "annealing");
template <>
inline constexpr auto kChoices<Sampling> = list_choices("sampling", "iid", "antithetic", "rqmc");
template <>
inline constexpr auto kChoices<Stop> =
    list_choices("stop", "converged", "iteration_limit", "sample_limit", "stalled", "diverged");

}  // namespace cuelbo::detail
