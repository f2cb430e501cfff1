#include "cuelbo/names.hpp"

#include <fmt/format.h>

#include <array>
#include <charconv>

#include "base/text.hpp"
#include "cuelbo/error.hpp"
#include "formula/likelihood_traits.hpp"

namespace cuelbo {
namespace {

/// So that "full_rank", "full-rank" and "FullRank" are one name.
std::string bare_name(std::string_view name) {
  std::string bare = detail::lower_ascii(name);
  std::erase_if(bare, [](char c) { return c == '_' || c == '-'; });
  return bare;
}

/// The names of an enumeration's values, in their order.
template <std::size_t Count>
struct Names {
  std::string_view what;
  std::array<std::string_view, Count> names;

  template <class Choice>
  [[nodiscard]] std::string_view of(Choice choice) const {
    return names.at(static_cast<std::size_t>(choice));
  }

  template <class Choice>
  void parse(std::string_view text, Choice& choice) const {
    for (std::size_t i = 0; i < Count; ++i) {
      if (bare_name(names[i]) != bare_name(text)) continue;
      choice = static_cast<Choice>(i);
      return;
    }
    throw InputError(fmt::format("there is no {} {}{}", what, detail::in_quotes(text),
                                 detail::suggest(text, names)));
  }
};

template <class... Texts>
constexpr Names<sizeof...(Texts)> names_of(std::string_view what, Texts... names) {
  return {what, {names...}};
}

constexpr auto kDevices = names_of("device", "auto", "cpu", "cuda");
constexpr auto kPrecisions = names_of("precision", "f64", "f32");
constexpr auto kFamilies =
    names_of("family", "meanfield", "fullrank", "softplus", "symmetric", "lowrank", "student",
             "mixture", "flow", "bernoulli", "categorical");
constexpr auto kBounds = names_of("bound", "elbo", "iw", "miwae", "ciwae", "piwae", "renyi",
                                  "jackknife", "tvo", "cubo", "beta", "annealed");
constexpr auto kGradients = names_of("gradient", "none", "reparam", "stl", "dreg", "score", "rloo",
                                     "vimco", "linearised", "local", "exact", "gumbel");
constexpr auto kMeanings =
    names_of("meaning", "lower_bound", "upper_bound", "estimate", "training_objective");
constexpr auto kOptimisers = names_of("optimiser", "auto", "lbfgs", "adam");
constexpr Names<detail::kLikelihoodNames.size()> kLikelihoods{"likelihood",
                                                              detail::kLikelihoodNames};
constexpr auto kModelPriors = names_of("model prior", "uniform", "bernoulli", "beta-binomial");
constexpr auto kStatuses = names_of("status", "ok", "unreliable", "failed");
constexpr auto kEvidenceKinds =
    names_of("kind of evidence", "evidence", "lower_bound", "optimised", "unnormalised");
constexpr auto kSamplings = names_of("sampling", "iid", "antithetic", "rqmc");
constexpr auto kStops =
    names_of("stop", "converged", "iteration_limit", "sample_limit", "stalled", "diverged");

}  // namespace

std::string_view name(Device device) { return kDevices.of(device); }
std::string_view name(Precision precision) { return kPrecisions.of(precision); }
std::string_view name(Family family) { return kFamilies.of(family); }
std::string_view name(Bound::Kind kind) { return kBounds.of(kind); }
std::string_view name(Gradient gradient) { return kGradients.of(gradient); }
std::string_view name(Sampling sampling) { return kSamplings.of(sampling); }
std::string_view name(Stop stop) { return kStops.of(stop); }
std::string_view name(Meaning meaning) { return kMeanings.of(meaning); }
std::string_view name(Optimiser optimiser) { return kOptimisers.of(optimiser); }
std::string_view name(Likelihood likelihood) { return kLikelihoods.of(likelihood); }
std::string_view name(ModelStatus status) { return kStatuses.of(status); }
std::string_view name(EvidenceKind kind) { return kEvidenceKinds.of(kind); }

void parse(std::string_view text, Device& choice) {
  // The nearest spelling would be "cpu".
  if (bare_name(text) == "gpu") throw InputError("there is no device 'gpu'; did you mean 'cuda'?");
  kDevices.parse(text, choice);
}
void parse(std::string_view text, Precision& choice) { kPrecisions.parse(text, choice); }
void parse(std::string_view text, Family& choice) { kFamilies.parse(text, choice); }
void parse(std::string_view text, Bound::Kind& choice) { kBounds.parse(text, choice); }
void parse(std::string_view text, Gradient& choice) { kGradients.parse(text, choice); }
void parse(std::string_view text, Sampling& choice) { kSamplings.parse(text, choice); }
void parse(std::string_view text, Stop& choice) { kStops.parse(text, choice); }
void parse(std::string_view text, Meaning& choice) { kMeanings.parse(text, choice); }
void parse(std::string_view text, Optimiser& choice) { kOptimisers.parse(text, choice); }
void parse(std::string_view text, Likelihood& choice) { kLikelihoods.parse(text, choice); }

void parse(std::string_view text, ModelPrior& choice) {
  const std::string_view kind = text.substr(0, text.find(':'));
  ModelPrior prior{};
  kModelPriors.parse(kind, prior.kind);
  const auto malformed = [&] {
    return InputError(fmt::format(
        "a model prior is uniform, bernoulli:P, beta-binomial or beta-binomial:A,B, not {}",
        detail::in_quotes(text)));
  };
  std::vector<double> numbers;
  for (const char* next = text.begin() + kind.size(); next != text.end();) {
    const auto [stop, error] = std::from_chars(next + 1, text.end(), numbers.emplace_back());
    if (error != std::errc() || (stop != text.end() && *stop != ',')) throw malformed();
    next = stop;
  }
  if (prior.kind == ModelPrior::Kind::beta_binomial && numbers.empty()) numbers = {1, 1};
  if (numbers.size() != static_cast<std::size_t>(prior.kind)) throw malformed();
  numbers.resize(2);
  choice = {prior.kind, numbers[0], numbers[1]};
}

}  // namespace cuelbo
