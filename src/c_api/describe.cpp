// What contexts, tables, models and approximations say about themselves.
#include "c_api/handles.hpp"
#include "c_api/result.hpp"
#include "cuelbo/names.hpp"
#include "cuelbo/traced.hpp"

using namespace cuelbo;
using namespace cuelbo::c_api;

cuelbo_status cuelbo_context_describe(const cuelbo_context* context, cuelbo_result** result) {
  return create(__func__, result, [&] {
    return Json{{"device", name(unwrap(context).device())},
                {"precision", name(unwrap(context).precision())}};
  });
}

cuelbo_status cuelbo_table_levels(const cuelbo_table* table, const char* name,
                                  cuelbo_result** result) {
  return create(__func__, result, [&] {
    return Json{{"levels", traced::levels(unwrap(table), non_null(name, "the name"))}};
  });
}

cuelbo_status cuelbo_model_describe(const cuelbo_model* model, cuelbo_result** result) {
  return create(__func__, result, [&] {
    Json json = describe(unwrap(model).info());
    json["reported"] = unwrap(model).reported();
    return json;
  });
}

cuelbo_status cuelbo_approximation_describe(const cuelbo_approximation* q, cuelbo_result** result) {
  return create(__func__, result, [&] {
    const Approximation& described = unwrap(q);
    Json json{
        {"family", name(described.family())}, {"dim", described.dim()}, {"size", described.size()}};
    if (described.family() != Family::flow && described.dim() > 0)
      json.update({{"mean", described.mean()}, {"sd", described.sd()}});
    return json;
  });
}
