#include "cuelbo/callback.hpp"
#include "c_api/handles.hpp"
#include "c_api/option_reader.hpp"
#include "c_api/result.hpp"

using namespace cuelbo;
using namespace cuelbo::c_api;

namespace {

/// Checked before names are made up for the unknowns, which could otherwise exhaust memory.
constexpr size_t kMostUnknowns = size_t{1} << 20;

std::vector<std::string> read_names(OptionReader& reader, size_t dim) {
  if (dim < 1 || dim > kMostUnknowns)
    throw InputError(fmt::format("dim must be from 1 to {}, not {}", kMostUnknowns, dim));
  std::vector<std::string> names;
  reader.read_list("names", names);
  if (names.empty()) {
    for (size_t i = 1; i <= dim; ++i) names.push_back(fmt::format("z{}", i));
  }
  if (names.size() != dim)
    throw InputError(fmt::format("there are {} names for {} unknowns", names.size(), dim));
  return names;
}

Observations read_observations(OptionReader& reader) {
  const auto values = reader.find<std::vector<double>>("observations");
  const auto response = reader.find<std::string>("response");
  const auto discrete = reader.find<bool>("discrete");
  if (values) return observations_of(response.value_or("y"), *values, discrete.value_or(false));
  if (response || discrete) throw InputError("'response' and 'discrete' need 'observations'");
  return {};
}

}  // namespace

cuelbo_status cuelbo_model_from_callback(cuelbo_density_function evaluate, void* user, size_t dim,
                                         const cuelbo_options* options, cuelbo_model** model) {
  return create(__func__, model, [&] {
    non_null(evaluate, "the callback");
    Callback callback;
    callback.evaluate = [=](const Draws& d) {
      const cuelbo_draws draws{d.count, d.dim, d.z, d.log_density, d.gradient, d.stream};
      const int code = evaluate(&draws, user);
      if (code != 0) throw StoppedByCaller(CUELBO_CALLBACK_FAILED, code);
    };
    OptionReader reader(options);
    callback.names = read_names(reader, dim);
    callback.memory = read_memory(reader);
    callback.observations = read_observations(reader);
    reader.read("has-gradient", callback.has_gradient);
    reader.read("name", callback.name);
    reader.read("start", callback.start);
    reader.finish();
    return make_callback_model(std::move(callback));
  });
}

cuelbo_status cuelbo_check_gradient(cuelbo_context* context, const cuelbo_model* model,
                                    const double* z, size_t dim, const cuelbo_options* options,
                                    cuelbo_result** result) {
  return create(__func__, result, [&] {
    OptionReader reader(options);
    const auto tolerance = reader.find<double>("tolerance");
    reader.finish();
    const auto point = array(z, dim, "z");
    const GradientCheck check =
        tolerance ? check_gradient(unwrap(context), unwrap(model), point, *tolerance)
                  : check_gradient(unwrap(context), unwrap(model), point);
    return describe(check);
  });
}
