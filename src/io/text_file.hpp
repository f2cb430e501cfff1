#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>

namespace cuelbo::detail {

struct TextFile {
  std::string name;  ///< For messages.
  std::string text;  ///< Valid UTF-8 without a byte-order mark. Every line ends in '\n'.
};

/// A file, or standard input for "-", read in whole lines.
class TextStream {
 public:
  explicit TextStream(const std::filesystem::path& path);

  /// Adds about this many bytes to the file's text. Throws InputError unless they are UTF-8.
  void extend(std::size_t bytes = std::string::npos);
  /// Forgets the lines before this offset.
  void discard(std::size_t offset);

  [[nodiscard]] const TextFile& file() const { return file_; }
  [[nodiscard]] bool ended() const { return ended_; }
  /// Of the whole file, or 0 if that is not known.
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  TextFile file_;
  std::shared_ptr<std::FILE> stream_;
  std::size_t size_ = 0;
  std::size_t lines_before_ = 0;
  bool ended_ = false;
};

}  // namespace cuelbo::detail
