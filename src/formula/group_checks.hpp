#pragma once

#include "formula/design.hpp"

namespace cuelbo::detail {

/// Refuses a group term that the rows say nothing of, and warns of one that only its prior tells
/// from another part of the model.
void check_group_terms(const Design& design, const TableData& table, const Rows& rows,
                       std::vector<std::string>& warnings);

/// Whether all the rows of each inner group are in one outer group.
bool is_nested(std::span<const std::uint32_t> inner, std::span<const std::uint32_t> outer);

}  // namespace cuelbo::detail
