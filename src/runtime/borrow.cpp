#include <fmt/format.h>

#include <cstdint>

#include "cuelbo/error.hpp"
#include "runtime/backend.hpp"

namespace cuelbo::detail {

void* borrow(const Allocator& allocator, std::size_t bytes) {
  void* memory = allocator.allocate(bytes);
  if (memory == nullptr) {
    throw DeviceError(
        fmt::format("out of memory: the context's allocator refused {} bytes", bytes));
  }
  if (reinterpret_cast<std::uintptr_t>(memory) % 64 != 0) {
    allocator.release(memory, bytes);
    throw InputError("the context's allocator returned memory that is not aligned to 64 bytes");
  }
  return memory;
}

}  // namespace cuelbo::detail
