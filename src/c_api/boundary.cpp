#include "c_api/boundary.hpp"

#include <fmt/format.h>

#include <new>
#include <string>

#include "c_api/arguments.hpp"
#include "cuelbo/error.hpp"

namespace cuelbo::c_api {
namespace {

struct Failure {
  std::string text;
  const char* message = "";  ///< `text`, unless there was no memory for it.
  int callback_code = 0;
  std::uint64_t count = 0;
};

thread_local Failure latest;

template <class Cause>
cuelbo_status record(cuelbo_status status, const char* function, const Cause& cause) {
  latest.text = fmt::format("{}: {}", function, cause);
  latest.message = latest.text.c_str();
  return status;
}

cuelbo_status classify(const char* function) {
  try {
    throw;
  } catch (const StoppedByCaller& stop) {
    latest.callback_code = stop.code;
    const char* who = stop.status == CUELBO_CANCELLED ? "progress function" : "model's callback";
    return record(stop.status, function, fmt::format("the {} returned {}", who, stop.code));
  } catch (const InputError& error) {
    return record(CUELBO_INPUT_ERROR, function, error.what());
  } catch (const std::bad_alloc&) {
    return record(CUELBO_OUT_OF_MEMORY, function, "out of memory");
  } catch (const std::exception& error) {
    return record(CUELBO_ERROR, function, error.what());
  } catch (...) {
    return record(CUELBO_ERROR, function, "a callback threw an exception of an unknown type");
  }
}

}  // namespace

cuelbo_status record_failure(const char* function) noexcept {
  latest.callback_code = 0;
  ++latest.count;
  try {
    return classify(function);
  } catch (...) {
    latest.message = "out of memory";
    return CUELBO_OUT_OF_MEMORY;
  }
}

std::uint64_t failure_count() noexcept { return latest.count; }

}  // namespace cuelbo::c_api

const char* cuelbo_last_error() { return cuelbo::c_api::latest.message; }

int cuelbo_last_callback_code() { return cuelbo::c_api::latest.callback_code; }

cuelbo_status cuelbo_detail_refuse(const char* message) {
  using namespace cuelbo::c_api;
  return guard("cuelbo", [&] { throw cuelbo::InputError(non_null(message, "the message")); });
}
