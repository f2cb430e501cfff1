#pragma once

#include <cuelbo/variance.hpp>
#include <string>

namespace cuelbo::cli {

std::string to_text(const Model& model, const Approximation& q, const Bound& bound,
                    const Estimate& e);
std::string to_text(const VarianceReport& report);

}  // namespace cuelbo::cli
