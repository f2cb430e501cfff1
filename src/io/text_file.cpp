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

namespace cuelbo::detail {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::size_t kChunkBytes = std::size_t{1} << 16U;

struct CloseFile {
  void operator()(std::FILE* stream) const { std::fclose(stream); }
};

[[noreturn]] void fail_to_read(const std::string& name) {
  const int cause = errno;
  throw InputError(fmt::format("cannot read {}: {}", name, std::generic_category().message(cause)));
}

void read_stream(std::FILE* stream, TextFile& file) {
  std::vector<char> chunk(kChunkBytes);
  while (const std::size_t count = std::fread(chunk.data(), 1, chunk.size(), stream)) {
    const std::string_view bytes(chunk.data(), count);
    file.text += bytes;
    // Text has no NUL bytes, so the rest of a binary file need not be read.
    if (bytes.find('\0') != std::string_view::npos) return;
  }
  if (std::ferror(stream) != 0) fail_to_read(file.name);
}

void unify_line_ends(std::string& text) {
  std::size_t to = text.find('\r');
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

TextFile load_text_file(const std::filesystem::path& path) {
  TextFile file{.name = path == "-" ? "standard input" : path.string(), .text = {}};
  if (path == "-") {
    read_stream(stdin, file);
  } else {
    const std::unique_ptr<std::FILE, CloseFile> stream(std::fopen(path.c_str(), "rb"));
    if (!stream) fail_to_read(file.name);
    std::error_code unknown_size;
    const auto size = std::filesystem::file_size(path, unknown_size);
    if (!unknown_size) file.text.reserve(size + 1);
    read_stream(stream.get(), file);
  }

  if (file.text.starts_with(kByteOrderMark)) file.text.erase(0, kByteOrderMark.size());
  unify_line_ends(file.text);
  const std::string_view valid = std::string_view(file.text).substr(0, end_of_utf8(file.text));
  if (valid.size() < file.text.size()) {
    throw InputError(fmt::format(
        "{} is not UTF-8 text: line {} has the byte 0x{:02X}. If it is a workbook, an archive, or "
        "text in UTF-16 or another encoding, save it as CSV in UTF-8",
        file.name, std::ranges::count(valid, '\n') + 1,
        static_cast<unsigned char>(file.text[valid.size()])));
  }
  if (!file.text.ends_with('\n')) file.text += '\n';
  return file;
}

}  // namespace cuelbo::detail
