#include "c_api/handles.hpp"
#include "c_api/options.hpp"
#include "cuelbo/names.hpp"

using namespace cuelbo;
using namespace cuelbo::c_api;

cuelbo_status cuelbo_model_from_call(const cuelbo_table* table, const char* call,
                                     const cuelbo_options* options, cuelbo_model** model) {
  return create(__func__, model, [&] {
    return make_model(unwrap(table), non_null(call, "the call"),
                      settings_of(Scope::rows | Scope::call, options).model);
  });
}

cuelbo_status cuelbo_models_from_calls(const cuelbo_table* table, const char* const* calls,
                                       size_t count, const cuelbo_options* options,
                                       cuelbo_model** models) {
  return create_models(__func__, models, count, [&] {
    return make_models(unwrap(table), copy_texts(calls, count, "calls"),
                       settings_of(Scope::rows | Scope::call, options).model);
  });
}

cuelbo_status cuelbo_model_from_arrays(const char* likelihood, const double* predictors,
                                       const double* response, size_t rows, size_t columns,
                                       const cuelbo_options* options, cuelbo_model** model) {
  return create(__func__, model, [&] {
    schema::Settings settings = settings_of(Scope::arrays, options);
    RegressionArrays& arrays = settings.arrays;
    parse(non_null(likelihood, "the likelihood"), arrays.likelihood);
    arrays.predictors = array(predictors, rows, columns, "predictors");
    arrays.response = array(response, rows, "response");
    arrays.offset = settings.front_end.offset;
    arrays.trials = settings.front_end.trials;
    return make_regression(arrays);
  });
}

void cuelbo_model_destroy(cuelbo_model* model) { delete model; }

cuelbo_status cuelbo_model_sizes(const cuelbo_model* model, size_t* dim, size_t* reported) {
  return guard(__func__, [&] {
    const Model& measured = unwrap(model);
    if (dim != nullptr) *dim = measured.dim();
    if (reported != nullptr) *reported = measured.reported().size();
  });
}

cuelbo_status cuelbo_model_constrain(const cuelbo_model* model, const double* draws, size_t count,
                                     double* values, size_t capacity) {
  return guard(__func__, [&] {
    const auto points = array(draws, count, unwrap(model).dim(), "draws");
    copy_out(unwrap(model).constrain(points), values, capacity, "values");
  });
}
