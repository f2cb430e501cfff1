#include "c_api/estimate_options.hpp"
#include "c_api/handles.hpp"
#include "c_api/result.hpp"
#include "cuelbo/names.hpp"

using namespace cuelbo;
using namespace cuelbo::c_api;

namespace {

Json describe(const Bound& bound, const Estimate& e) {
  Json json{{"bound", figure_with_error(e)},
            {"parts", Json::object()},
            {"curve", Json::array()},
            {"gradient", e.gradient}};
  json["bound"].update({{"name", name(bound.kind)},
                        {"k", bound.kind == Bound::Kind::cubo ? e.samples : bound.k},
                        {"parameter", bound.parameter},
                        {"meaning", name(e.meaning)},
                        {"pareto_k", figure(e.pareto_k)}});
  for (const Part& p : e.parts) {
    json["parts"][p.name] = {{"value", p.value}, {"se", p.standard_error}};
  }
  for (const CurvePoint& p : e.curve) {
    json["curve"].push_back({{"k", p.k}, {"value", p.value}, {"se", p.standard_error}});
  }
  return json;
}

}  // namespace

cuelbo_status cuelbo_estimate(cuelbo_context* context, const cuelbo_model* model,
                              const cuelbo_approximation* q, const cuelbo_options* options,
                              cuelbo_result** result) {
  return create(__func__, result, [&] {
    const EstimateOptions chosen = read_estimate_options(options);
    return describe(chosen.bound, estimate(unwrap(context), unwrap(model), unwrap(q), chosen));
  });
}
