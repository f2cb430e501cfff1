#pragma once

#include <filesystem>
#include <string>

namespace cuelbo::detail {

struct TextFile {
  std::string name;  ///< For messages.
  std::string text;  ///< Valid UTF-8 without a byte-order mark. Every line ends in '\n'.
};

/// Reads a whole file, or standard input for "-". Throws InputError unless it is UTF-8 text.
TextFile load_text_file(const std::filesystem::path& path);

}  // namespace cuelbo::detail
