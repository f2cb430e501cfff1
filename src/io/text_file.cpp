#include "io/text_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/locale/utf.hpp>
#include <cerrno>
#include <cstdio>

#include <memory>
#include <string_view>
#include <system_error>
#include <vector>

#include "cuelbo/error.hpp"
#include "io/table_limits.hpp"
#include "io/text.hpp"

namespace cuelbo::detail {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::size_t kChunkBytes = std::size_t{1} << 16U;

[[noreturn]] void fail_to_read(const std::string& name) {
  const int cause = errno;
  throw InputError(fmt::format("cannot read {}: {}", name, std::generic_category().message(cause)));
}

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

}  // namespace

TextStream::TextStream(const std::filesystem::path& path)
    : file_{.name = path == "-" ? "standard input" : path.string(), .text = {}} {
  if (path == "-") {
    stream_ = {std::shared_ptr<void>(), stdin};
    return;
  }
  std::FILE* opened = std::fopen(path.c_str(), "rb");
  if (opened == nullptr) fail_to_read(file_.name);
  stream_ = {opened, [](std::FILE* stream) { std::fclose(stream); }};
  std::error_code unknown;
  if (const auto size = std::filesystem::file_size(path, unknown); !unknown) size_ = size;
}

void TextStream::extend(std::size_t bytes) {
  std::string& text = file_.text;
  const std::size_t start = text.size();
  if (bytes >= size_) {
    kFileBytes.require(size_, file_.name);
    text.reserve(start + size_ + 1);
  }
  std::size_t line_bytes = 0;
  std::vector<char> chunk(kChunkBytes);
  bool binary = false;  // text has no NUL bytes, so the rest of such a file need not be read
  while (!ended_ && !binary && text.size() - start < bytes) {
    const std::string_view read(chunk.data(),
                                std::fread(chunk.data(), 1, chunk.size(), stream_.get()));
    text += read;
    ended_ = read.size() < chunk.size();
    binary = read.find('\0') != std::string_view::npos;
    const std::size_t line_end = read.find_last_of("\r\n");
    line_bytes =
        line_end == std::string_view::npos ? line_bytes + read.size() : read.size() - line_end;
    kLineBytes.require(line_bytes, file_.name);
    kFileBytes.require(text.size(), file_.name);
  }
  // On to the start of the next line.
  while (!ended_ && !binary && text.back() != '\n') {
    const int next = std::getc(stream_.get());
    ended_ = next == EOF;
    binary = next == 0;
    if (text.back() == '\r' && next != '\n') {
      std::ungetc(next, stream_.get());
      break;
    }
    if (!ended_) text += static_cast<char>(next);
    kLineBytes.require(++line_bytes, file_.name);
  }
  if (std::ferror(stream_.get()) != 0) fail_to_read(file_.name);

  if (start + lines_before_ == 0 && text.starts_with(kByteOrderMark))
    text.erase(0, kByteOrderMark.size());
  unify_line_ends(text, start);
  const std::size_t valid = start + end_of_utf8(std::string_view(text).substr(start));
  if (valid < text.size()) {
    throw InputError(fmt::format(
        "{} is not UTF-8 text: line {} has the byte 0x{:02X}. If it is a workbook, an archive, or "
        "text in UTF-16 or another encoding, save it as CSV in UTF-8",
        file_.name, lines_before_ + count_lines(std::string_view(text).substr(0, valid)) + 1,
        static_cast<unsigned char>(text[valid])));
  }
  if (!text.ends_with('\n')) text += '\n';
}

void TextStream::discard(std::size_t offset) {
  lines_before_ += count_lines(std::string_view(file_.text).substr(0, offset));
  file_.text.erase(0, offset);
}

}  // namespace cuelbo::detail
