#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cuelbo/export.hpp"

namespace cuelbo {

namespace detail {
struct TableData;
}

/// Named columns of equal length. Copies are cheap and independent. A name matches in any letter
/// case if only one column fits.
class CUELBO_API Table {
 public:
  Table();
  explicit Table(std::shared_ptr<detail::TableData> data);

  /// Appends a numeric column. NaN marks a missing value.
  Table& add_numbers(std::string name, std::vector<double> values);
  /// Appends a text column, which models treat as a factor. "" marks a missing value.
  /// Its levels are those in `order` and then the rest in byte order, but no is always before yes.
  /// Without an `order`, dates, times and numbers with units mean what they do in a file.
  Table& add_text(std::string name, const std::vector<std::string>& values,
                  const std::vector<std::string>& order = {});
  /// Appends a column that is read as a file's would be: as numbers or as text, with "NA" missing.
  /// A stray word among numbers is an error once the column is used.
  Table& add_fields(std::string name, const std::vector<std::string>& values);

  [[nodiscard]] std::size_t rows() const;
  [[nodiscard]] std::vector<std::string> column_names() const;

  [[nodiscard]] bool is_text(std::string_view name) const;
  /// A column's values, in the form that `add_numbers` or `add_text` takes. Each refuses the
  /// other's, but text that stands for numbers has both: dates and times in days, and booleans as 0
  /// and 1.
  [[nodiscard]] const std::vector<double>& numbers(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> text(std::string_view name) const;

  /// For the library's own use.
  [[nodiscard]] const detail::TableData& data() const { return *data_; }

 private:
  std::shared_ptr<detail::TableData> data_;
};

struct ReadOptions {
  /// A name that iconv knows, such as "windows-1252" or "UTF-16".
  std::string encoding = "UTF-8";
};

/// Reads a text file with a header row, separated by commas, semicolons, tabs or spaces, and
/// perhaps compressed by gzip. The path "-" stands for standard input.
CUELBO_API Table read_table(const std::filesystem::path& path, const ReadOptions& options = {});

/// Writes a CSV file. Text that a spreadsheet would run as a formula gets an apostrophe before it.
/// A failed write leaves any file already there as it was.
CUELBO_API void write_table(const Table& table, const std::filesystem::path& path);

}  // namespace cuelbo
