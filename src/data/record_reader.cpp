#include "data/record_reader.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "base/interrupt.hpp"
#include "base/text.hpp"
#include "data/table_limits.hpp"

namespace cuelbo::detail {
namespace {

// Strict, because otherwise a quote that is left open swallows rows without a word.
constexpr unsigned char kOptions = CSV_STRICT | CSV_REPALL_NL;
constexpr std::size_t kBufferStep = std::size_t{1} << 16U;

/// Such as the dashes under an aligned header.
bool is_rule(std::string_view line) {
  return line.find_first_not_of("-= \t\n") == std::string_view::npos &&
         (line.find("--") != std::string_view::npos || line.find("==") != std::string_view::npos);
}

}  // namespace

RecordReader::RecordReader(std::string_view text, char separator, TextPosition start)
    : text_(text), separator_(separator), start_(start), end_(start) {
  csv_init(&parser_, kOptions);
  csv_set_delim(&parser_, static_cast<unsigned char>(separator));
  csv_set_blk_size(&parser_, kBufferStep);
}

RecordReader::~RecordReader() { csv_free(&parser_); }

bool RecordReader::next() {
  while (end_.offset < text_.size()) {
    start_ = end_;
    fields_.clear();
    filled_ = 0;
    malformed_ = !read_record();
    if (malformed_) {
      csv_fini(&parser_, nullptr, nullptr, nullptr);
      end_ = {.offset = start_.offset + first_line().size() + 1, .line = start_.line + 1};
      return true;
    }
    std::size_t from = 0;
    for (const std::size_t to : field_ends_) {
      fields_.push_back(trim({contents_.data() + from, to - from}));
      if (!fields_.back().empty()) filled_ = fields_.size();
      from = to;
    }
    if (filled_ > 0) return true;
  }
  return false;
}

bool RecordReader::next_row(std::size_t width) {
  while (next()) {
    const std::string_view line = text_.substr(start_.offset);
    const bool comment =
        line.starts_with("# ") && (separator_ == kBlanks || (fields_.size() == 1 && width > 1));
    if (!comment && !line.starts_with("```\n")) return true;
  }
  return false;
}

std::string_view RecordReader::line_at(std::size_t offset) const {
  return text_.substr(offset, text_.find('\n', offset) - offset);
}

bool RecordReader::read_record() {
  allow_interrupt(end_.line);
  contents_.clear();
  field_ends_.clear();
  record_ended_ = false;
  while (!record_ended_) {
    if (end_.offset == text_.size()) return false;
    const std::string_view line = text_.substr(end_.offset, line_at(end_.offset).size() + 1);
    end_ = {.offset = end_.offset + line.size(), .line = end_.line + 1};
    if (separator_ == kBlanks) return split_at_blanks(line);
    if (!parse_line(line)) return false;
  }
  return true;
}

void RecordReader::end_field(std::string_view rest) {
  contents_ += rest;
  // Fields past the limit share the last place, so that too wide a line takes no more memory.
  if (field_ends_.size() > kTableColumns.most + 1) field_ends_.pop_back();
  field_ends_.push_back(contents_.size());
}

bool RecordReader::split_at_blanks(std::string_view line) {
  if (is_rule(line)) return true;
  // The mark of a comment stays with its first word, and commas may part the names that follow.
  const bool comment = trim(line).starts_with('#');
  const auto is_blank = [comment](char c) {
    return c == ' ' || c == '\t' || c == '\n' || (comment && c == ',');
  };
  const char* at = line.begin();
  if (comment) {
    contents_ = "# ";
    at += line.find('#') + 1;
  }
  while ((at = std::find_if_not(at, line.end(), is_blank)) != line.end()) {
    if (*at != '"') {
      const char* start = std::exchange(at, std::find_if(at, line.end(), is_blank));
      end_field({start, at});
      continue;
    }
    // R writes a quote inside quotes as \" and others as "".
    for (++at; at[0] != '"' || !is_blank(at[1]); ++at) {
      if (*at == '\n') return false;
      if ((at[0] == '\\' || at[0] == '"') && at[1] == '"' && at[2] != '\n') ++at;
      contents_ += *at;
    }
    ++at;
    end_field({});
  }
  return true;
}

bool RecordReader::parse_line(std::string_view line) {
  for (line.remove_prefix(parse(line)); !line.empty(); line.remove_prefix(parse(line))) {
    if (csv_error(&parser_) != CSV_EPARSE) throw std::bad_alloc();
    if (parser_.quoted != 0) return false;
    // A quote inside an unquoted field, as in 5'10", is only a character.
    csv_set_opts(&parser_, CSV_REPALL_NL);
    line.remove_prefix(parse(line.substr(0, 1)));
    csv_set_opts(&parser_, kOptions);
  }
  return true;
}

std::size_t RecordReader::parse(std::string_view bytes) {
  const auto on_field = [](void* field, std::size_t size, void* self) {
    static_cast<RecordReader*>(self)->end_field({static_cast<const char*>(field), size});
  };
  const auto on_record = [](int /*terminator*/, void* self) {
    static_cast<RecordReader*>(self)->record_ended_ = true;
  };
  return csv_parse(&parser_, bytes.data(), bytes.size(), on_field, on_record, this);
}

}  // namespace cuelbo::detail
