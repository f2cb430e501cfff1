#pragma once

#include <optional>

#include "formula/design.hpp"
#include "formula/response.hpp"
#include "models/regression/spec.hpp"
#include "runtime/workspace.hpp"

namespace cuelbo::detail {

/// A call with its table, from which a model is made.
struct Source {
  const Formula& formula;
  const TableData& table;
  const Rows& rows;

  [[nodiscard]] bool has(std::string_view option) const {
    return formula.call.settings.contains(option);
  }
  /// Throws an InputError that points to an option's value, or to the call if it has none.
  [[noreturn]] void fail(std::string_view option, std::string_view problem) const;

  // Each of these gives nothing if the option is absent, and refuses a value that does not suit.
  [[nodiscard]] std::optional<double> number(std::string_view option, double low,
                                             double high) const;
  [[nodiscard]] std::optional<Index> count(std::string_view option, Index low, Index high) const;
  [[nodiscard]] std::optional<std::vector<double>> numbers(std::string_view option,
                                                           std::initializer_list<Index> lengths,
                                                           double low, double high) const;
  [[nodiscard]] std::optional<std::string> word(std::string_view option) const;
  [[nodiscard]] std::optional<std::size_t> choice(std::string_view option,
                                                  std::span<const std::string_view> choices) const;
  /// Whether all these options are given. Some without the others are refused.
  [[nodiscard]] bool has_all_or_none(std::initializer_list<std::string_view> options) const;

  /// The right side's variables, which must stand alone and not in interactions or groups.
  [[nodiscard]] const std::vector<Expression>& plain_variables(bool takes_offsets = false) const;
  [[nodiscard]] std::vector<double> response() const;
  /// The call, and observations whose fingerprint is left to the caller unless values are given.
  [[nodiscard]] ModelInfo describe(bool discrete, std::span<const double> values = {}) const;
  /// Each row's number, and the unused columns that label rows: text, and numbers that only rise
  /// or only fall, as dates and identifiers do.
  [[nodiscard]] Table labels() const;
};

/// The labels, then the results. A label that shares a result's name is renamed.
Table with_labels(const Table& labels, const Table& results);

}  // namespace cuelbo::detail
