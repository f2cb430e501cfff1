#include "convert.hpp"
#include "schema/traced_functions.hpp"

namespace cuelbo::python {
namespace {

using traced::Builder;
using traced::Distribution;
using traced::Value;

void bind_operations(nb::module_& module) {
  namespace t = traced;
  using V = const Value&;
  for (const schema::TracedFunction& row : schema::traced_functions())
    std::visit([&](auto* function) { module.def(row.name, function); }, row.pointer);
  module.def("scan",
             [](const std::vector<Value>& start, std::size_t steps, const nb::callable& step) {
               return t::scan(start, steps, [&](const std::vector<Value>& state) {
                 return nb::cast<std::vector<Value>>(step(nb::cast(state, nb::rv_policy::copy)));
               });
             });
  module.def(
      "likelihood",
      [](const std::string& name, V predictor, const std::vector<Value>& extras,
         const std::optional<Value>& trials) {
        Likelihood which{};
        parse(name, which);
        return t::likelihood(which, predictor, extras, trials);
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("column", t::column);
  module.def("levels", t::levels);
  module.def("data", [](const std::string& name, const HostArray& values) {
    return t::data(name, span_of(values));
  });
}

}  // namespace

void bind_traced(nb::module_& module) {
  nb::module_ own = module.def_submodule("traced");
  nb::class_<Value>(own, "Value")
      .def(nb::init<double>())
      .def_prop_ro("size", &Value::size)
      .def("element", [](const Value& x, std::size_t index) { return x[index]; })
      .def("elements", [](const Value& x, const Value& indices) { return x[indices]; });
  nb::class_<Distribution>(own, "Distribution").def("log_density", &Distribution::log_density);
  nb::class_<Builder>(own, "Builder")
      .def(nb::init<std::string>())
      .def("real", &Builder::real)
      .def("positive", &Builder::positive)
      .def("interval", &Builder::interval)
      .def("simplex", &Builder::simplex)
      .def("ordered", &Builder::ordered)
      .def("correlation_root", &Builder::correlation_root)
      .def("tuned", &Builder::tuned)
      .def("tuned_positive", &Builder::tuned_positive)
      .def("prior", nb::overload_cast<const Value&, const Distribution&>(&Builder::prior))
      .def("prior", nb::overload_cast<const Value&>(&Builder::prior))
      .def("observe", nb::overload_cast<const Value&, const Distribution&>(&Builder::observe))
      .def("observe", nb::overload_cast<const Value&, const Value&, bool>(&Builder::observe))
      .def("report", &Builder::report)
      .def("build", &Builder::build);
  bind_operations(own);
}

}  // namespace cuelbo::python
