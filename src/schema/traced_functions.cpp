#include "schema/traced_functions.hpp"

#include <fmt/format.h>

#include <optional>
#include <tuple>
#include <utility>

#include "base/text.hpp"
#include "cuelbo/error.hpp"

namespace cuelbo::schema {
namespace {

namespace t = traced;
using F = TracedFunction;
using Unary = t::Value (*)(F::V);
using Binary = t::Value (*)(F::V, F::V);
template <class Weights>
using Mixture = t::Distribution (*)(Weights, F::Parts);

constexpr TracedFunction kTracedFunctions[] = {
    {"negate", "x", Unary{t::operator-}, "-"},
    {"add", "a, b", Binary{t::operator+}, "+"},
    {"subtract", "a, b", Binary{t::operator-}, "-"},
    {"multiply", "a, b", Binary{t::operator*}, "*"},
    {"divide", "a, b", Binary{t::operator/}, "/"},
    {"less", "a, b", Binary{t::operator<}, "<"},
    {"greater", "a, b", Binary{t::operator>}, ">"},
    {"at_most", "a, b", Binary{t::operator<=}, "<="},
    {"at_least", "a, b", Binary{t::operator>=}, ">="},
    {"element", "x, indices", +[](F::V x, F::V indices) { return x[indices]; }},
    {"where", "condition, a, b", t::where},
    {"min", "a, b", t::min},
    {"max", "a, b", t::max},
    {"abs", "x", t::abs},
    {"square", "x", t::square},
    {"sqrt", "x", t::sqrt},
    {"pow", "x, exponent", t::pow},
    {"exp", "x", t::exp},
    {"expm1", "x", t::expm1},
    {"log", "x", t::log},
    {"log1p", "x", t::log1p},
    {"sin", "x", t::sin},
    {"cos", "x", t::cos},
    {"atan", "x", t::atan},
    {"tanh", "x", t::tanh},
    {"lgamma", "x", t::lgamma},
    {"logit", "p", t::logit},
    {"inv_logit", "x", t::inv_logit},
    {"softplus", "x", t::softplus},
    {"normal_cdf", "x", t::normal_cdf},
    {"normal_log_cdf", "x", t::normal_log_cdf},
    {"log_add_exp", "a, b", t::log_add_exp},
    {"sum", "x", t::sum},
    {"log_sum_exp", "x", t::log_sum_exp},
    {"dot", "a, b", t::dot},
    {"product", "columns..., coefficients", t::product},
    {"join", "parts...", t::join},
    {"cholesky", "matrix", t::cholesky},
    {"normal", "mean, sd", t::normal},
    {"half_normal", "scale", t::half_normal},
    {"log_normal", "log_mean, log_sd", t::log_normal},
    {"student_t", "degrees, location, scale", t::student_t},
    {"cauchy", "location, scale", t::cauchy},
    {"half_cauchy", "scale", t::half_cauchy},
    {"laplace", "location, scale", t::laplace},
    {"logistic", "location, scale", t::logistic},
    {"exponential", "rate", t::exponential},
    {"gamma", "shape, rate", t::gamma},
    {"inverse_gamma", "shape, scale", t::inverse_gamma},
    {"weibull", "shape, scale", t::weibull},
    {"beta", "a, b", t::beta},
    {"uniform", "low, high", t::uniform},
    {"dirichlet", "concentrations", t::dirichlet},
    {"multivariate_normal", "means..., root, sds", t::multivariate_normal},
    {"lkj", "eta", t::lkj},
    {"bernoulli", "probability", t::bernoulli},
    {"bernoulli_logit", "log_odds", t::bernoulli_logit},
    {"bernoulli_probit", "score", t::bernoulli_probit},
    {"binomial", "trials, probability", t::binomial},
    {"binomial_logit", "trials, log_odds", t::binomial_logit},
    {"poisson", "mean", t::poisson},
    {"poisson_log", "log_mean", t::poisson_log},
    {"negative_binomial", "mean, phi", t::negative_binomial},
    {"categorical", "probabilities", t::categorical},
    {"truncated", "distribution, low, high", t::truncated},
    {"censored", "distribution, low, high", t::censored},
    {"mixture", "weights, distributions...", Mixture<F::V>{t::mixture}},
    {"mixture", "weights..., distributions...", Mixture<F::Values>{t::mixture}},
    {"log_density", "distribution, x", +[](F::D of, F::V x) { return of.log_density(x); }},
};

/// Takes a parameter from the front of `rest`, if it is there. A list leaves an argument for each
/// parameter that is left after it.
template <class Parameter>
std::optional<Parameter> take(std::span<const TracedOperand>& rest, std::size_t& left) {
  --left;
  if constexpr (requires { typename Parameter::value_type; }) {
    using Element = typename Parameter::value_type;
    Parameter list;
    for (; rest.size() > left && std::holds_alternative<Element>(rest[0]); rest = rest.subspan(1))
      list.push_back(std::get<Element>(rest[0]));
    if (!list.empty()) return list;
  } else if (!rest.empty() && std::holds_alternative<Parameter>(rest[0])) {
    return std::get<Parameter>(std::exchange(rest, rest.subspan(1))[0]);
  }
  return {};
}

template <class Result, class... Parameters>
std::optional<TracedOperand> call_if_they_fit(Result (*function)(const Parameters&...),
                                              std::span<const TracedOperand> rest) {
  std::size_t left = sizeof...(Parameters);
  // Braces take them in order.
  const std::tuple<std::optional<Parameters>...> taken{take<Parameters>(rest, left)...};
  const auto call = [&](const auto&... each) -> std::optional<TracedOperand> {
    if (!rest.empty() || (!each || ...)) return {};
    return function(each.value()...);
  };
  return std::apply(call, taken);
}

[[noreturn]] void refuse_function(std::string_view name) {
  std::vector<std::string_view> names;
  for (const TracedFunction& row : kTracedFunctions) names.emplace_back(row.name);
  throw InputError(fmt::format("there is no function or distribution {}{}", detail::in_quotes(name),
                               detail::suggest(name, names)));
}

}  // namespace

std::span<const TracedFunction> traced_functions() { return kTracedFunctions; }

TracedOperand apply_by_name(std::string_view name, std::span<const TracedOperand> arguments) {
  std::vector<std::string_view> forms;
  for (const TracedFunction& row : kTracedFunctions) {
    if (name != row.name && (name.empty() || name != row.symbol)) continue;
    const auto call = [&](auto* function) { return call_if_they_fit(function, arguments); };
    if (auto result = std::visit(call, row.pointer)) return *std::move(result);
    forms.push_back(row.parameters);
  }
  if (forms.empty()) refuse_function(name);
  std::vector<std::string_view> given;
  for (const TracedOperand& own : arguments)
    given.emplace_back(std::holds_alternative<t::Value>(own) ? "value" : "distribution");
  throw InputError(fmt::format("'{}' takes ({}), but was given ({})", name,
                               fmt::join(forms, ") or ("), fmt::join(given, ", ")));
}

}  // namespace cuelbo::schema
