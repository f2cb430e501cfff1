#include <fmt/format.h>

#include <cstdint>

#include "backends/backend.hpp"
#include "cuelbo/error.hpp"

namespace cuelbo::detail {

Buffer borrow(const Allocator& allocator, std::size_t bytes, std::function<void()> settle) {
  void* memory = allocator.allocate(bytes);
  if (memory == nullptr) {
    throw DeviceError(
        fmt::format("out of memory: the context's allocator refused {} bytes", bytes));
  }
  Buffer buffer(memory, [release = allocator.release, settle = std::move(settle), bytes](void* p) {
    settle();
    release(p, bytes);
  });
  if (reinterpret_cast<std::uintptr_t>(memory) % 64 != 0) {
    throw InputError("the context's allocator returned memory that is not aligned to 64 bytes");
  }
  return buffer;
}

}  // namespace cuelbo::detail
