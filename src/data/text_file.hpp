#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>

#include "cuelbo/table.hpp"
#include "data/byte_stream.hpp"

namespace cuelbo::detail {

struct TextFile {
  std::string name;  ///< For messages.
  std::string text;  ///< Valid UTF-8 without a byte-order mark. Every line ends in '\n'.
};

/// A file, or standard input for "-", read in whole lines.
class TextStream {
 public:
  /// A file that has no options is always UTF-8.
  explicit TextStream(const std::filesystem::path& path,
                      const std::optional<ReadOptions>& options = std::nullopt);

  /// Adds about this many bytes to the file's text. Throws InputError unless they are text.
  void extend(std::size_t bytes = std::string::npos);
  /// Forgets the lines before this offset.
  void discard(std::size_t offset);

  [[nodiscard]] const TextFile& file() const { return file_; }
  [[nodiscard]] bool ended() const { return ended_; }
  /// The share of the file that has been read, or 0 if that is not known.
  [[nodiscard]] double share_read() const { return bytes_.share_read(); }

 private:
  /// Appends the next chunk to `text`, and returns false at the end.
  bool read_chunk(std::string& text);
  /// The bytes of a compressed file's text, which it checks against the limits without keeping.
  [[nodiscard]] std::size_t measure() const;
  /// The fault is the first byte that is not UTF-8, or else just after the text.
  [[noreturn]] void fail_on_bytes(std::string_view text) const;

  std::filesystem::path path_;
  std::optional<ReadOptions> options_;
  std::optional<Decoder> decoder_;  ///< UTF-8 needs none.
  ByteStream bytes_;
  TextFile file_;
  std::string next_line_;  ///< As much of it as has been read.
  std::size_t line_bytes_ = 0;
  std::size_t lines_before_ = 0;
  bool ended_ = false;
};

}  // namespace cuelbo::detail
