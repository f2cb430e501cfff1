#include "cuelbo/weights.hpp"
#include "c_api/handles.hpp"
#include "c_api/option_reader.hpp"
#include "c_api/result.hpp"

using namespace cuelbo;
using namespace cuelbo::c_api;

cuelbo_status cuelbo_weights(cuelbo_context* context, const double* log_weights, size_t count,
                             const cuelbo_options* options, cuelbo_result** result) {
  return create(__func__, result, [&] {
    WeightsOptions chosen;
    OptionReader reader(options);
    reader.read("k", chosen.k);
    chosen.memory = read_memory(reader);
    const bool bound_only = reader.find<bool>("bound-only").value_or(false);
    reader.finish();
    if (bound_only) {
      const Estimate bound =
          weights_bound(unwrap(context), array(log_weights, count, "log_weights"), chosen);
      return json::placed(bound.placement, {{"iw_bound", describe(bound)}});
    }
    return describe(weights(unwrap(context), array(log_weights, count, "log_weights"), chosen));
  });
}
