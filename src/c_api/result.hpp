// A result is a JSON tree with the command line's keys, so a new figure needs no new function.
#pragma once

#include <mutex>

#include <string>
#include <variant>
#include <vector>

#include "c_api/arguments.hpp"
#include "cuelbo/cuelbo.h"
#include "schema/result_json.hpp"

namespace cuelbo::c_api {

using json::describe;
using json::Json;

}  // namespace cuelbo::c_api

struct cuelbo_result {
  /// What the tree describes, where more than its figures can be asked for: a fit or a comparison.
  using Source = std::variant<std::monostate, cuelbo::Fit, std::vector<cuelbo::Fit>>;

  explicit cuelbo_result(cuelbo::c_api::Json figures, Source described = {})
      : tree(std::move(figures)), source(std::move(described)) {}

  cuelbo::c_api::Json tree;
  Source source;
  /// The tree's text is made on demand, by whichever thread asks first.
  mutable std::mutex json_mutex;
  mutable std::string json;
};

namespace cuelbo::c_api {

template <class Source>
const Source& source_of(const cuelbo_result* result, std::string_view what) {
  const auto* source = std::get_if<Source>(&non_null(result, "the result")->source);
  if (source == nullptr) throw InputError(fmt::format("this result is not {}", what));
  return *source;
}

inline const Fit& fit_of(const cuelbo_result* result) { return source_of<Fit>(result, "a fit"); }

}  // namespace cuelbo::c_api
