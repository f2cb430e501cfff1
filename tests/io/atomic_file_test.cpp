#include "base/atomic_file.hpp"

#include <gmock/gmock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/temp_dir.hpp"

namespace {

std::vector<std::filesystem::path>* synced_paths = nullptr;

}  // namespace

/// In place of the C library's, since no test can cut the power.
extern "C" int fsync(int fd) {
  if (synced_paths != nullptr)
    synced_paths->push_back(std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(fd)));
  return static_cast<int>(syscall(SYS_fsync, fd));
}

namespace cuelbo::test {
namespace {

TEST(AtomicFile, SyncsTheDraftAndThenItsFolder) {
  const TempDir folder;
  std::vector<std::filesystem::path> paths;
  synced_paths = &paths;
  detail::write_atomically(folder.path() / "saved", "text");
  synced_paths = nullptr;
  ASSERT_EQ(paths.size(), 2);
  EXPECT_EQ(paths[0].extension(), ".tmp");
  EXPECT_TRUE(equivalent(paths[1], folder.path()));
}

}  // namespace
}  // namespace cuelbo::test
