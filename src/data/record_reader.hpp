#pragma once

#include <csv.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace cuelbo::detail {

/// The start of a line.
struct TextPosition {
  std::size_t offset = 0;
  std::size_t line = 1;
};

/// The separator that stands for any run of spaces and tabs.
inline constexpr char kBlanks = ' ';

/// Steps through the records of delimited text, skipping those that hold nothing.
class RecordReader {
 public:
  /// Every line of `text` must end in '\n'.
  RecordReader(std::string_view text, char separator, TextPosition start);
  RecordReader(const RecordReader&) = delete;
  RecordReader& operator=(const RecordReader&) = delete;
  ~RecordReader();

  /// Moves to the next record, or returns false at the end of the text.
  bool next();
  /// The same below a header of this many fields, where it also skips comments, and the fence
  /// that ends a table pasted from Markdown.
  bool next_row(std::size_t width);

  /// Unquoted and trimmed. Valid until the next call of next().
  [[nodiscard]] const std::vector<std::string_view>& fields() const { return fields_; }
  /// The number of fields up to the last that is not empty.
  [[nodiscard]] std::size_t filled() const { return filled_; }
  /// Whether a quoted field is left open. The record is then its first line, with no fields.
  [[nodiscard]] bool malformed() const { return malformed_; }
  [[nodiscard]] std::string_view first_line() const { return line_at(start_.offset); }
  [[nodiscard]] TextPosition start() const { return start_; }
  [[nodiscard]] TextPosition end() const { return end_; }

 private:
  [[nodiscard]] std::string_view line_at(std::size_t offset) const;
  bool read_record();
  bool split_at_blanks(std::string_view line);
  void end_field(std::string_view rest);
  bool parse_line(std::string_view line);
  std::size_t parse(std::string_view bytes);

  std::string_view text_;
  char separator_;
  TextPosition start_;
  TextPosition end_;
  csv_parser parser_{};
  std::string contents_;  ///< The record's fields, end to end.
  std::vector<std::size_t> field_ends_;
  std::vector<std::string_view> fields_;
  std::size_t filled_ = 0;
  bool record_ended_ = false;
  bool malformed_ = false;
};

}  // namespace cuelbo::detail
