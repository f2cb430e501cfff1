#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "base/text.hpp"
#include "cuelbo/error.hpp"
#include "cuelbo/table.hpp"
#include "data/column_reader.hpp"
#include "data/layout.hpp"
#include "data/record_reader.hpp"
#include "data/summary_rows.hpp"
#include "data/table_limits.hpp"
#include "data/table_parts.hpp"
#include "data/text_file.hpp"

namespace cuelbo {
namespace detail {
namespace {

using ReadMode = ColumnReader::Mode;

struct Body {
  std::vector<ColumnReader> columns;
  Origin origin;
  TextPosition last_row;
};

void require_distinct_names(const TextFile& file, const Layout& layout) {
  std::map<std::string_view, std::size_t> position;
  for (std::size_t j = 0; j < layout.names.size(); ++j) {
    const auto [earlier, is_new] = position.emplace(layout.names[j], j);
    if (is_new || layout.names[j].empty()) continue;
    throw InputError(fmt::format("line {} of {} names both column {} and column {} {}; rename one",
                                 layout.header_line, file.name, earlier->second + 1, j + 1,
                                 in_quotes(layout.names[j])));
  }
}

std::string_view advice_on_width(const Layout& layout, bool too_long, bool first_row) {
  const bool blanks = layout.separator == kBlanks;
  if (!too_long) {
    return blanks ? "write NA for missing values, and quote a name that has a space in it"
                  : "write NA for missing values, or delete the line if it is not data";
  }
  if (first_row) {
    return "the header is short, or a value contains the separator. Name every column, a first "
           "one of row names too, and quote such values";
  }
  return blanks ? "quote values that have a space in them"
                : "name every column, and quote values that contain the separator";
}

void require_full_row(const TextFile& file, const Layout& layout, const RecordReader& reader,
                      bool first_row) {
  if (reader.malformed()) fail_on_open_quote(file, reader.start());
  const std::size_t expected = layout.names.size();
  const bool too_long = reader.filled() > expected;
  if (!too_long && reader.fields().size() >= expected) return;
  const std::size_t found = too_long ? reader.filled() : reader.fields().size();
  throw InputError(fmt::format(
      "line {} of {} has {} field{}, but the header on line {} calls for {}: {}; {}",
      reader.start().line, file.name, found, found == 1 ? "" : "s", layout.header_line, expected,
      in_quotes(reader.first_line()), advice_on_width(layout, too_long, first_row)));
}

/// Whole rows of fields, end to end.
struct FieldBatch {
  std::string contents;
  std::vector<std::size_t> ends;
};

/// Returns the batch empty, for its memory to be used again. It takes everything by value, so as to
/// share no cache line with a thread that is filling the next.
FieldBatch add_batch(FieldBatch batch, std::span<ColumnReader> columns) {
  std::size_t from = 0;
  for (auto end = batch.ends.begin(); end != batch.ends.end();) {
    for (ColumnReader& column : columns) {
      column.add({batch.contents.data() + from, *end - from});
      from = *end++;
    }
  }
  batch.contents.clear();
  batch.ends.clear();
  return batch;
}

Body read_body(const TextFile& file, const Layout& layout, const std::vector<ReadMode>& modes) {
  constexpr std::size_t kBatchFields = 1 << 15;
  // A row takes at least a line, and at least a byte for each column.
  const std::size_t most_rows =
      std::min(count_lines(file.text), file.text.size() / layout.names.size());
  kTableRows.require(most_rows, file.name);
  Body body;
  body.origin.file = file.name;
  body.columns.reserve(modes.size());
  for (const ReadMode mode : modes) body.columns.emplace_back(mode, most_rows);
  RecordReader reader(file.text, layout.separator, layout.body);
  // Splitting and converting cost about the same, so a second thread converts the batch before.
  FieldBatch batch;
  std::future<FieldBatch> converted =
      std::async(std::launch::deferred, [] { return FieldBatch(); });
  std::size_t rows = 0;
  for (; reader.next_row(modes.size()); ++rows) {
    require_full_row(file, layout, reader, reader.start().line == layout.header_line + 1);
    if (rows == 0 || reader.start().line != body.last_row.line + 1) {
      body.origin.line_of_row.emplace(rows, reader.start().line);
    }
    body.last_row = reader.start();
    for (const std::string_view field : std::span(reader.fields()).first(body.columns.size())) {
      batch.ends.push_back(batch.contents.append(field).size());
    }
    if (batch.ends.size() < kBatchFields) continue;
    FieldBatch spare = converted.get();
    converted =
        std::async(add_batch, std::exchange(batch, std::move(spare)), std::span(body.columns));
  }
  converted.get();
  add_batch(std::move(batch), body.columns);
  return body;
}

/// Reads these columns again.
std::map<std::size_t, ColumnReader> reread(const TextFile& file, const Layout& layout,
                                           ReadMode mode,
                                           const std::function<bool(std::size_t)>& wanted) {
  std::map<std::size_t, ColumnReader> readers;
  for (std::size_t j = 0; j < layout.names.size(); ++j) {
    if (!layout.names[j].empty() && wanted(j)) readers.emplace(j, mode);
  }
  for (RecordReader records(file.text, layout.separator, layout.body);
       !readers.empty() && records.next_row(layout.names.size());) {
    for (auto& [j, reader] : readers) reader.add(records.fields()[j]);
  }
  return readers;
}

void reread_mixed_columns(const TextFile& file, const Layout& layout,
                          std::vector<ColumnReader>& readers) {
  const auto is_mixed = [&](std::size_t j) { return readers[j].needs_reading_as_text(); };
  for (auto& [j, text] : reread(file, layout, ReadMode::text, is_mixed))
    readers[j] = std::move(text);
}

void keep_spellings(const TextFile& file, const Layout& layout,
                    const std::vector<ColumnReader>& readers, std::vector<Column>& columns) {
  const auto is_spelled = [&](std::size_t j) { return readers[j].needs_spelling(columns[j]); };
  for (auto& [j, text] : reread(file, layout, ReadMode::text, is_spelled))
    columns[j].spelling = text.finish("").text;
  const auto is_hashed_as_text = [&](std::size_t j) {
    return layout.separator != kBlanks && readers[j].is_fortran();
  };
  for (auto& [j, text] : reread(file, layout, ReadMode::verbatim, is_hashed_as_text))
    columns[j].hashed_as = text.finish("").text;
}

/// Reads a file's text, or one part after another.
class PartReader {
 public:
  explicit PartReader(const TextFile& file)
      : layout_(detect_layout(file)),
        modes_(layout_.names.size(), ReadMode::detect),
        evidence_{.semicolons = layout_.separator == ';'} {
    kTableColumns.require(layout_.names.size(), file.name);
    require_distinct_names(file, layout_);
  }

  /// Leaves the columns that match none of these names as the file spells them.
  void convert_only(const std::vector<std::string>& used) {
    ColumnNames names;
    for (const std::string& name : layout_.names) names.add(name);
    std::ranges::fill(modes_, ReadMode::verbatim);
    for (const std::string& name : used) {
      if (const std::optional<std::size_t> j = names.find(name)) modes_[*j] = ReadMode::detect;
    }
  }

  /// Where the last record that surely ends within this text does. A quoted field may span lines.
  [[nodiscard]] std::size_t end_of_records(std::string_view text) const {
    constexpr std::size_t kLongestRecord = std::size_t{1} << 18;
    if (text.find('"', layout_.body.offset) == std::string_view::npos) return text.size();
    std::size_t end = layout_.body.offset;
    for (RecordReader reader(text, layout_.separator, layout_.body); reader.next();
         end = reader.end().offset) {
      if (reader.malformed() && end + kLongestRecord > text.size()) return end;
    }
    return text.size();
  }

  std::shared_ptr<TableData> read(const TextFile& file, bool last) {
    Body body = read_body(file, layout_, modes_);
    body.origin.whole = last && rows_ == 0;
    auto table = std::make_shared<TableData>();
    if (!body.origin.line_of_row.empty()) fill(file, std::move(body), *table);
    rows_ += table->rows;
    if (last && rows_ == 0) {
      throw InputError(fmt::format("{} has a header on line {} but no rows of data", file.name,
                                   layout_.header_line));
    }
    if (!last)
      layout_.body = {0, layout_.body.line +
                             count_lines(std::string_view(file.text).substr(layout_.body.offset))};
    return table;
  }

 private:
  void fill(const TextFile& file, Body body, TableData& table) {
    reread_mixed_columns(file, layout_, body.columns);
    for (const ColumnReader& column : body.columns) column.contribute(evidence_);
    body.origin.rows_before = rows_;
    table.origin = std::make_shared<const Origin>(std::move(body.origin));
    std::vector<Column> columns(layout_.names.size());
    for (std::size_t j = 0; j < columns.size(); ++j) {
      if (!layout_.names[j].empty()) {
        columns[j] = body.columns[j].finish(layout_.names[j], evidence_);
      } else if (j > 0 && body.columns[j].has_values()) {
        throw InputError(fmt::format("line {} of {} has no name for column {}; name or delete it",
                                     layout_.header_line, file.name, j + 1));
      }
    }
    keep_spellings(file, layout_, body.columns, columns);
    for (Column& column : columns) {
      if (!column.name.empty()) table.append(std::move(column));
    }
    if (layout_.names[0].empty() && table.origin->whole && body.columns[0].has_only_words())
      table.name_rows(body.columns[0].finish(""));
    RecordReader last(file.text, layout_.separator, body.last_row);
    last.next();
    if (summaries_.ends_in_summary(table, last.fields())) {
      throw InputError(fmt::format("line {} of {} is a row of totals or means: {}; delete it",
                                   body.last_row.line, file.name, in_quotes(last.first_line())));
    }
  }

  Layout layout_;
  std::vector<ReadMode> modes_;
  DecimalEvidence evidence_;
  std::size_t rows_ = 0;
  SummaryFinder summaries_;
};

}  // namespace

void read_parts(const std::filesystem::path& path, const ReadOptions& options,
                const std::vector<std::string>& used,
                const std::function<void(const TableData&, std::size_t)>& take) {
  constexpr std::size_t kPartBytes = std::size_t{1} << 20;
  TextStream stream(path, options);
  stream.extend(kPartBytes);
  PartReader reader(stream.file());
  reader.convert_only(used);
  for (;; stream.extend(kPartBytes)) {
    const std::string& text = stream.file().text;
    const std::size_t end = stream.ended() ? text.size() : reader.end_of_records(text);
    const auto part = reader.read({stream.file().name, text.substr(0, end)}, stream.ended());
    if (part->rows > 0) {
      const auto so_far = static_cast<double>(part->origin->rows_before + part->rows);
      const double share = stream.share_read();
      take(*part, share > 0 ? static_cast<std::size_t>(so_far / share) : 0);
    }
    if (stream.ended()) return;
    stream.discard(end);
  }
}

}  // namespace detail

Table read_table(const std::filesystem::path& path, const ReadOptions& options) {
  detail::TextStream stream(path, options);
  stream.extend();
  return Table(detail::PartReader(stream.file()).read(stream.file(), /*last=*/true));
}

}  // namespace cuelbo
