#include "base/memory_limit.hpp"

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "cuelbo/error.hpp"

namespace cuelbo::detail {
namespace {

double memory_allowed() {
  double bytes =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGE_SIZE));
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0)
      bytes = std::min(bytes, static_cast<double>(limit.rlim_cur));
  }
  if (double container = 0; std::ifstream("/sys/fs/cgroup/memory.max") >> container)
    bytes = std::min(bytes, container);
  return bytes;
}

}  // namespace

void require_memory(std::size_t doubles, std::string_view subject) {
  constexpr double kAlwaysThere = 0x1p26;  // A sweep's many small designs need not ask.
  const double bytes = static_cast<double>(doubles) * sizeof(double);
  if (bytes <= kAlwaysThere) return;
  const double allowed = memory_allowed();
  if (bytes <= allowed) return;
  throw InputError(fmt::format("{} needs {:.3g} GiB, but the limit of memory is {:.3g} GiB",
                               subject, bytes / 0x1p30, allowed / 0x1p30));
}

}  // namespace cuelbo::detail
