// How large a table may be. Each limit is checked before the memory that it guards is allocated.
#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <string_view>

#include "cuelbo/error.hpp"

namespace cuelbo::detail {

struct TableLimit {
  std::size_t most;
  const char* unit;

  void require(std::size_t count, std::string_view subject) const {
    if (count > most)
      throw InputError(
          fmt::format("{} has more than {} {}, which is the limit", subject, most, unit));
  }
};

inline constexpr TableLimit kTableRows{std::size_t{1} << 28, "rows"};
inline constexpr TableLimit kTableColumns{std::size_t{1} << 17, "columns"};
/// Of a file that is read whole.
inline constexpr TableLimit kFileBytes{std::size_t{1} << 34, "bytes"};
inline constexpr TableLimit kLineBytes{std::size_t{1} << 26, "bytes in one line"};

}  // namespace cuelbo::detail
