#include "c_api/handles.hpp"
#include "c_api/options.hpp"
#include "c_api/result.hpp"
#include "cuelbo/compare.hpp"

using namespace cuelbo;
using namespace cuelbo::c_api;

namespace {

cuelbo_result result_of(const Fit& fit) { return cuelbo_result(describe(fit), fit); }

}  // namespace

cuelbo_status cuelbo_fit(cuelbo_context* context, const cuelbo_model* model,
                         const cuelbo_options* options, cuelbo_result** fit) {
  return create(__func__, fit, [&] {
    const FitOptions chosen = settings_of(Scope::fit, options).fit;
    return result_of(cuelbo::fit(unwrap(context), unwrap(model), chosen));
  });
}

cuelbo_status cuelbo_fit_posterior(const cuelbo_result* fit, const char* name, double* mean,
                                   double* sd) {
  return guard(__func__, [&] {
    const std::string_view wanted = non_null(name, "the name");
    std::vector<std::string_view> names;
    for (const Marginal& marginal : fit_of(fit).posterior) {
      names.push_back(marginal.name);
      if (marginal.name != wanted) continue;
      *non_null(mean, "mean") = marginal.mean;
      *non_null(sd, "sd") = marginal.sd;
      return;
    }
    throw InputError(
        fmt::format("the posterior has no '{}'; it has {}", wanted, fmt::join(names, ", ")));
  });
}

cuelbo_status cuelbo_fit_approximation(const cuelbo_result* fit, cuelbo_approximation** q) {
  return create(__func__, q, [&] { return fit_of(fit).q; });
}

cuelbo_status cuelbo_fit_save(const cuelbo_result* fit, const char* path) {
  return guard(__func__, [&] { save_fit(fit_of(fit), non_null(path, "the path")); });
}

cuelbo_status cuelbo_fit_load(const char* path, cuelbo_result** fit) {
  return create(__func__, fit, [&] { return result_of(load_fit(non_null(path, "the path"))); });
}

cuelbo_status cuelbo_compare(cuelbo_context* context, cuelbo_model* const* models, size_t count,
                             const cuelbo_options* options, cuelbo_result** comparison) {
  return create(__func__, comparison, [&] {
    Comparison ranked =
        compare(unwrap(context), unwrap(models, count), settings_of(Scope::compare, options).fit);
    Json json = describe(ranked);
    std::vector<Fit> fits;
    fits.reserve(count);
    for (ComparedModel& model : ranked.models) fits.push_back(std::move(model.fit));
    return cuelbo_result(std::move(json), std::move(fits));
  });
}

cuelbo_status cuelbo_comparison_fit(const cuelbo_result* comparison, size_t index,
                                    cuelbo_result** fit) {
  return create(__func__, fit, [&] {
    const auto& fits = source_of<std::vector<Fit>>(comparison, "a comparison");
    require_index(index, fits.size(), "models");
    return cuelbo_result(comparison->tree["models"][index], fits[index]);
  });
}
