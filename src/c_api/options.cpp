#include "c_api/options.hpp"

#include "c_api/handles.hpp"

using namespace cuelbo;
using namespace cuelbo::c_api;

namespace {

template <class Make>
cuelbo_status set(const char* function, cuelbo_options* options, const char* name,
                  const Make& make) {
  return guard(function, [&] {
    std::string key = non_null(name, "the name");
    std::ranges::replace(key, '-', '_');
    non_null(options, "the options handle")
        ->values.insert_or_assign(key, schema::OptionValue(make()));
  });
}

}  // namespace

cuelbo_status cuelbo_options_create(cuelbo_options** options) {
  return create(__func__, options, [] { return cuelbo_options{}; });
}

void cuelbo_options_destroy(cuelbo_options* options) { delete options; }

cuelbo_status cuelbo_options_set_text(cuelbo_options* options, const char* name, const char* text) {
  return set(__func__, options, name, [&] { return std::string(non_null(text, "the text")); });
}

cuelbo_status cuelbo_options_set_integer(cuelbo_options* options, const char* name, int64_t value) {
  return set(__func__, options, name, [&] { return schema::Numeral{fmt::to_string(value)}; });
}

cuelbo_status cuelbo_options_set_number(cuelbo_options* options, const char* name, double value) {
  return set(__func__, options, name, [&] { return schema::Numeral{fmt::to_string(value)}; });
}

cuelbo_status cuelbo_options_set_numbers(cuelbo_options* options, const char* name,
                                         const double* values, size_t count) {
  return set(__func__, options, name, [&] { return copy_numbers(values, count, "values"); });
}

cuelbo_status cuelbo_options_set_texts(cuelbo_options* options, const char* name,
                                       const char* const* texts, size_t count) {
  return set(__func__, options, name, [&] { return copy_texts(texts, count, "texts"); });
}

cuelbo_status cuelbo_options_set_approximation(cuelbo_options* options, const char* name,
                                               const cuelbo_approximation* q) {
  return set(__func__, options, name, [&] { return unwrap(q); });
}

cuelbo_status cuelbo_options_set_table(cuelbo_options* options, const char* name,
                                       const cuelbo_table* table) {
  return set(__func__, options, name, [&] { return unwrap(table); });
}

cuelbo_status cuelbo_options_set_stream(cuelbo_options* options, void* stream) {
  return set(__func__, options, "stream", [&] { return stream; });
}

cuelbo_status cuelbo_options_set_allocator(cuelbo_options* options,
                                           cuelbo_allocate_function allocate,
                                           cuelbo_release_function release, void* user) {
  return set(__func__, options, "allocator", [&] {
    non_null(allocate, "the allocate function");
    non_null(release, "the release function");
    return Allocator{[=](size_t bytes) { return allocate(bytes, user); },
                     [=](void* memory, size_t bytes) { release(memory, bytes, user); }};
  });
}

cuelbo_status cuelbo_options_set_progress(cuelbo_options* options,
                                          cuelbo_progress_function progress, void* user) {
  return set(__func__, options, "progress", [&] {
    non_null(progress, "the progress function");
    return decltype(ContextOptions::progress)([=](const Progress& now) {
      const int code = progress(std::string(now.task).c_str(), now.done, now.total, user);
      // Returning false would stop the call too, but would lose the code.
      if (code != 0) throw StoppedByCaller(CUELBO_CANCELLED, code);
      return true;
    });
  });
}
