#include "data/layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <string_view>
#include <utility>

#include "base/text.hpp"
#include "cuelbo/error.hpp"
#include "data/cell.hpp"

namespace cuelbo::detail {
namespace {

constexpr std::size_t kSampleRecords = 200;
constexpr std::size_t kSampleFields = 200'000;  // Bounds the work on very wide files.
// In order of preference, since commas turn up inside the fields of the other two.
constexpr std::string_view kSeparators = "\t;,";

struct Record {
  std::vector<std::string> fields;  ///< Up to the last that is not empty.
  std::size_t width = 0;            ///< With the empty ones. Zero if a quote is left open.
  std::string_view first_line;
  TextPosition start;
  TextPosition end;

  [[nodiscard]] bool is_comment() const {
    return (fields.empty() ? trim(first_line) : std::string_view(fields[0])).starts_with('#');
  }
  [[nodiscard]] std::size_t count(Cell::Kind kind) const {
    return static_cast<std::size_t>(std::ranges::count_if(
        fields, [&](const std::string& field) { return read_cell(field).kind == kind; }));
  }
};

struct Sample {
  char separator = ',';
  std::vector<Record> records;
};

Sample take_sample(std::string_view text, char separator, TextPosition start) {
  Sample sample{.separator = separator, .records = {}};
  RecordReader reader(text, separator, start);
  std::size_t fields = 0;
  while (sample.records.size() < kSampleRecords &&
         (fields < kSampleFields || sample.records.size() < 4) && reader.next()) {
    const auto filled = std::span(reader.fields()).first(reader.filled());
    Record record{.fields = {filled.begin(), filled.end()},
                  .width = reader.fields().size(),
                  .first_line = reader.first_line(),
                  .start = reader.start(),
                  .end = reader.end()};
    // Of the comments at the top only the last can be the header, so the others need no room.
    if (sample.records.size() == 1 && sample.records[0].is_comment() && record.is_comment()) {
      sample.records.clear();
    }
    fields += filled.size();
    sample.records.push_back(std::move(record));
  }
  return sample;
}

struct Mode {
  std::size_t size = 1;
  std::size_t count = 0;
};

/// The commonest size above one, and the larger of two that tie.
template <class Size>
Mode commonest(const Sample& sample, Size size_of) {
  std::map<std::size_t, std::size_t> counts;
  for (const Record& record : sample.records) {
    if (size_of(record) > 1) ++counts[size_of(record)];
  }
  Mode mode;
  for (const auto& [size, count] : counts) {
    if (count >= mode.count) mode = {.size = size, .count = count};
  }
  return mode;
}

/// How many records have the commonest width, if that is more than one field.
std::size_t agreeing_records(const Sample& sample) {
  // A single column with decimal commas splits in two as well, but the line above it does not.
  const auto is_number = [](const Record& r) {
    return read_cell(trim(r.first_line)).kind == Cell::Kind::number;
  };
  const auto first_number = std::ranges::find_if(sample.records, is_number);
  if (first_number != sample.records.end() && first_number != sample.records.begin() &&
      std::all_of(sample.records.begin(), first_number - 1,
                  [](const Record& r) { return r.width == 1 || r.is_comment(); }) &&
      (first_number - 1)->width == 1) {
    return 0;
  }
  return commonest(sample, [](const Record& r) { return r.is_comment() ? 0 : r.width; }).count;
}

/// Whether the first record could name the others' columns: words that do not recur below.
bool starts_with_names(std::span<const Record> records) {
  const std::vector<std::string>& names = records.front().fields;
  for (std::size_t j = 0; j < names.size(); ++j) {
    if (names[j].empty()) continue;
    if (read_cell(names[j]).kind != Cell::Kind::word) return false;
    const auto repeats = [&](const Record& r) {
      return j < r.fields.size() && r.fields[j] == names[j];
    };
    if (std::ranges::any_of(records.subspan(1), repeats)) return false;
  }
  return true;
}

/// Whether the line starts with a quote that sets its first field apart from the numbers after it.
bool quotes_first_field(const Record& row) {
  const auto quotes = static_cast<std::size_t>(std::ranges::count(row.first_line, '"'));
  return trim(row.first_line).starts_with('"') &&
         (quotes < 2 * row.fields.size() || row.count(Cell::Kind::number) <= 1);
}

/// Whether each row starts with a label that the header leaves out. Only quoted names and a count
/// from 0 or 1 are plainly that, since otherwise a column's name is as likely to be missing.
bool has_row_names(std::span<const Record> records, std::size_t names) {
  std::set<std::string_view> seen;
  bool quoted = true;
  bool counts = true;
  bool fills_last_column = false;
  const std::size_t first = !records.empty() && records[0].width > 0 && records[0].fields[0] == "1";
  for (const Record& row : records) {
    if (row.first_line.starts_with("# ")) continue;
    if (row.width <= names || !seen.insert(row.fields[0]).second) return false;
    quoted = quoted && quotes_first_field(row);
    counts = counts && row.fields[0] == std::to_string(first + seen.size() - 1) &&
             (row.fields.size() > names || row.first_line.starts_with('"'));
    fills_last_column = fills_last_column || row.fields.size() == names + 1;
  }
  return fills_last_column && (quoted || counts);
}

/// Skips titles, comments and export details, which are narrower than the table or set apart.
std::size_t find_header(const Sample& sample) {
  const std::span<const Record> records = sample.records;
  const std::size_t width =
      commonest(sample, [](const Record& r) { return r.is_comment() ? 0 : r.fields.size(); }).size;
  const auto is_full = [&](const Record& r) { return r.fields.size() >= width && !r.is_comment(); };
  auto header = static_cast<std::size_t>(std::ranges::find_if(records, is_full) - records.begin());
  if (header == records.size()) return 0;

  if (header > 0 && !starts_with_names(records.subspan(header))) {
    // This is data, unless it has numbers for names and a title above it.
    const Record& above = records[header - 1];
    const bool is_data = records[header].count(Cell::Kind::word) == 0;
    const bool above_has_names = !above.is_comment() && above.count(Cell::Kind::word) > 1 &&
                                 above.end.line == records[header].start.line;
    if (is_data || above_has_names || above.width == 0 || above.fields.size() + 1 >= width) {
      return header - 1;
    }
  }
  for (std::size_t i = header + 1; i + 1 < records.size(); ++i) {
    if (!is_full(records[i])) continue;
    if (!starts_with_names(records.subspan(i))) break;
    const bool set_apart = records[i].start.line > records[i - 1].end.line;
    // Group names above the column names leave gaps.
    const bool fills_gaps = records[header].count(Cell::Kind::missing) >
                            std::max<std::size_t>(records[i].count(Cell::Kind::missing), 1);
    if ((set_apart || fills_gaps) && records[i + 1].count(Cell::Kind::number) > 0) header = i;
  }
  return header;
}

/// Whether splitting at blanks has left a comma or a semicolon that no quotes or number explain.
bool holds_separator(const Record& record) {
  return std::ranges::any_of(record.fields, [&](const std::string& field) {
    return field.find_first_of(",;") != std::string::npos &&
           (read_cell(field).kind != Cell::Kind::number || field.ends_with(',')) &&
           record.first_line.find('"' + field.substr(0, field.find('"'))) == std::string_view::npos;
  });
}

/// How many records have the commonest width when split at blanks, or 0 unless they look like a
/// table. One column of sentences, or of dates with times, has blanks too.
std::size_t aligned_records(const Sample& sample) {
  const auto width_of = [](const Record& r) {
    return r.is_comment() || holds_separator(r) ? 0 : r.width;
  };
  const Mode mode = commonest(sample, width_of);
  if (mode.count == 0) return 0;
  const std::size_t position = find_header(sample);
  const Record& header = sample.records[position];
  const auto rows = std::span(sample.records).subspan(position + 1);
  const auto count_rows = [&](const auto& test) {
    return static_cast<std::size_t>(std::ranges::count_if(rows, test));
  };
  const std::size_t full = count_rows([&](const Record& r) { return width_of(r) == mode.size; });
  const std::size_t tabular = count_rows([](const Record& r) {
    return r.count(Cell::Kind::number) > 0 || r.first_line.find("\" ") != std::string_view::npos ||
           r.first_line.find("  ") != std::string_view::npos;
  });
  const bool named = header.width > 1
                         ? position == 0 || header.count(Cell::Kind::word) == header.width
                         : header.width == 1 && has_row_names(rows, 1);
  const bool close = header.width + 1 >= mode.size && !holds_separator(header);
  return named && close && 2 * std::min(full, tabular) >= rows.size() ? mode.count : 0;
}

/// Picks the separator that gives the most records of one width.
Sample sample_with_best_separator(std::string_view text) {
  const std::string_view first_line = text.substr(0, text.find('\n'));
  const std::string_view hint = first_line.substr(first_line.starts_with('"') ? 1 : 0);
  if (lower_ascii(hint.substr(0, 4)) == "sep=" && hint.size() > 4 &&
      kSeparators.find(hint[4]) != std::string_view::npos) {
    return take_sample(text, hint[4], {.offset = first_line.size() + 1, .line = 2});
  }

  Sample best;
  std::size_t best_count = 0;
  for (const char separator : kSeparators) {
    Sample sample = take_sample(text, separator, {});
    const std::size_t count = agreeing_records(sample);
    if (separator == kSeparators.front() || count > best_count) {
      best = std::move(sample);
      best_count = count;
    }
  }

  Sample blanks = take_sample(text, kBlanks, {});
  const std::size_t aligned = aligned_records(blanks);
  if (aligned == 0 || aligned < best_count) return best;
  // Tabs are blanks too, and a title may happen to have a word for each of their columns.
  const std::size_t titles = best.separator == '\t' ? 2 : 0;
  if (best_count == 0) return blanks;
  const Record& header = best.records[find_header(best)];
  const Record& blanks_header = blanks.records[find_header(blanks)];
  // numpy.savetxt writes the header as it was given, whatever separates the rows.
  if (blanks_header.is_comment() && blanks_header.end.line == header.start.line &&
      2 * header.count(Cell::Kind::number) > header.width)
    return blanks;
  const bool padded = header.count(Cell::Kind::missing) > 0;
  return header.width < 2 || aligned > best_count + (padded ? 0 : titles) ? blanks : best;
}

/// Data frames without names are saved with the header 0,1,2,...
bool is_counting_from_zero(std::span<const std::string> names) {
  if (names.front().empty()) names = names.subspan(1);
  std::size_t next = 0;
  return std::ranges::all_of(
      names, [&](const std::string& name) { return name == std::to_string(next++); });
}

}  // namespace

Layout detect_layout(const TextFile& file) {
  const Sample sample = sample_with_best_separator(file.text);
  if (sample.records.empty()) throw InputError(fmt::format("{} is empty", file.name));
  const std::size_t position = find_header(sample);
  const Record& header = sample.records[position];
  if (header.width == 0) fail_on_open_quote(file, header.start);
  if (header.count(Cell::Kind::word) == 0 && !is_counting_from_zero(header.fields)) {
    throw InputError(fmt::format("{} has no header: line {} is {}; add a line of column names",
                                 file.name, header.start.line, in_quotes(header.first_line)));
  }

  Layout layout{.separator = sample.separator,
                .names = header.fields,
                .header_line = header.start.line,
                .body = header.end};
  if (std::string& first = layout.names.front(); first.starts_with("# ")) {
    first = std::string(trim(std::string_view(first).substr(1)));
  }
  if (has_row_names(std::span(sample.records).subspan(position + 1), layout.names.size())) {
    layout.names.insert(layout.names.begin(), "");
  }
  return layout;
}

void fail_on_open_quote(const TextFile& file, TextPosition record) {
  const std::string_view rest = std::string_view(file.text).substr(record.offset);
  throw InputError(fmt::format(
      "line {} of {} has a quote that is not closed at the end of its field: {}; close it, "
      "double any quote inside the field, and separate fields by commas, semicolons, tabs or "
      "spaces",
      record.line, file.name, in_quotes(rest.substr(0, rest.find('\n')))));
}

}  // namespace cuelbo::detail
