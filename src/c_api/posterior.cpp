#include "cuelbo/posterior.hpp"

#include "c_api/handles.hpp"
#include "c_api/options.hpp"
#include "c_api/result.hpp"

using namespace cuelbo;
using namespace cuelbo::c_api;

cuelbo_status cuelbo_fit_draws(const cuelbo_result* fit, const cuelbo_options* options,
                               cuelbo_result** draws) {
  return create(__func__, draws, [&] {
    return cuelbo_result(
        describe(posterior_draws(fit_of(fit), settings_of(Scope::draws, options).draws)));
  });
}

cuelbo_status cuelbo_predict(cuelbo_context* context, const cuelbo_result* fit,
                             const cuelbo_table* table, const cuelbo_options* options,
                             cuelbo_result** predictions) {
  return create(__func__, predictions, [&] {
    const PredictOptions chosen = settings_of(Scope::predict | Scope::rows, options).predict;
    return cuelbo_result(describe(predict(unwrap(context), fit_of(fit), unwrap(table), chosen)));
  });
}
