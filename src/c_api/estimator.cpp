#include "cuelbo/estimator.hpp"
#include "c_api/handles.hpp"
#include "c_api/options.hpp"

using namespace cuelbo;
using namespace cuelbo::c_api;

static_assert(sizeof(cuelbo_device_estimate) == sizeof(DeviceEstimate) &&
              offsetof(cuelbo_device_estimate, standard_error) ==
                  offsetof(DeviceEstimate, standard_error) &&
              offsetof(cuelbo_device_estimate, reliable) == offsetof(DeviceEstimate, reliable));

struct cuelbo_estimator {
  std::shared_ptr<Context> context;  ///< First, so that it outlives the estimator.
  Estimator estimator;
  size_t gradient_length;
};

cuelbo_status cuelbo_estimator_create(cuelbo_context* context, const cuelbo_model* model,
                                      const cuelbo_approximation* like,
                                      const cuelbo_options* options, cuelbo_estimator** estimator) {
  return create(__func__, estimator, [&] {
    const EstimateOptions chosen = settings_of(Scope::estimate, options).estimate;
    Estimator made(unwrap(context), unwrap(model), unwrap(like), chosen);
    return cuelbo_estimator{context->context, std::move(made),
                            chosen.gradient == Gradient::none ? 0 : like->q.parameters().size()};
  });
}

void cuelbo_estimator_destroy(cuelbo_estimator* estimator) { delete estimator; }

cuelbo_status cuelbo_estimator_enqueue(cuelbo_estimator* estimator, const cuelbo_approximation* q,
                                       cuelbo_device_estimate* estimate, double* gradient,
                                       size_t capacity) {
  return guard(__func__, [&] {
    require_capacity(capacity, non_null(estimator, "the estimator")->gradient_length, "gradient");
    estimator->estimator.enqueue(unwrap(q), reinterpret_cast<DeviceEstimate*>(estimate), gradient);
  });
}
