// Log weights that were computed elsewhere.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cuelbo/fit.hpp"

namespace cuelbo {

struct WeightsOptions {
  /// The bound's group size, which must divide the count. If 0, it is up to 64 with at least 32
  /// groups, and the bound leaves out any weights left over.
  std::int64_t k = 0;
  Memory memory = Memory::host;
};

struct WeightsSummary {
  Estimate elbo;
  Estimate iw_bound;
  std::int64_t k = 0;
  Evidence log_evidence;
  std::int64_t zero_weights = 0;  ///< Log weights of minus infinity. One makes the ELBO that too.
  std::vector<std::string> warnings{};
  /// How many draws in a row are worth one independent draw. It is 1 if they show no correlation.
  double autocorrelation_time = 1;
  Placement placement{};
  std::vector<Finding> findings{};  ///< The warnings, each with its code.
};

/// Reduces log p(x, z) - log q(z), at draws of q in the order they were made, to bounds and the
/// evidence. The errors allow for heavy tails and for correlated draws. A NaN or plus infinity is
/// refused. Device memory is read in place, in the order of the context's stream.
CUELBO_API WeightsSummary weights(Context& context, std::span<const double> log_weights,
                                  const WeightsOptions& options = {});

/// The importance-weighted bound alone, in one pass over the memory and several times as fast.
CUELBO_API Estimate weights_bound(Context& context, std::span<const double> log_weights,
                                  const WeightsOptions& options = {});

/// weights for a column, with errors that name the row.
CUELBO_API WeightsSummary weights(Context& context, const Table& table, std::string_view column,
                                  std::int64_t k = 0);

}  // namespace cuelbo
