#include "data/text_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/locale/utf.hpp>
#include <ranges>
#include <string_view>
#include <utility>

#include "base/interrupt.hpp"
#include "base/text.hpp"
#include "cuelbo/error.hpp"
#include "data/table_limits.hpp"

namespace cuelbo::detail {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

bool ends_line(char c) { return c == '\n' || c == '\r'; }

void unify_line_ends(std::string& text, std::size_t start) {
  std::size_t to = text.find('\r', start);
  if (to == std::string::npos) return;
  for (std::size_t from = to; from < text.size(); ++from) {
    const char c = text[from];
    if (c == '\r' && text[from + 1] == '\n') continue;
    text[to++] = c == '\r' ? '\n' : c;
  }
  text.resize(to);
}

/// The offset of the first byte that is NUL or is not UTF-8, or the size if there is none.
std::size_t end_of_utf8(std::string_view text) {
  namespace utf = boost::locale::utf;
  const auto is_plain = [](char c) { return c != 0 && static_cast<unsigned char>(c) < 0x80U; };
  for (const char* next = text.begin();
       (next = std::find_if_not(next, text.end(), is_plain)) != text.end();) {
    const char* start = next;
    const utf::code_point code = utf::utf_traits<char>::decode(next, text.end());
    if (code == 0 || !utf::is_valid_codepoint(code))
      return static_cast<std::size_t>(start - text.begin());
  }
  return text.size();
}

std::optional<Decoder> decoder_for(const std::optional<ReadOptions>& options) {
  if (!options || lower_ascii(options->encoding) == "utf-8") return std::nullopt;
  return Decoder(options->encoding);
}

}  // namespace

TextStream::TextStream(const std::filesystem::path& path, const std::optional<ReadOptions>& options)
    : path_(path), options_(options), decoder_(decoder_for(options)), bytes_(path) {
  file_.name = bytes_.name();
}

void TextStream::fail_on_bytes(std::string_view text) const {
  const std::size_t valid = end_of_utf8(text);
  const std::string bytes =
      valid < text.size()
          ? fmt::format("the byte 0x{:02X}", static_cast<unsigned char>(text[valid]))
          : "other bytes";
  throw InputError(fmt::format(
      "{} is not {} text: line {} has {}. {}", file_.name,
      decoder_ ? options_.value().encoding : "UTF-8",
      lines_before_ + count_lines(text.substr(0, valid)) + 1, bytes,
      options_ ? "Name its encoding with --encoding (encoding in a program), such as windows-1252 "
                 "or UTF-16. If it is a workbook or an archive, save it as CSV"
               : "Save it in UTF-8"));
}

bool TextStream::read_chunk(std::string& text) {
  allow_interrupt();
  const std::size_t start = text.size();
  const std::string_view bytes = bytes_.read();
  bool sound = true;
  if (decoder_) {
    sound = decoder_->append(bytes, text);
  } else {
    text += bytes;
  }
  const std::string_view added = std::string_view(text).substr(start);
  // Text has no NUL bytes, so the rest of such a file need not be read.
  if (!sound || added.find('\0') != std::string_view::npos) fail_on_bytes(text);
  const auto line_end = std::ranges::find_if(std::views::reverse(added), ends_line);
  if (line_end != added.rend()) line_bytes_ = 0;
  line_bytes_ += static_cast<std::size_t>(line_end - added.rbegin());
  kLineBytes.require(line_bytes_, file_.name);
  return !bytes.empty();
}

std::size_t TextStream::measure() const {
  TextStream again(path_, options_);
  std::size_t size = 0;
  for (std::string chunk; again.read_chunk(chunk); chunk.clear()) {
    size += chunk.size();
    again.lines_before_ += count_lines(chunk);
    kFileBytes.require(size, file_.name);
    kTableRows.require(again.lines_before_, file_.name);
  }
  return size;
}

void TextStream::extend(std::size_t bytes) {
  constexpr std::size_t kUnmeasuredBytes = std::size_t{1} << 25U;
  std::string& text = file_.text;
  const std::size_t start = text.size();
  const bool whole = bytes == std::string::npos;
  if (whole) {
    kFileBytes.require(bytes_.stored_size(), file_.name);
    text.reserve(start + bytes_.stored_size() + 1);
  }
  text += std::exchange(next_line_, {});
  // A small file can swell past the limits, or past the memory, so it is measured first.
  bool measured = !whole || bytes_.stored_size() == 0;
  while (!ended_ && text.size() - start - std::min(text.size() - start, line_bytes_ + 1) < bytes) {
    ended_ = !read_chunk(text);
    kFileBytes.require(text.size(), file_.name);
    if (text.size() > kUnmeasuredBytes && !std::exchange(measured, true) && bytes_.compressed())
      text.reserve(start + measure() + 1);
  }
  // A CR at the very end waits too, as an LF may follow it.
  if (!ended_) {
    const std::size_t end = text.find_last_of("\r\n", text.size() - (text.ends_with('\r') ? 2 : 1));
    next_line_ = text.substr(end == std::string::npos ? start : std::max(end + 1, start));
    text.resize(text.size() - next_line_.size());
  }

  if (start + lines_before_ == 0 && text.starts_with(kByteOrderMark))
    text.erase(0, kByteOrderMark.size());
  unify_line_ends(text, start);
  if (start + end_of_utf8(std::string_view(text).substr(start)) < text.size()) fail_on_bytes(text);
  if (ended_ && !text.ends_with('\n')) text += '\n';
}

void TextStream::discard(std::size_t offset) {
  lines_before_ += count_lines(std::string_view(file_.text).substr(0, offset));
  file_.text.erase(0, offset);
}

}  // namespace cuelbo::detail
