// Log densities that are Python functions.
#include <nanobind/stl/array.h>

#include <algorithm>

#include "base/require.hpp"
#include "runner.hpp"
#include "runtime/device_copy.hpp"

namespace cuelbo::python {
namespace {

/// The callback's own array, once the stream has written it.
template <class T>
nb::object view_on_device(const Draws& draws, const T* values,
                          const std::vector<std::size_t>& shape) {
  detail::copy_and_wait(draws, {}, nullptr);
  // It is not marked read-only, which JAX and PyTorch would refuse.
  return nb::ndarray<nb::array_api, T>(const_cast<T*>(values), shape.size(), shape.data(),
                                       nb::handle(), nullptr, nb::dtype<T>(),
                                       nb::device::cuda::value, draws.gpu)
      .cast(nb::rv_policy::reference);
}

nb::object sets_of(const Draws& draws, bool on_host) {
  if (!on_host) return view_on_device(draws, draws.sets, {draws.count});
  return nb::ndarray<nb::numpy, std::int64_t>(const_cast<std::int64_t*>(draws.sets), {draws.count})
      .cast(nb::rv_policy::copy);
}

/// `function(arrays, wants_gradient, stream)` returns the log densities and perhaps their
/// gradients. The arrays are z, and any sets.
void evaluate(const nb::callable& function, Memory memory, const Draws& draws) {
  const bool on_host = memory == Memory::host;
  const nb::object z = on_host ? to_numpy({draws.z, draws.z + draws.count * draws.dim})
                                     .attr("reshape")(draws.count, draws.dim)
                               : view_on_device(draws, draws.z, {draws.count, draws.dim});
  const nb::tuple arrays =
      draws.sets == nullptr ? nb::make_tuple(z) : nb::make_tuple(z, sets_of(draws, on_host));
  const nb::object results =
      function(arrays, draws.gradient != nullptr, reinterpret_cast<std::uintptr_t>(draws.stream));
  const auto keep = [&](int index, const char* what, double* to,
                        const std::vector<std::size_t>& shape) {
    AnyArray values;
    if (!nb::try_cast(results[index], values, /*convert=*/false))
      throw InputError(fmt::format("a callback's {} must be contiguous float64", what));
    std::vector<std::size_t> found(values.ndim());
    for (std::size_t i = 0; i < found.size(); ++i) found[i] = values.shape(i);
    if (found != shape) {
      throw InputError(fmt::format("a callback's {} must have the shape ({}), not ({})", what,
                                   fmt::join(shape, ", "), fmt::join(found, ", ")));
    }
    if (on_host) {
      std::ranges::copy(span_of(values), to);
    } else {
      detail::copy_and_wait(draws, span_of(values), to);  // Python frees the values next
    }
  };
  keep(0, "log densities", draws.log_density, {draws.count});
  if (draws.gradient != nullptr) keep(1, "gradients", draws.gradient, {draws.count, draws.dim});
}

/// `function(z)` returns the reported values, and both are flat.
void report(const nb::callable& function, std::span<const double> z, std::span<double> values) {
  const auto found = nb::cast<HostArray>(function(to_numpy({z.begin(), z.end()})));
  if (found.size() != values.size())
    throw InputError(fmt::format("a model reported {} values of {}", found.size(), values.size()));
  std::ranges::copy(span_of(found), values.begin());
}

/// The library may drop its last copy of a model while it runs without the interpreter.
std::shared_ptr<nb::callable> hold(nb::callable function) {
  return {new nb::callable(std::move(function)), [](nb::callable* own) {
            const nb::gil_scoped_acquire locked;
            if (locked) delete own;
          }};
}

Callback callback_of(nb::callable function, const nb::dict& given) {
  Callback callback = settings_of(Scope::callback, given).callback;
  callback.evaluate = [held = hold(std::move(function)),
                       memory = callback.memory](const Draws& draws) {
    run_locked([&] { evaluate(*held, memory, draws); });
  };
  return callback;
}

Model callback_model(nb::callable function, const nb::dict& given) {
  return make_callback_model(callback_of(std::move(function), given));
}

/// Each data set has a name, and a dict of the options that it sets for itself.
std::vector<Model> callback_models(nb::callable function, const nb::dict& given,
                                   const std::vector<std::string>& names, const nb::list& own) {
  std::vector<DataSet> sets;
  sets.reserve(names.size());
  for (const std::string& name : names) {
    Callback part = detail::for_option(name, [&] {
      return settings_of(Scope::callback, nb::cast<nb::dict>(own[sets.size()])).callback;
    });
    DataSet& set = sets.emplace_back(DataSet{.name = name, .start = std::move(part.start)});
    if (part.observations.rows > 0) set.observations = std::move(part.observations);
  }
  return make_callback_models(callback_of(std::move(function), given), sets);
}

/// A model from another library, which says more of itself than a bare callback does.
Model bridged_model(nb::callable function, const nb::dict& given, const nb::dict& more) {
  using Texts = std::vector<std::string>;
  Callback callback = callback_of(std::move(function), given);
  callback.report = [held = hold(nb::cast<nb::callable>(more["report"]))](auto z, auto values) {
    run_locked([&] { report(*held, z, values); });
  };
  callback.reported = nb::cast<Texts>(more["reported"]);
  callback.safe_ranges = nb::cast<decltype(callback.safe_ranges)>(more["safe_ranges"]);
  callback.priors = nb::cast<Texts>(more["priors"]);
  callback.prior_draws = vector_of(nb::cast<HostArray>(more["prior_draws"]));
  callback.unnormalised = nb::cast<Texts>(more["unnormalised"]);
  return make_callback_model(std::move(callback));
}

}  // namespace

void bind_callbacks(nb::module_& module) {
  module.def("make_callback_model", callback_model);
  module.def("make_callback_models", callback_models);
  module.def("make_bridged_model", bridged_model);
  module.def("check_gradient",
             [](Runner& runner, const Model& model, const HostArray& z, double tolerance) {
               return to_python(json::describe(runner.run([&](Context& context) {
                 return check_gradient(context, model, span_of(z), tolerance);
               })));
             });
}

}  // namespace cuelbo::python
