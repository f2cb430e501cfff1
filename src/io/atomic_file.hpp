#pragma once

#include <filesystem>
#include <string_view>

namespace cuelbo::detail {

/// Replaces a file's contents, or throws and leaves the file as it was.
void write_atomically(const std::filesystem::path& path, std::string_view contents);

}  // namespace cuelbo::detail
