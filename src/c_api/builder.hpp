// A builder owns the values that are made with it, and keeps its first failure.
#pragma once

#include <cstdint>
#include <exception>

#include "c_api/arguments.hpp"
#include "schema/traced_functions.hpp"

/// A cuelbo_value* is no address, but its builder's serial number and its place there. So a value
/// that outlives its builder is refused, and is never mistaken for a newer one.
struct cuelbo_builder {
  using Operand = cuelbo::schema::TracedOperand;

  explicit cuelbo_builder(std::string name);
  cuelbo_builder(const cuelbo_builder&) = delete;
  cuelbo_builder& operator=(const cuelbo_builder&) = delete;
  ~cuelbo_builder();

  cuelbo_value* keep(Operand made);
  /// Each refuses a handle that is null, foreign or of the other kind. `what` names it.
  const Operand& operand(const cuelbo_value* handle, std::string_view what) const;
  cuelbo::traced::Value value(const cuelbo_value* handle, std::string_view what) const;
  cuelbo::traced::Distribution distribution(const cuelbo_value* handle,
                                            std::string_view what) const;
  std::vector<cuelbo::traced::Value> values(cuelbo_value* const* handles, std::size_t count,
                                            std::string_view what) const;

  cuelbo::traced::Builder model;
  std::exception_ptr failure;
  const char* failed_in = nullptr;

 private:
  std::uint32_t serial_ = 0;
  std::vector<Operand> operands_;
};

/// For the Fortran module, whose operators are given no builder. Null if it has been destroyed.
extern "C" CUELBO_API cuelbo_builder* cuelbo_detail_builder_of(const cuelbo_value* value);

namespace cuelbo::c_api {

/// Like `guard`, but a builder that has failed only repeats its first failure.
template <class Work>
cuelbo_status trace(const char* function, cuelbo_builder* builder, const Work& work) noexcept {
  if (builder == nullptr) return guard(function, [&] { non_null(builder, "the builder"); });
  try {
    if (!builder->failure) work();
  } catch (...) {
    // A scan's step may have failed first.
    if (!builder->failure) {
      builder->failure = std::current_exception();
      builder->failed_in = function;
    }
  }
  if (!builder->failure) return CUELBO_OK;
  return guard(builder->failed_in, [&] { std::rethrow_exception(builder->failure); });
}

/// A handle for what `make` returns, or null.
template <class Make>
cuelbo_value* trace_value(const char* function, cuelbo_builder* builder,
                          const Make& make) noexcept {
  cuelbo_value* made = nullptr;
  trace(function, builder, [&] { made = builder->keep(make()); });
  return made;
}

}  // namespace cuelbo::c_api
