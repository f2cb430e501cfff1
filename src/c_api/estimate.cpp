#include "c_api/handles.hpp"
#include "c_api/options.hpp"
#include "c_api/result.hpp"

using namespace cuelbo;
using namespace cuelbo::c_api;

cuelbo_status cuelbo_estimate(cuelbo_context* context, const cuelbo_model* model,
                              const cuelbo_approximation* q, const cuelbo_options* options,
                              cuelbo_result** result) {
  return create(__func__, result, [&] {
    const EstimateOptions chosen = settings_of(Scope::estimate, options).estimate;
    return describe(chosen.bound, estimate(unwrap(context), unwrap(model), unwrap(q), chosen));
  });
}

cuelbo_status cuelbo_variance(cuelbo_context* context, const cuelbo_model* model,
                              const cuelbo_approximation* q, const cuelbo_options* options,
                              cuelbo_result** result) {
  return create(__func__, result, [&] {
    const VarianceOptions chosen = settings_of(Scope::variance, options).variance;
    return describe(variance(unwrap(context), unwrap(model), unwrap(q), chosen));
  });
}

cuelbo_status cuelbo_weights(cuelbo_context* context, const double* log_weights, size_t count,
                             const cuelbo_options* options, cuelbo_result** result) {
  return create(__func__, result, [&] {
    const schema::Settings settings = settings_of(Scope::weights, options);
    const auto values = array(log_weights, count, "log_weights");
    if (!settings.front_end.bound_only)
      return describe(weights(unwrap(context), values, settings.weights));
    return json::describe_weights_bound(weights_bound(unwrap(context), values, settings.weights));
  });
}
