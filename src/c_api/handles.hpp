// The C++ objects behind the handles that simply wrap one.
#pragma once

#include <memory>

#include "c_api/arguments.hpp"
#include "cuelbo/approximation.hpp"
#include "cuelbo/context.hpp"
#include "cuelbo/model.hpp"

struct cuelbo_context {
  std::shared_ptr<cuelbo::Context> context;  ///< Shared with its estimators.
};

struct cuelbo_table {
  cuelbo::Table table;
};

struct cuelbo_model {
  cuelbo::Model model;
};

struct cuelbo_approximation {
  cuelbo::Approximation q;
};

namespace cuelbo::c_api {

inline Context& unwrap(const cuelbo_context* handle) {
  return *non_null(handle, "the context")->context;
}
inline const Table& unwrap(const cuelbo_table* handle) {
  return non_null(handle, "the table")->table;
}
inline const Model& unwrap(const cuelbo_model* handle) {
  return non_null(handle, "the model")->model;
}
inline std::vector<Model> unwrap(cuelbo_model* const* handles, std::size_t count) {
  std::vector<Model> models;
  for (const cuelbo_model* own : array(handles, count, "models"))
    models.push_back(non_null(own, fmt::format("models[{}]", models.size()))->model);
  return models;
}
inline const Approximation& unwrap(const cuelbo_approximation* handle) {
  return non_null(handle, "the approximation")->q;
}

/// Stores a handle for each of the `count` models that `make` returns, or else nulls.
template <class Make>
cuelbo_status create_models(const char* function, cuelbo_model** models, std::size_t count,
                            const Make& make) {
  return guard(function, [&] {
    std::ranges::fill(array(models, count, "models"), nullptr);
    const std::vector<Model> made = make();
    std::vector<std::unique_ptr<cuelbo_model>> handles(count);
    for (std::size_t i = 0; i < count; ++i)
      handles[i] = std::make_unique<cuelbo_model>(cuelbo_model{made[i]});
    for (std::size_t i = 0; i < count; ++i) models[i] = handles[i].release();
  });
}

}  // namespace cuelbo::c_api
