#include "cuelbo/context.hpp"

#include "core/dispatcher.hpp"

namespace cuelbo {
namespace {

detail::Dispatcher& existing(const std::unique_ptr<detail::Dispatcher>& dispatcher) {
  if (!dispatcher) throw InputError("this Context has been moved from");
  return *dispatcher;
}

}  // namespace

Context::Context(const ContextOptions& options)
    : dispatcher_(std::make_unique<detail::Dispatcher>(options)) {}
Context::Context(Context&& other) noexcept = default;
Context& Context::operator=(Context&& other) noexcept = default;
Context::~Context() = default;

Device Context::device() const { return existing(dispatcher_).session().backend().device(); }

Precision Context::precision() const { return existing(dispatcher_).precision(); }

void* Context::stream() const { return existing(dispatcher_).session().backend().stream(); }

// NOLINTNEXTLINE(readability-make-member-function-const): it changes what the context owns
void Context::release_memory() { dispatcher().release_memory(); }

detail::Dispatcher& Context::dispatcher() const {
  existing(dispatcher_).require_idle();
  return *dispatcher_;
}

detail::Session& Context::session() const { return dispatcher().session(); }

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> found = detail::describe_gpus();
  found.insert(found.begin(), detail::describe_cpu());
  return found;
}

}  // namespace cuelbo
