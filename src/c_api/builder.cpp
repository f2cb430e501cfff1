#include "c_api/builder.hpp"

#include <bit>
#include <mutex>
#include <unordered_map>

#include "c_api/handles.hpp"

using namespace cuelbo;
using namespace cuelbo::c_api;

namespace {

/// The bits of a cuelbo_value*. No builder has the serial number 0, which null would have.
struct Ticket {
  std::uint32_t place;
  std::uint32_t serial;
};

struct LiveBuilders {
  std::mutex mutex;
  std::uint32_t last_serial = 0;
  std::unordered_map<std::uint32_t, cuelbo_builder*> by_serial;
};

/// Never destroyed, because a program may free a builder as it exits.
LiveBuilders& live_builders() {
  static auto* const live = new LiveBuilders;
  return *live;
}

}  // namespace

cuelbo_builder::cuelbo_builder(std::string name) : model(std::move(name)) {
  LiveBuilders& live = live_builders();
  const std::scoped_lock lock(live.mutex);
  while (serial_ == 0 || live.by_serial.contains(serial_)) serial_ = ++live.last_serial;
  live.by_serial[serial_] = this;
}

cuelbo_builder::~cuelbo_builder() {
  LiveBuilders& live = live_builders();
  const std::scoped_lock lock(live.mutex);
  live.by_serial.erase(serial_);
}

cuelbo_builder* cuelbo_detail_builder_of(const cuelbo_value* value) {
  LiveBuilders& live = live_builders();
  const std::scoped_lock lock(live.mutex);
  const auto found = live.by_serial.find(std::bit_cast<Ticket>(value).serial);
  return found == live.by_serial.end() ? nullptr : found->second;
}

cuelbo_value* cuelbo_builder::keep(Operand made) {
  const Ticket ticket{static_cast<std::uint32_t>(operands_.size()), serial_};
  operands_.push_back(std::move(made));
  return std::bit_cast<cuelbo_value*>(ticket);
}

const cuelbo_builder::Operand& cuelbo_builder::operand(const cuelbo_value* handle,
                                                       std::string_view what) const {
  if (handle == nullptr) throw InputError(fmt::format("{} is null, not a value", what));
  const auto [place, serial] = std::bit_cast<Ticket>(handle);
  if (serial != serial_ || place >= operands_.size())
    throw InputError(fmt::format("{} was not made by this builder", what));
  return operands_[place];
}

traced::Value cuelbo_builder::value(const cuelbo_value* handle, std::string_view what) const {
  if (const auto* own = std::get_if<traced::Value>(&operand(handle, what))) return *own;
  throw InputError(fmt::format("{} must be a number or a vector, not a distribution", what));
}

traced::Distribution cuelbo_builder::distribution(const cuelbo_value* handle,
                                                  std::string_view what) const {
  if (const auto* own = std::get_if<traced::Distribution>(&operand(handle, what))) return *own;
  throw InputError(fmt::format("{} must be a distribution, not a number or a vector", what));
}

std::vector<traced::Value> cuelbo_builder::values(cuelbo_value* const* handles, std::size_t count,
                                                  std::string_view what) const {
  std::vector<traced::Value> all;
  for (const cuelbo_value* own : array(handles, count, what))
    all.push_back(value(own, fmt::format("value {} of {}", all.size() + 1, what)));
  return all;
}

cuelbo_status cuelbo_builder_create(const char* name, cuelbo_builder** builder) {
  return create(__func__, builder, [&] { return std::string(non_null(name, "the name")); });
}

void cuelbo_builder_destroy(cuelbo_builder* builder) { delete builder; }

cuelbo_status cuelbo_builder_build(cuelbo_builder* builder, cuelbo_model** model) {
  if (model != nullptr) *model = nullptr;
  return trace(__func__, builder, [&] {
    non_null(model, "the address for the new handle");
    *model = new cuelbo_model{builder->model.build()};
  });
}
