#include "c_api/handles.hpp"
#include "c_api/option_reader.hpp"

using namespace cuelbo;
using namespace cuelbo::c_api;

namespace {

ModelOptions read_model_options(const cuelbo_options* options) {
  ModelOptions chosen;
  OptionReader reader(options);
  reader.read("drop-missing", chosen.drop_missing);
  reader.read("estimate-only", chosen.estimate_only);
  reader.finish();
  return chosen;
}

Likelihood parse_likelihood(std::string_view text) {
  Likelihood likelihood{};
  parse(text, likelihood);
  return likelihood;
}

}  // namespace

cuelbo_status cuelbo_model_from_call(const cuelbo_table* table, const char* call,
                                     const cuelbo_options* options, cuelbo_model** model) {
  return create(__func__, model, [&] {
    return make_model(unwrap(table), non_null(call, "the call"), read_model_options(options));
  });
}

cuelbo_status cuelbo_models_from_calls(const cuelbo_table* table, const char* const* calls,
                                       size_t count, const cuelbo_options* options,
                                       cuelbo_model** models) {
  return guard(__func__, [&] {
    std::ranges::fill(array(models, count, "models"), nullptr);
    const std::vector<Model> made =
        make_models(unwrap(table), copy_texts(calls, count, "calls"), read_model_options(options));
    // The caller gets all the handles or none.
    std::vector<std::unique_ptr<cuelbo_model>> handles(count);
    for (size_t i = 0; i < count; ++i)
      handles[i] = std::make_unique<cuelbo_model>(cuelbo_model{made[i]});
    for (size_t i = 0; i < count; ++i) models[i] = handles[i].release();
  });
}

cuelbo_status cuelbo_model_from_arrays(const char* likelihood, const double* predictors,
                                       const double* response, size_t rows, size_t columns,
                                       const cuelbo_options* options, cuelbo_model** model) {
  return create(__func__, model, [&] {
    RegressionArrays arrays{parse_likelihood(non_null(likelihood, "the likelihood")),
                            array(predictors, rows, columns, "predictors"),
                            array(response, rows, "response")};
    std::vector<double> offset;
    std::vector<double> trials;
    OptionReader reader(options);
    reader.read_list("names", arrays.names);
    reader.read("offset", offset);
    reader.read("trials", trials);
    reader.read("intercept", arrays.intercept);
    reader.read("standardize", arrays.standardize);
    reader.read("prior-scale", arrays.prior_scale);
    reader.read("priors", arrays.priors);
    reader.read("adapt-priors", arrays.adapt_priors);
    reader.finish();
    arrays.offset = offset;
    arrays.trials = trials;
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
