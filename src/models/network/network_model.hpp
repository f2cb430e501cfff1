// What the two networks' models share.
#pragma once

#include <optional>

#include "formula/likelihood_traits.hpp"
#include "infer/fitters/training.hpp"
#include "models/common/source.hpp"
#include "models/common/support.hpp"

namespace cuelbo::detail {

/// What a network's output describes: a likelihood of the list, or else a choice among classes.
using Output = std::optional<Likelihood>;

/// A network's logistic output is called "bernoulli", and its choice "categorical".
std::string_view output_name(Output output);
/// The likelihoods, and then the choice.
std::vector<Output> all_outputs();
/// The option `output`, if the call has it.
std::optional<Output> read_output(const Source& source, const std::vector<Output>& choices);

inline bool has_noise(Output output) { return output && traits_of(*output).has_scale(); }
inline bool is_binary(Output output) { return output && traits_of(*output).support.takes_trials; }
inline std::span<const Extra> extras_of(Output output) {
  return output ? traits_of(*output).extras : std::span<const Extra>();
}

inline constexpr Index kMostUnits = 4096;
inline constexpr Index kMostHiddenLayers = 8;

class NetworkModel : public Target, public Network {
 public:
  using Target::Target;

  [[nodiscard]] Abilities abilities() const override { return {.likelihood = true}; }
};

/// The option `hidden`: widths from the inputs on, or 0 for none.
std::vector<Index> read_hidden(const Source& source, std::vector<Index> otherwise);

/// Refuses values that the output cannot produce.
void check_outcomes(Output output, NamedValues values, const Rows& rows);

/// As the regressions take a value.
kernels::Observation observe(Output output, double value);

/// The logit or log mean that suits values of this mean.
double level_of(Likelihood output, double mean, Index rows);

}  // namespace cuelbo::detail
