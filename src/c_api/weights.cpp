#include "cuelbo/weights.hpp"
#include "c_api/handles.hpp"
#include "c_api/option_reader.hpp"
#include "c_api/result.hpp"

using namespace cuelbo;
using namespace cuelbo::c_api;

cuelbo_status cuelbo_reduce_log_weights(cuelbo_context* context, const double* log_weights,
                                        size_t count, const cuelbo_options* options,
                                        cuelbo_result** result) {
  return create(__func__, result, [&] {
    WeightsOptions chosen;
    OptionReader reader(options);
    reader.read("k", chosen.k);
    chosen.memory = read_memory(reader);
    reader.finish();
    return describe(
        reduce_log_weights(unwrap(context), array(log_weights, count, "log_weights"), chosen));
  });
}
