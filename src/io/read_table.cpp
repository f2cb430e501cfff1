#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <map>
#include <memory>
#include <span>
#include <utility>

#include "cuelbo/error.hpp"
#include "cuelbo/table.hpp"
#include "io/column_reader.hpp"
#include "io/label_columns.hpp"
#include "io/layout.hpp"
#include "io/record_reader.hpp"
#include "io/summary_rows.hpp"
#include "io/table_limits.hpp"
#include "io/table_parts.hpp"
#include "io/text.hpp"
#include "io/text_file.hpp"

namespace cuelbo {
namespace detail {
namespace {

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

void require_full_row(const TextFile& file, const Layout& layout, const RecordReader& reader) {
  if (reader.malformed()) fail_on_open_quote(file, reader.start());
  const std::size_t expected = layout.names.size();
  const bool too_long = reader.filled() > expected;
  if (!too_long && reader.fields().size() >= expected) return;
  const std::size_t found = too_long ? reader.filled() : reader.fields().size();
  throw InputError(
      fmt::format("line {} of {} has {} field{}, but the header on line {} calls for {}: {}; {}",
                  reader.start().line, file.name, found, found == 1 ? "" : "s", layout.header_line,
                  expected, in_quotes(reader.first_line()),
                  too_long ? "name every column, and quote values that contain the separator"
                           : "write NA for missing values, or delete the line if it is not data"));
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

Body read_body(const TextFile& file, const Layout& layout, const ColumnFilter& verbatim) {
  constexpr std::size_t kBatchFields = 1 << 15;
  // A row takes at least a line, and at least a byte for each column.
  const std::size_t most_rows =
      std::min(count_lines(file.text), file.text.size() / layout.names.size());
  kTableRows.require(most_rows, file.name);
  Body body{.columns = std::vector(layout.names.size(), ColumnReader(most_rows, /*as_text=*/false)),
            .origin = {.file = file.name},
            .last_row = {}};
  for (std::size_t j = 0; verbatim && j < layout.names.size(); ++j) {
    if (verbatim(layout.names[j])) body.columns[j] = ColumnReader(most_rows, /*as_text=*/true);
  }
  RecordReader reader(file.text, layout.separator, layout.body);
  // Splitting and converting cost about the same, so a second thread converts the batch before.
  FieldBatch batch;
  std::future<FieldBatch> converted =
      std::async(std::launch::deferred, [] { return FieldBatch(); });
  std::size_t rows = 0;
  for (; reader.next(); ++rows) {
    require_full_row(file, layout, reader);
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

void reread_mixed_columns(const TextFile& file, const Layout& layout,
                          std::vector<ColumnReader>& columns) {
  std::vector<std::size_t> mixed;
  for (std::size_t j = 0; j < columns.size(); ++j) {
    if (!columns[j].needs_reading_as_text()) continue;
    columns[j] = ColumnReader(/*most_rows=*/0, /*as_text=*/true);
    mixed.push_back(j);
  }
  if (mixed.empty()) return;
  for (RecordReader reader(file.text, layout.separator, layout.body); reader.next();) {
    for (const std::size_t j : mixed) columns[j].add(reader.fields()[j]);
  }
}

void keep_spellings(const TextFile& file, const Layout& layout,
                    const std::vector<ColumnReader>& readers, std::vector<Column>& columns) {
  std::map<std::size_t, FactorBuilder> spelled;
  for (std::size_t j = 0; j < columns.size(); ++j) {
    const Column& column = columns[j];
    if (column.text || column.name.empty()) continue;
    if (column.flaw || readers[j].has_codes() ||
        (readers[j].has_trailing_zeros() && labels_rows(column)))
      spelled.try_emplace(j);
  }
  if (spelled.empty()) return;
  for (RecordReader reader(file.text, layout.separator, layout.body); reader.next();) {
    for (auto& [j, builder] : spelled) builder.add(reader.fields()[j]);
  }
  for (auto& [j, builder] : spelled) columns[j].spelling = std::move(builder).finish();
}

/// Reads a file's text, or one part after another.
class PartReader {
 public:
  explicit PartReader(const TextFile& file, ColumnFilter verbatim = {})
      : layout_(detect_layout(file)),
        verbatim_(std::move(verbatim)),
        evidence_{.semicolons = layout_.separator == ';'} {
    kTableColumns.require(layout_.names.size(), file.name);
    require_distinct_names(file, layout_);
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
    Body body = read_body(file, layout_, verbatim_);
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
    RecordReader last(file.text, layout_.separator, body.last_row);
    last.next();
    if (summaries_.ends_in_summary(table, last.fields())) {
      throw InputError(fmt::format("line {} of {} is a row of totals or means: {}; delete it",
                                   body.last_row.line, file.name, in_quotes(last.first_line())));
    }
  }

  Layout layout_;
  ColumnFilter verbatim_;
  DecimalEvidence evidence_;
  std::size_t rows_ = 0;
  SummaryFinder summaries_;
};

}  // namespace

void read_parts(const std::filesystem::path& path, const ColumnFilter& verbatim,
                const std::function<void(const TableData&, std::size_t)>& take) {
  constexpr std::size_t kPartBytes = std::size_t{1} << 20;
  TextStream stream(path);
  stream.extend(kPartBytes);
  PartReader reader(stream.file(), verbatim);
  for (;; stream.extend(kPartBytes)) {
    const std::string& text = stream.file().text;
    const std::size_t end = stream.ended() ? text.size() : reader.end_of_records(text);
    const auto part = reader.read({stream.file().name, text.substr(0, end)}, stream.ended());
    if (part->rows > 0) take(*part, part->rows * stream.size() / end);
    if (stream.ended()) return;
    stream.discard(end);
  }
}

}  // namespace detail

Table read_table(const std::filesystem::path& path) {
  detail::TextStream stream(path);
  stream.extend();
  return Table(detail::PartReader(stream.file()).read(stream.file(), /*last=*/true));
}

}  // namespace cuelbo
