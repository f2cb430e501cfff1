// Results as the program and Python print them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/result_json.hpp"

namespace cuelbo::schema {

CUELBO_API std::string to_text(const Fit& fit);
CUELBO_API std::string to_text(const Gap& gap);
CUELBO_API std::string to_text(const Comparison& comparison);
CUELBO_API std::string to_text(const Sweep& sweep);
CUELBO_API std::string to_text(const Model& model, const Approximation& q, const Bound& bound,
                               const Estimate& e);
CUELBO_API std::string to_text(const VarianceReport& report);
CUELBO_API std::string to_text(const WeightsSummary& summary);
CUELBO_API std::string to_text(const Scores& scores);
CUELBO_API std::string to_text(const Table& table);
CUELBO_API std::string to_text(const Predictions& predictions, const Table& first_rows);
/// As many of its first rows as are worth printing.
CUELBO_API Table head_of(const Table& table);
CUELBO_API std::string to_text(const std::vector<DeviceInfo>& devices);

/// The last line of a result's text: where it ran, and why. Empty if that is not known.
CUELBO_API std::string device_line(const Placement& placement);

/// What to warn of, for the results that have no list of their own.
CUELBO_API std::vector<std::string> warnings_of(const std::vector<Model>& models);
CUELBO_API std::vector<std::string> warnings_of(const Comparison& comparison);
CUELBO_API std::vector<std::string> warnings_of(const Estimate& e);

/// "532 rows", with the count of dropped ones if there are any.
std::string describe_rows(const Observations& observations);

inline constexpr const char* kBayesFactorNote =
    "Under prior=g, the evidence and its bounds are log Bayes factors against the intercept "
    "alone.\n";

}  // namespace cuelbo::schema
