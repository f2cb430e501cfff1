// Log densities that are Python functions.
#include <nanobind/stl/array.h>

#include <algorithm>

#include "runner.hpp"
#include "runtime/device_copy.hpp"

namespace cuelbo::python {
namespace {

/// z itself, once the stream has written it.
nb::object view_on_device(const Draws& draws) {
  detail::copy_and_wait(draws, {}, nullptr);
  // It is not marked read-only, which JAX and PyTorch would refuse.
  return nb::ndarray<nb::array_api, double>(const_cast<double*>(draws.z), {draws.count, draws.dim},
                                            nb::handle(), {}, nb::dtype<double>(),
                                            nb::device::cuda::value, draws.gpu)
      .cast(nb::rv_policy::reference);
}

/// `function(z, wants_gradient, stream)` returns the log densities and perhaps their gradients.
void evaluate(const nb::callable& function, Memory memory, const Draws& draws) {
  const nb::gil_scoped_acquire locked;
  if (!locked) throw Cancelled("Python is shutting down");
  const bool on_host = memory == Memory::host;
  const nb::object z = on_host ? to_numpy({draws.z, draws.z + draws.count * draws.dim})
                                     .attr("reshape")(draws.count, draws.dim)
                               : view_on_device(draws);
  const nb::object results =
      function(z, draws.gradient != nullptr, reinterpret_cast<std::uintptr_t>(draws.stream));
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
  const nb::gil_scoped_acquire locked;
  if (!locked) throw Cancelled("Python is shutting down");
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
  callback.evaluate = [held = hold(std::move(function)), memory = callback.memory](
                          const Draws& draws) { evaluate(*held, memory, draws); };
  return callback;
}

Model callback_model(nb::callable function, const nb::dict& given) {
  return make_callback_model(callback_of(std::move(function), given));
}

/// A model from another library, which says more of itself than a bare callback does.
Model bridged_model(nb::callable function, const nb::dict& given, const nb::dict& more) {
  using Texts = std::vector<std::string>;
  Callback callback = callback_of(std::move(function), given);
  callback.report = [held = hold(nb::cast<nb::callable>(more["report"]))](auto z, auto values) {
    report(*held, z, values);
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
  module.def("make_bridged_model", bridged_model);
  module.def("check_gradient",
             [](Runner& runner, const Model& model, const HostArray& z, double tolerance) {
               return to_python(json::describe(runner.run([&](Context& context) {
                 return check_gradient(context, model, span_of(z), tolerance);
               })));
             });
}

}  // namespace cuelbo::python
