#include "io/atomic_file.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>

#include "cuelbo/error.hpp"

namespace cuelbo::detail {

void write_atomically(const std::filesystem::path& path, std::string_view contents) {
  namespace fs = std::filesystem;
  const auto failure = [&](int code) {
    return fmt::format("cannot write {}: {}", path.string(), std::generic_category().message(code));
  };
  std::error_code ignored;
  // A rename would replace a link, a device or a pipe rather than write to it.
  const fs::file_status status = fs::status(path, ignored);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    throw InputError(fmt::format("cannot write {}: it is not an ordinary file", path.string()));
  }
  const fs::path target = fs::exists(status) ? fs::canonical(path) : path;
  const std::string draft = fmt::format("{}.{:08x}.tmp", target.string(), std::random_device()());

  std::FILE* file = std::fopen(draft.c_str(), "wbx");
  if (file == nullptr) throw InputError(failure(errno));
  if (fs::exists(status)) fs::permissions(draft, status.permissions(), ignored);
  const bool written = std::fwrite(contents.data(), 1, contents.size(), file) == contents.size() &&
                       std::fflush(file) == 0 && fsync(fileno(file)) == 0;
  const int write_error = errno;
  if (std::fclose(file) == 0 && written && std::rename(draft.c_str(), target.c_str()) == 0) return;
  const int error = written ? errno : write_error;
  fs::remove(draft, ignored);
  throw Error(failure(error));
}

}  // namespace cuelbo::detail
