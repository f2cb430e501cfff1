// Owners and shorthands for the C interface's handles. A failure here throws, which fails the test.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "cuelbo/cuelbo.h"
#include "support/data.hpp"

namespace cuelbo::test::c {

struct Destroy {
  void operator()(cuelbo_options* handle) const { cuelbo_options_destroy(handle); }
  void operator()(cuelbo_context* handle) const { cuelbo_context_destroy(handle); }
  void operator()(cuelbo_table* handle) const { cuelbo_table_destroy(handle); }
  void operator()(cuelbo_model* handle) const { cuelbo_model_destroy(handle); }
  void operator()(cuelbo_builder* handle) const { cuelbo_builder_destroy(handle); }
  void operator()(cuelbo_approximation* handle) const { cuelbo_approximation_destroy(handle); }
  void operator()(cuelbo_estimator* handle) const { cuelbo_estimator_destroy(handle); }
  void operator()(cuelbo_result* handle) const { cuelbo_result_destroy(handle); }
};

template <class Handle>
class Owned {
 public:
  explicit Owned(Handle* handle) : handle_(handle) {}
  operator Handle*() const { return handle_.get(); }
  void destroy() { handle_.reset(); }

 private:
  std::unique_ptr<Handle, Destroy> handle_;
};

inline void succeed(cuelbo_status status) {
  if (status != CUELBO_OK) throw std::runtime_error(cuelbo_last_error());
}

template <class Handle, class Function, class... Arguments>
Owned<Handle> make(Function function, const Arguments&... arguments) {
  Handle* handle = nullptr;
  succeed(function(arguments..., &handle));
  return Owned<Handle>(handle);
}

template <class Function, class... Arguments>
Owned<cuelbo_result> run(Function function, const Arguments&... arguments) {
  return make<cuelbo_result>(function, arguments...);
}

/// The status of a call that makes a handle.
template <class Handle = cuelbo_result, class Function, class... Arguments>
cuelbo_status attempt(Function function, const Arguments&... arguments) {
  Handle* handle = nullptr;
  const cuelbo_status status = function(arguments..., &handle);
  const Owned<Handle> owner(handle);
  return status;
}

using Settings = std::vector<std::pair<const char*, const char*>>;

inline Owned<cuelbo_options> options(const Settings& settings = {}) {
  auto made = make<cuelbo_options>(cuelbo_options_create);
  for (const auto& [name, text] : settings) succeed(cuelbo_options_set_text(made, name, text));
  return made;
}

inline Owned<cuelbo_context> cpu() {
  return make<cuelbo_context>(cuelbo_context_create, options({{"device", "cpu"}}));
}

inline Owned<cuelbo_table> pima_table() {
  return make<cuelbo_table>(cuelbo_table_read, data_file("pima.csv").c_str());
}

inline Owned<cuelbo_model> pima(const char* call = kPimaSmall) {
  return make<cuelbo_model>(cuelbo_model_from_call, pima_table(), call, nullptr);
}

inline Owned<cuelbo_approximation> copy_of(const Approximation& mean_field) {
  const std::vector<double> ones(mean_field.dim(), 1);
  const auto q = make<cuelbo_approximation>(cuelbo_approximation_mean_field, ones.data(),
                                            ones.data(), ones.size());
  return make<cuelbo_approximation>(cuelbo_approximation_with_parameters, q,
                                    mean_field.parameters().data(), mean_field.parameters().size());
}

inline double number(const cuelbo_result* result, const char* key) {
  double value = 0;
  succeed(cuelbo_result_number(result, key, &value));
  return value;
}

inline std::vector<double> numbers(const cuelbo_result* result, const char* key) {
  size_t count = 0;
  succeed(cuelbo_result_count(result, key, &count));
  std::vector<double> values(count);
  succeed(cuelbo_result_numbers(result, key, values.data(), count));
  return values;
}

inline std::string text(const cuelbo_result* result, const char* key, size_t index = 0) {
  const char* value = nullptr;
  succeed(cuelbo_result_text(result, key, index, &value));
  return value;
}

inline std::string json(const cuelbo_result* result) {
  const char* value = nullptr;
  succeed(cuelbo_result_json(result, &value));
  return value;
}

inline std::vector<double> parameters(const cuelbo_approximation* q) {
  size_t count = 0;
  succeed(cuelbo_approximation_sizes(q, nullptr, &count));
  std::vector<double> values(count);
  succeed(cuelbo_approximation_parameters(q, values.data(), count));
  return values;
}

/// Matches the status of an input error whose message contains `words`.
inline auto refused(const std::string& words) {
  return testing::AllOf(
      CUELBO_INPUT_ERROR,
      testing::ResultOf([](cuelbo_status) { return std::string(cuelbo_last_error()); },
                        testing::HasSubstr(words)));
}

}  // namespace cuelbo::test::c
