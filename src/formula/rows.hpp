#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/table_data.hpp"

namespace cuelbo::detail {

/// The rows that a model uses. It lets messages name them as the user knows them.
class Rows {
 public:
  /// Every row of arrays in memory.
  explicit Rows(std::size_t count);

  /// The rows with a value in each of `columns`. Any other is an error unless `drop_missing`, which
  /// is unset where the user has no such choice. The table must outlive this.
  Rows(const TableData& table, const std::vector<std::string>& columns,
       std::optional<bool> drop_missing);

  /// The same, from among some of the rows only.
  Rows(const TableData& table, std::vector<std::size_t> among,
       const std::vector<std::string>& columns, std::optional<bool> drop_missing);

  [[nodiscard]] std::size_t size() const { return kept_.size(); }
  [[nodiscard]] std::size_t dropped() const { return dropped_; }
  /// Whether they are all the table's rows, in its order.
  [[nodiscard]] bool is_whole_table() const;
  /// The position of each row among all the rows.
  [[nodiscard]] const std::vector<std::size_t>& kept() const { return kept_; }

  /// The values of the rows in use, from those of all the rows.
  [[nodiscard]] std::vector<double> pick(const std::vector<double>& whole) const;
  /// The same rows, with the `order[i]`th in place `i`.
  [[nodiscard]] Rows reordered(std::span<const std::size_t> order) const;

  /// Names the `i`th row in use of a column or expression called `label`.
  [[nodiscard]] std::string locate(std::string_view label, std::size_t i) const;

  /// Throws an InputError about that place.
  [[noreturn]] void fail(std::string_view label, std::size_t i, std::string_view problem) const;

  void require_finite(std::string_view label, std::span<const double> values) const;

 private:
  const TableData* table_ = nullptr;
  std::vector<std::size_t> kept_;
  std::size_t dropped_ = 0;
};

}  // namespace cuelbo::detail
