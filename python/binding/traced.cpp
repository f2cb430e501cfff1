#include "convert.hpp"

namespace cuelbo::python {
namespace {

using traced::Builder;
using traced::Distribution;
using traced::Value;

template <class Function>
using Named = std::initializer_list<std::pair<const char*, Function*>>;

template <class Function>
void define(nb::module_& module, Named<Function> functions) {
  for (const auto& [name, function] : functions) module.def(name, function);
}

void bind_operations(nb::module_& module) {
  namespace t = traced;
  using V = const Value&;
  // clang-format off
  define<Value(V)>(module, {
      {"negate", t::operator-}, {"abs", t::abs}, {"square", t::square}, {"sqrt", t::sqrt},
      {"exp", t::exp}, {"expm1", t::expm1}, {"log", t::log}, {"log1p", t::log1p}, {"sin", t::sin},
      {"cos", t::cos}, {"atan", t::atan}, {"tanh", t::tanh}, {"lgamma", t::lgamma},
      {"logit", t::logit}, {"inv_logit", t::inv_logit}, {"softplus", t::softplus},
      {"normal_cdf", t::normal_cdf}, {"normal_log_cdf", t::normal_log_cdf}, {"sum", t::sum},
      {"log_sum_exp", t::log_sum_exp}, {"cholesky", t::cholesky}});
  define<Value(V, V)>(module, {
      {"add", t::operator+}, {"subtract", t::operator-}, {"multiply", t::operator*},
      {"divide", t::operator/}, {"less", t::operator<}, {"greater", t::operator>},
      {"at_most", t::operator<=}, {"at_least", t::operator>=}, {"min", t::min}, {"max", t::max},
      {"pow", t::pow}, {"log_add_exp", t::log_add_exp}, {"dot", t::dot}});
  define<Distribution(V)>(module, {
      {"half_normal", t::half_normal}, {"half_cauchy", t::half_cauchy},
      {"exponential", t::exponential}, {"dirichlet", t::dirichlet}, {"bernoulli", t::bernoulli},
      {"bernoulli_logit", t::bernoulli_logit}, {"bernoulli_probit", t::bernoulli_probit},
      {"poisson", t::poisson}, {"poisson_log", t::poisson_log}, {"categorical", t::categorical},
      {"lkj", t::lkj}});
  define<Distribution(V, V)>(module, {
      {"normal", t::normal}, {"log_normal", t::log_normal}, {"cauchy", t::cauchy},
      {"laplace", t::laplace}, {"logistic", t::logistic}, {"gamma", t::gamma},
      {"inverse_gamma", t::inverse_gamma}, {"weibull", t::weibull}, {"beta", t::beta},
      {"uniform", t::uniform}, {"binomial", t::binomial}, {"binomial_logit", t::binomial_logit},
      {"negative_binomial", t::negative_binomial}});
  // clang-format on
  module.def("student_t", t::student_t);
  module.def("multivariate_normal", t::multivariate_normal);
  module.def("truncated", t::truncated);
  module.def("censored", t::censored);
  module.def(
      "mixture",
      nb::overload_cast<const std::vector<Value>&, const std::vector<Distribution>&>(t::mixture));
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
  module.def("where", t::where);
  module.def("product", t::product);
  module.def("join", t::join);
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
