#include "cuelbo/variance.hpp"
#include "c_api/handles.hpp"
#include "c_api/option_reader.hpp"
#include "c_api/result.hpp"

using namespace cuelbo;
using namespace cuelbo::c_api;

namespace {

VarianceOptions read_variance_options(const cuelbo_options* options) {
  VarianceOptions chosen;
  OptionReader reader(options);
  reader.read_list("gradient", chosen.gradients);
  reader.read_list("k", chosen.ks);
  reader.read_list("sampling", chosen.samplings);
  reader.read("samples", chosen.samples);
  reader.read("repeats", chosen.repeats);
  reader.read("seed", chosen.seed);
  reader.finish();
  return chosen;
}

}  // namespace

cuelbo_status cuelbo_variance(cuelbo_context* context, const cuelbo_model* model,
                              const cuelbo_approximation* q, const cuelbo_options* options,
                              cuelbo_result** result) {
  return create(__func__, result, [&] {
    return describe(
        variance(unwrap(context), unwrap(model), unwrap(q), read_variance_options(options)));
  });
}
