#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "cuelbo/model.hpp"
#include "formula/rows.hpp"
#include "formula/variables.hpp"

namespace cuelbo::detail {

/// Numbers with the name that messages give them.
struct NamedValues {
  std::string_view name;
  std::span<const double> values;
};

/// The response as numbers. A factor is allowed only as a binary outcome, and its later level is 1.
std::vector<double> response_values(Variable response, Likelihood likelihood, bool has_trials,
                                    const Rows& rows);

/// That level, or "" if the response does not have two.
std::string success_level(const Variable& response);

/// Throws InputError at the first row that the likelihood cannot produce. There may be no `trials`.
void check_support(Likelihood likelihood, NamedValues response, NamedValues trials,
                   const Rows& rows);

/// Hashes each value with the position of its row. Saved fits hold it, so it must never change.
std::uint64_t fingerprint(std::span<const double> response, const Rows& rows);
/// Other weights, or other censoring, make other observations. This is mixed in if there are any.
std::uint64_t fingerprint_of_marks(const std::vector<double>& weights,
                                   const std::vector<double>& censored);

}  // namespace cuelbo::detail
