#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "data/table_data.hpp"

namespace cuelbo::detail {

/// Finds a spreadsheet's last row of totals or means, which would pass for one more observation.
class SummaryFinder {
 public:
  /// Takes a table, or each of its parts in turn, with the fields of its last row.
  bool ends_in_summary(const TableData& part, std::span<const std::string_view> fields);

 private:
  struct Tally {
    double sum = 0;
    double count = 0;
  };
  std::vector<Tally> tallies_;
};

}  // namespace cuelbo::detail
