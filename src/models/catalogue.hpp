// The models that a call can name.
#pragma once

#include <span>

#include "cuelbo/model.hpp"
#include "formula/rows.hpp"
#include "formula/terms.hpp"

namespace cuelbo::detail {

std::span<const Grammar> grammars();

/// Throws an InputError that shows the position of any mistake.
inline ModelCall parse_model_call(std::string_view text) { return parse_call(text, grammars()); }

/// Whether it is a regression of any kind, with or without groups.
bool is_regression(const ModelCall& call);
/// Whether it is one with no more than a listed likelihood, which a sweep's kernels may fit.
bool is_plain_regression(const Formula& formula);

Model make_model(const Formula& formula, const TableData& table, const Rows& rows);

/// Calls, and the rows that all of them can use.
struct Formulas {
  std::vector<Formula> all;
  Rows rows;
};
Formulas match_calls(const TableData& table, const std::vector<std::string>& calls,
                     const ModelOptions& options);

}  // namespace cuelbo::detail
