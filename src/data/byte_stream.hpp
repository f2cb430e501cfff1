#pragma once

#include <iconv.h>
#include <zlib.h>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace cuelbo::detail {

/// The bytes of a file, or of standard input for "-", decompressed if gzip made them.
class ByteStream {
 public:
  explicit ByteStream(const std::filesystem::path& path);

  /// The next bytes, which are valid until the next call. Empty at the end.
  std::string_view read();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool compressed() const { return gzdirect(file_.get()) == 0; }
  /// The file's size as it is stored, or 0 if that is not known.
  [[nodiscard]] std::size_t stored_size() const { return stored_size_; }
  /// The share of the file that has been read, or 0 if that is not known.
  [[nodiscard]] double share_read() const;

 private:
  std::string name_;
  std::shared_ptr<gzFile_s> file_;
  std::size_t stored_size_ = 0;
  std::vector<char> chunk_;
};

/// Turns the bytes of one encoding into UTF-8, a part at a time.
class Decoder {
 public:
  /// Throws InputError if iconv does not know the encoding.
  explicit Decoder(const std::string& encoding);

  /// Appends the text of the next bytes, which are empty at the end. Returns false, after the text
  /// before them, at bytes that are not of the encoding.
  bool append(std::string_view bytes, std::string& text);

 private:
  std::shared_ptr<void> converter_;
  std::string pending_;  ///< The start of a character that the next bytes complete.
};

}  // namespace cuelbo::detail
