#include "cuelbo/callback.hpp"
#include "base/require.hpp"
#include "c_api/handles.hpp"
#include "c_api/options.hpp"
#include "c_api/result.hpp"

using namespace cuelbo;
using namespace cuelbo::c_api;

namespace {

/// Checked before names are made up for the unknowns, which could otherwise exhaust memory.
constexpr size_t kMostUnknowns = size_t{1} << 20;

std::vector<std::string> names_for(size_t dim, std::vector<std::string> names) {
  detail::require_between<size_t>("dim", dim, 1, kMostUnknowns);
  if (names.empty()) {
    for (size_t i = 1; i <= dim; ++i) names.push_back(fmt::format("z{}", i));
  }
  if (names.size() != dim)
    throw InputError(fmt::format("there are {} names for {} unknowns", names.size(), dim));
  return names;
}

}  // namespace

cuelbo_status cuelbo_model_from_callback(cuelbo_density_function evaluate, void* user, size_t dim,
                                         const cuelbo_options* options, cuelbo_model** model) {
  return create(__func__, model, [&] {
    non_null(evaluate, "the callback");
    Callback callback = settings_of(Scope::callback, options).callback;
    callback.names = names_for(dim, std::move(callback.names));
    callback.evaluate = [=](const Draws& d) {
      const cuelbo_draws draws{d.count, d.dim, d.z, d.log_density, d.gradient, d.stream};
      const int code = evaluate(&draws, user);
      if (code != 0) throw StoppedByCaller(CUELBO_CALLBACK_FAILED, code);
    };
    return make_callback_model(std::move(callback));
  });
}

cuelbo_status cuelbo_check_gradient(cuelbo_context* context, const cuelbo_model* model,
                                    const double* z, size_t dim, const cuelbo_options* options,
                                    cuelbo_result** result) {
  return create(__func__, result, [&] {
    const double tolerance = settings_of(Scope::check_gradient, options).front_end.tolerance;
    return describe(check_gradient(unwrap(context), unwrap(model), array(z, dim, "z"), tolerance));
  });
}
