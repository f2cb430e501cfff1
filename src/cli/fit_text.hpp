#pragma once

#include <cuelbo/cuelbo.hpp>
#include <string>

namespace cuelbo::cli {

/// "532 rows", with the count of dropped ones if there are any.
std::string describe_rows(const Observations& observations);

std::string to_text(const Fit& fit);
inline constexpr const char* kBayesFactorNote =
    "Under prior=g, the evidence and its bounds are log Bayes factors against the intercept "
    "alone.\n";

std::string to_text(const WeightsSummary& summary);
std::string to_text(const Gap& gap);
std::string to_text(const Table& table);
std::string to_text(const Scores& scores);
std::string to_text(const Comparison& comparison);

}  // namespace cuelbo::cli
