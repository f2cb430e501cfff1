// What the two networks' models share.
#pragma once

#include <array>

#include "infer/fitters/training.hpp"
#include "models/common/source.hpp"
#include "models/common/support.hpp"
#include "neural/outputs.hpp"

namespace cuelbo::detail {

using kernels::Output;

/// In the order of Output.
inline constexpr auto kOutputNames =
    std::to_array<std::string_view>({"gaussian", "student", "bernoulli", "poisson", "categorical"});
inline std::string_view name_of(Output output) {
  return kOutputNames.at(static_cast<std::size_t>(output));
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

/// The logit or log rate that suits values of this mean.
double level_of(Output output, double mean, Index rows);

}  // namespace cuelbo::detail
