#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cuelbo/export.hpp"

namespace cuelbo::schema {

/// Columns of text under a ruled header.
class TextTable {
 public:
  /// `alignment` has '<' or '>' for each column.
  TextTable(std::string_view alignment, std::vector<std::string> header);

  void add(std::vector<std::string> row);
  [[nodiscard]] std::string str() const;

 private:
  std::string alignment_;
  std::vector<std::vector<std::string>> rows_;
};

/// Replaces control characters, so that names from a file cannot break lines or steer a terminal.
CUELBO_API std::string printable(std::string_view text, bool keep_newlines = false);

/// A name with spaces for its underscores.
std::string spaced(std::string_view name);

/// Never "-0.00", and never hundreds of digits.
std::string format_fixed(double value, int decimals);

/// A standard error to two significant digits.
std::string format_error(double error);

/// A value, to the place of the third significant digit of its spread.
std::string format_beside(double value, double spread);

}  // namespace cuelbo::schema
