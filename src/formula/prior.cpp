#include "formula/prior.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/text.hpp"
#include "cuelbo/error.hpp"

namespace cuelbo::detail {
namespace {

using kernels::PriorDensity;
using PriorForm = PriorDensity::Form;
using PriorArguments = const std::vector<double>&;

/// The log of the factor that makes the form integrate to 1 in u.
double log_form_normaliser(PriorForm form, double a, double b) {
  using kernels::log_gamma;
  switch (form) {
    case PriorForm::student:
      return log_gamma((a + 1) / 2) - log_gamma(a / 2) - 0.5 * std::log(a * std::numbers::pi);
    case PriorForm::laplace:
      return -std::numbers::ln2;
    case PriorForm::log_gamma:
      return -log_gamma(a);
    case PriorForm::logit_beta:
      return log_gamma(a + b) - log_gamma(a) - log_gamma(b);
    case PriorForm::normal:
      break;
  }
  return -kernels::kHalfLogTwoPi;
}

Prior prior_of(Interval support, PriorForm form, double location, double rate, double a = 0,
               double b = 0) {
  return {.code = {},
          .text = {},
          .support = support,
          .density = {.form = form,
                      .location = location,
                      .rate = rate,
                      .a = a,
                      .b = b,
                      .constant = std::log(std::abs(rate)) + log_form_normaliser(form, a, b)}};
}

struct PriorArgument {
  std::string_view name;
  bool positive = true;
};

struct PriorFamily {
  std::string_view name;
  std::string_view title;
  std::vector<PriorArgument> arguments;
  Prior (*make)(PriorArguments);
};

std::vector<PriorFamily> prior_families() {
  using enum PriorForm;
  using std::log;
  const PriorArgument location{.name = "location", .positive = false};
  const PriorArgument low{.name = "low", .positive = false};
  const PriorArgument high{.name = "high", .positive = false};
  const PriorArgument scale{.name = "scale"};
  const PriorArgument shape{.name = "shape"};
  // Each row is a name, a title, the arguments, and the form that they give.
  return {
      {"normal",
       "Normal",
       {{"mean", false}, {"sd"}},
       [](PriorArguments x) { return prior_of(kAnyNumber, normal, x[0], 1 / x[1]); }},
      {"student_t",
       "StudentT",
       {{"degrees"}, location, scale},
       [](PriorArguments x) { return prior_of(kAnyNumber, student, x[1], 1 / x[2], x[0]); }},
      {"cauchy",
       "Cauchy",
       {location, scale},
       [](PriorArguments x) { return prior_of(kAnyNumber, student, x[0], 1 / x[1], 1); }},
      {"laplace",
       "Laplace",
       {location, scale},
       [](PriorArguments x) { return prior_of(kAnyNumber, laplace, x[0], 1 / x[1]); }},
      {"logistic",
       "Logistic",
       {location, scale},
       [](PriorArguments x) { return prior_of(kAnyNumber, logit_beta, x[0], 1 / x[1], 1, 1); }},
      {"half_normal",
       "HalfNormal",
       {scale},
       [](PriorArguments x) {
         return prior_of(kAboveZero, log_gamma, log(x[0] * std::numbers::sqrt2), 2, 0.5);
       }},
      {"half_cauchy",
       "HalfCauchy",
       {scale},
       [](PriorArguments x) { return prior_of(kAboveZero, logit_beta, log(x[0]), 2, 0.5, 0.5); }},
      {"log_normal",
       "LogNormal",
       {{"log_mean", false}, {"log_sd"}},
       [](PriorArguments x) { return prior_of(kAboveZero, normal, x[0], 1 / x[1]); }},
      {"exponential",
       "Exponential",
       {{"rate"}},
       [](PriorArguments x) { return prior_of(kAboveZero, log_gamma, -log(x[0]), 1, 1); }},
      {"gamma",
       "Gamma",
       {shape, {"rate"}},
       [](PriorArguments x) { return prior_of(kAboveZero, log_gamma, -log(x[1]), 1, x[0]); }},
      {"inverse_gamma",
       "InverseGamma",
       {shape, scale},
       [](PriorArguments x) { return prior_of(kAboveZero, log_gamma, log(x[1]), -1, x[0]); }},
      {"weibull",
       "Weibull",
       {shape, scale},
       [](PriorArguments x) { return prior_of(kAboveZero, log_gamma, log(x[1]), x[0], 1); }},
      {"uniform",
       "Uniform",
       {low, high},
       [](PriorArguments x) { return prior_of({x[0], x[1]}, logit_beta, 0, 1, 1, 1); }},
      {"beta",
       "Beta",
       {{"a"}, {"b"}},
       [](PriorArguments x) { return prior_of({0, 1}, logit_beta, 0, 1, x[0], x[1]); }},
      {"lkj",
       "LKJ",
       {shape},
       [](PriorArguments x) { return prior_of(kCorrelationRange, logit_beta, 0, 1, x[0], x[0]); }},
      {"scaled_beta", "ScaledBeta", {{"a"}, {"b"}, low, high}, [](PriorArguments x) {
         return prior_of({x[2], x[3]}, logit_beta, 0, 1, x[0], x[1]);
       }}};
}

/// Letter case and underscores do not count, so a printed prior can be given back.
const PriorFamily& find_prior_family(std::string_view name) {
  static const std::vector<PriorFamily> all = prior_families();
  std::string plain = lower_ascii(name);
  std::erase(plain, '_');
  if (plain == "student") plain = "studentt";
  std::vector<std::string_view> names;
  for (const PriorFamily& family : all) {
    if (lower_ascii(family.title) == plain) return family;
    names.push_back(family.name);
  }
  throw InputError(fmt::format("unknown distribution {}{}", in_quotes(name), suggest(name, names)));
}

}  // namespace

double Interval::constrain(double z) const {
  if (std::isinf(high)) return std::isinf(low) ? z : low + std::exp(z);
  return low + (high - low) / (1 + std::exp(-z));
}

double Interval::unconstrain(double x) const {
  if (std::isinf(high)) return std::isinf(low) ? x : std::log(x - low);
  return std::log((x - low) / (high - x));
}

std::string Interval::describe() const {
  if (std::isinf(high)) return std::isinf(low) ? "of either sign" : fmt::format("above {}", low);
  return fmt::format("between {} and {}", low, high);
}

Prior Prior::in_units(double scale, double centre) const {
  Prior moved = *this;
  if (support == kAnyNumber) {
    moved.density.location = (density.location - centre) / scale;
    moved.density.rate *= scale;
    moved.density.constant += std::log(scale);
  } else if (support == kAboveZero) {
    moved.density.location -= std::log(scale);
  } else {
    moved.support = {.low = (support.low - centre) / scale,
                     .high = (support.high - centre) / scale};
  }
  return moved;
}

Prior Prior::of_root() const {
  Prior root = *this;
  root.text += " on the square";
  root.density.location /= 2;
  root.density.rate *= 2;
  root.density.constant += std::numbers::ln2;
  return root;
}

double Prior::mode() const {
  const double u = density.form == PriorForm::log_gamma    ? std::log(density.a)
                   : density.form == PriorForm::logit_beta ? std::log(density.a / density.b)
                                                           : 0;
  return density.location + u / density.rate;
}

Prior make_prior(std::string_view distribution, const std::vector<double>& arguments) {
  const PriorFamily& family = find_prior_family(distribution);
  if (arguments.size() != family.arguments.size()) {
    std::vector<std::string_view> names(family.arguments.size());
    std::ranges::transform(family.arguments, names.begin(), &PriorArgument::name);
    throw InputError(fmt::format("{0} takes {1} {2}, as in {0}({3})", family.name, names.size(),
                                 names.size() == 1 ? "number" : "numbers", fmt::join(names, ", ")));
  }
  const std::string code = fmt::format("{}({})", family.name, fmt::join(arguments, ", "));
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (family.arguments[i].positive && !(arguments[i] > 0))
      throw InputError(fmt::format("the {} of {} must be above 0", family.arguments[i].name, code));
  }
  Prior prior = family.make(arguments);
  if (!(prior.support.low < prior.support.high))
    throw InputError(fmt::format("the low end of {} must be below the high end", code));
  // Past this shape, the density's terms cancel to fewer digits than an evidence needs.
  constexpr double kLargestShape = 1e10;
  if (!std::isfinite(prior.density.constant + prior.density.location) ||
      prior.density.a + prior.density.b > kLargestShape)
    throw InputError(code + " is too wide or too narrow to represent");
  prior.code = code;
  prior.text = fmt::format("{}({:.4g})", family.title, fmt::join(arguments, ", "));
  return prior;
}

}  // namespace cuelbo::detail
