#include "c_api/estimate_options.hpp"
#include "c_api/handles.hpp"
#include "c_api/result.hpp"

using namespace cuelbo;
using namespace cuelbo::c_api;

cuelbo_status cuelbo_estimate(cuelbo_context* context, const cuelbo_model* model,
                              const cuelbo_approximation* q, const cuelbo_options* options,
                              cuelbo_result** result) {
  return create(__func__, result, [&] {
    const EstimateOptions chosen = read_estimate_options(options);
    return describe(chosen.bound, estimate(unwrap(context), unwrap(model), unwrap(q), chosen));
  });
}
