#include "schema/result_text.hpp"
#include "unlocked.hpp"

namespace cuelbo::python {
namespace {

Model regression(const HostArray& predictors, const HostArray& response, const HostArray& offset,
                 const HostArray& trials, const nb::dict& given) {
  RegressionArrays arrays = settings_of(Scope::arrays, given).arrays;
  arrays.predictors = span_of(predictors);
  arrays.response = span_of(response);
  arrays.offset = span_of(offset);
  arrays.trials = span_of(trials);
  return run_unlocked([&] { return make_regression(arrays); });
}

void bind_approximations(nb::module_& module) {
  using Q = Approximation;
  nb::class_<Q>(module, "Approximation")
      .def_static("mean_field",
                  [](const HostArray& mean, const HostArray& sd) {
                    return Q::mean_field(span_of(mean), span_of(sd));
                  })
      .def_static("full_rank",
                  [](const HostArray& mean, const HostArray& l) {
                    return Q::full_rank(span_of(mean), span_of(l));
                  })
      .def_static("bernoulli", [](const HostArray& p) { return Q::bernoulli(span_of(p)); })
      .def_static("categorical", Q::categorical)
      .def("convert",
           [](const Q& q, std::string_view text, int size) {
             Family family{};
             parse(text, family);
             return q.convert(family, size);
           })
      .def("with_parameters",
           [](const Q& q, const HostArray& values) { return q.with_parameters(vector_of(values)); })
      .def_prop_ro("family", [](const Q& q) { return name(q.family()); })
      .def_prop_ro("dim", &Q::dim)
      .def_prop_ro("size", &Q::size)
      .def("outcomes", &Q::outcomes)
      .def("mean", [](const Q& q) { return to_numpy(q.mean()); })
      .def("sd", [](const Q& q) { return to_numpy(q.sd()); })
      .def("parameters", [](const Q& q) { return to_numpy(q.parameters()); })
      .def("draw", [](const Q& q, std::size_t count,
                      std::uint64_t seed) { return to_numpy(q.draw(count, seed)); })
      .def("log_density",
           [](const Q& q, const HostArray& z) { return to_numpy(q.log_density(span_of(z))); });
}

}  // namespace

void bind_models(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def_prop_ro("call", [](const Model& model) { return model.info().call; })
      .def("parameters",
           [](const Model& model) {
             return to_python(json::describe(model.info()).at("parameters"));
           })
      .def("reported", &Model::reported)
      .def("with_tuned", &Model::with_tuned)
      .def("constrain", [](const Model& model, const HostArray& draws) {
        return to_numpy(model.constrain(span_of(draws)));
      });
  module.def("make_models",
             [](const Table& table, const std::vector<std::string>& calls, const nb::dict& given) {
               const ModelOptions options = settings_of(Scope::rows | Scope::call, given).model;
               return run_unlocked([&] { return make_models(table, calls, options); });
             });
  module.def("warnings_of", nb::overload_cast<const std::vector<Model>&>(schema::warnings_of));
  module.def("make_regression", regression);
  bind_approximations(module);
}

}  // namespace cuelbo::python
