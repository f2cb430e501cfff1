#pragma once

#include <cuelbo/cuelbo.hpp>
#include <string>

namespace cuelbo::cli {

std::string to_text(const Fit& fit);
std::string to_text(const WeightsSummary& summary);
std::string to_text(const Gap& gap);
std::string to_text(const Comparison& comparison);

}  // namespace cuelbo::cli
