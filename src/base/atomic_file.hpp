#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

namespace cuelbo::detail {

/// Replaces a file's contents, or throws and leaves the file as it was.
void write_atomically(const std::filesystem::path& path, std::string_view contents);

/// The same, for contents that `produce` appends piece by piece.
using Append = std::function<void(std::string_view)>;
void write_atomically(const std::filesystem::path& path,
                      const std::function<void(const Append&)>& produce);

}  // namespace cuelbo::detail
