#pragma once

#include "models/regression/spec.hpp"

namespace cuelbo::detail {

/// Each term as R names it, such as "log(a):b". The straight part of a smooth stands for it all.
std::vector<std::string> term_labels(const Terms& terms);

/// Drops each smooth whose straight part is not among the terms.
Terms without_stray_smooths(const Terms& terms);
/// Refuses such a smooth, which write_call would leave out.
void require_whole_smooths(const Terms& terms);

/// Writes a regression's call again with these terms, and the intercept, groups and offsets of
/// `expanded`.
std::string write_call(const ModelCall& call, const Terms& expanded,
                       std::vector<std::string> terms);

/// Writes factor(x) as x, wherever x is text that would otherwise be read as numbers.
std::string with_bare_levels(std::string call, const TableData& table);

}  // namespace cuelbo::detail
