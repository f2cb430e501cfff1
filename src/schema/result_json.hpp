// Results as JSON trees, which saved fits, the program, C and Python share. docs/commands.md lists
// the keys, which must stay as they are.
#pragma once

#include <nlohmann/json.hpp>

#include "cuelbo/cuelbo.hpp"

namespace cuelbo::json {

using Json = nlohmann::ordered_json;

/// Infinities become null.
CUELBO_API std::string dump(const Json& json);

/// A list for each column.
Json describe(const Table& table);
CUELBO_API Json describe(const Fit& fit);
CUELBO_API Json describe(const Gap& gap);
CUELBO_API Json describe(const Comparison& comparison);
CUELBO_API Json describe(const Sweep& sweep);
CUELBO_API Json describe(const Bound& bound, const Estimate& e);
CUELBO_API Json describe(const VarianceReport& report);
CUELBO_API Json describe(const WeightsSummary& summary);
CUELBO_API Json describe_weights_bound(const Estimate& bound);
/// Without the rows' own results.
CUELBO_API Json describe(const Scores& scores);
CUELBO_API Json describe(const Predictions& predictions);
CUELBO_API Json describe(const PosteriorDraws& draws);
CUELBO_API Json describe(const GradientCheck& check);
CUELBO_API Json describe(const ModelInfo& model);
CUELBO_API Json describe(const std::vector<DeviceInfo>& devices);

}  // namespace cuelbo::json
