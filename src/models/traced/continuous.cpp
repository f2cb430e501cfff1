// Log densities, written so that no large terms cancel.
#include <numbers>

#include "cuelbo/error.hpp"
#include "infer/common/cumulatives.hpp"
#include "models/traced/law.hpp"

namespace cuelbo::traced {
namespace {

using namespace detail;
using kernels::kHalfLogTwoPi;

Support above_zero(Support::Kind kind) { return {kind, 0}; }

using Standard = Value (*)(const Value&);

/// At location 0 and scale 1, `standard` is the log density less `log_constant`, and `below` is the
/// log of the distribution function. The law is symmetric.
Distribution location_scale(std::string_view name, const Value& location, const Value& scale,
                            double log_constant, Standard standard, Standard below) {
  return make_distribution(name, {{"location", location}, {"scale", scale, Must::be_positive}}, {},
                           [=](const Value& x) {
                             return standard((x - location) / scale) + (log_constant - log(scale));
                           },
                           {[=](const Value& x) { return below((x - location) / scale); },
                            [=](const Value& x) { return below((location - x) / scale); }});
}

/// For a law whose upper tail is the simple one.
Tails from_above(const LawFunction& above) {
  return {[=](const Value& x) { return log(-expm1(above(x))); }, above};
}

/// Of x and then the parameters.
using Chance = double (*)(const double*);

/// For a law whose distribution function has no kernel, so that all must be data.
Tails of_data(const std::vector<Value>& parameters, Chance below, Chance above) {
  if (!std::ranges::all_of(parameters, [](const Value& own) { return own.node()->is_data(); }))
    return {};
  const auto log_chance = [parameters](Chance chance, const Value& x) {
    if (!x.node()->is_data())
      throw InputError("this distribution's limits must be data, not " + describe(x));
    std::vector<Value> all{x};
    all.insert(all.end(), parameters.begin(), parameters.end());
    Node node{.size = common_size(all, "a distribution's limits")};
    std::vector<double> own(all.size());
    for (Index i = 0; i < node.size; ++i) {
      std::ranges::transform(all, own.begin(), [i](const Value& v) { return v.node()->at(i); });
      node.numbers.push_back(std::log(chance(own.data())));
    }
    return make_node(std::move(node));
  };
  return {[=](const Value& x) { return log_chance(below, x); },
          [=](const Value& x) { return log_chance(above, x); }};
}

Distribution folded(std::string_view name, const Value& scale,
                    Distribution (*whole)(const Value&, const Value&)) {
  const auto density = [=](const Value& x) {
    return whole(0, scale).law().log_density(x) + std::numbers::ln2;
  };
  const auto above = [=](const Value& x) {
    return min(whole(0, scale).law().tails.above(x) + std::numbers::ln2, 0);
  };
  const auto below = [=](const Value& x) {
    return where(x < kNarrowShare * scale, density(x / 2) + log(x), log(-expm1(above(x))));
  };
  return make_distribution(name, {{"scale", scale, Must::be_positive}},
                           above_zero(Support::Kind::closed), density, {below, above});
}

/// The density of d = log(x / its mean), for a gamma x.
Value log_gamma_ratio_density(const Value& shape, const Value& d) {
  return shape * (d - expm1(d)) + (0.5 * log(shape) - kHalfLogTwoPi - stirling_remainder(shape));
}

}  // namespace

Distribution normal(const Value& mean, const Value& sd) {
  return location_scale(
      "Normal", mean, sd, -kHalfLogTwoPi, [](const Value& r) { return -0.5 * square(r); },
      normal_log_cdf);
}

Distribution cauchy(const Value& location, const Value& scale) {
  return location_scale(
      "Cauchy", location, scale, -std::log(std::numbers::pi),
      [](const Value& r) { return -log1p(square(r)); },
      [](const Value& r) {
        // The far tail keeps its digits as the arctangent of the reciprocal.
        return log(where(r < -1, atan(-1 / r), std::numbers::pi / 2 + atan(r)) / std::numbers::pi);
      });
}

Distribution laplace(const Value& location, const Value& scale) {
  return location_scale(
      "Laplace", location, scale, -std::numbers::ln2, [](const Value& r) { return -abs(r); },
      [](const Value& r) { return where(r < 0, r - std::numbers::ln2, log1p(-0.5 * exp(-r))); });
}

Distribution logistic(const Value& location, const Value& scale) {
  return location_scale(
      "Logistic", location, scale, 0, [](const Value& r) { return r - 2 * softplus(r); },
      [](const Value& r) { return -softplus(-r); });
}

Distribution half_normal(const Value& scale) { return folded("HalfNormal", scale, normal); }

Distribution half_cauchy(const Value& scale) { return folded("HalfCauchy", scale, cauchy); }

Distribution log_normal(const Value& log_mean, const Value& log_sd) {
  return make_distribution(
      "LogNormal", {{"location", log_mean}, {"scale", log_sd, Must::be_positive}},
      above_zero(Support::Kind::open),
      [=](const Value& x) {
        const Value log_x = log(x);
        return normal(log_mean, log_sd).log_density(log_x) - log_x;
      },
      {[=](const Value& x) { return normal_log_cdf((log(x) - log_mean) / log_sd); },
       [=](const Value& x) { return normal_log_cdf((log_mean - log(x)) / log_sd); }});
}

Distribution student_t(const Value& degrees, const Value& location, const Value& scale) {
  return make_distribution(
      "StudentT",
      {{"degrees of freedom", degrees, Must::be_positive},
       {"location", location},
       {"scale", scale, Must::be_positive}},
      {},
      [=](const Value& x) {
        const Value half = degrees / 2;
        const Value constant = half * log1p(1 / degrees) - (0.5 + kHalfLogTwoPi) +
                               stirling_remainder(half + 0.5) - stirling_remainder(half);
        return (constant - log(scale)) -
               (half + 0.5) * log1p(square((x - location) / scale) / degrees);
      },
      of_data(
          {degrees, location, scale},
          [](const double* x) {
            return standard_cumulatives().student((x[0] - x[2]) / x[3], x[1]);
          },
          [](const double* x) {
            return standard_cumulatives().student((x[2] - x[0]) / x[3], x[1]);
          }));
}

Distribution exponential(const Value& rate) {
  return make_distribution(
      "Exponential", {{"rate", rate, Must::be_positive}}, above_zero(Support::Kind::closed),
      [=](const Value& x) { return log(rate) - rate * x; },
      from_above([=](const Value& x) { return -(rate * x); }));
}

Distribution gamma(const Value& shape, const Value& rate) {
  return make_distribution(
      "Gamma", {{"shape", shape, Must::be_positive}, {"rate", rate, Must::be_positive}},
      above_zero(Support::Kind::open),
      [=](const Value& x) {
        const Value log_x = log(x);
        return log_gamma_ratio_density(shape, log_x + log(rate / shape)) - log_x;
      },
      of_data(
          {shape, rate},
          [](const double* x) { return standard_cumulatives().gamma(x[0] * x[2], x[1]); },
          [](const double* x) { return gamma_above(x[0] * x[2], x[1]); }));
}

Distribution inverse_gamma(const Value& shape, const Value& scale) {
  return make_distribution(
      "InverseGamma", {{"shape", shape, Must::be_positive}, {"scale", scale, Must::be_positive}},
      above_zero(Support::Kind::open),
      [=](const Value& x) {
        const Value log_x = log(x);
        return log_gamma_ratio_density(shape, log(scale / shape) - log_x) - log_x;
      },
      of_data(
          {shape, scale}, [](const double* x) { return gamma_above(x[2] / x[0], x[1]); },
          [](const double* x) { return standard_cumulatives().gamma(x[2] / x[0], x[1]); }));
}

Distribution weibull(const Value& shape, const Value& scale) {
  return make_distribution(
      "Weibull", {{"shape", shape, Must::be_positive}, {"scale", scale, Must::be_positive}},
      above_zero(Support::Kind::open),
      [=](const Value& x) {
        const Value log_x = log(x);
        const Value t = shape * (log_x - log(scale));
        return t - exp(t) + log(shape) - log_x;
      },
      from_above([=](const Value& x) { return -exp(shape * (log(x) - log(scale))); }));
}

Distribution beta(const Value& a, const Value& b) {
  return make_distribution(
      "Beta", {{"first shape", a, Must::be_positive}, {"second shape", b, Must::be_positive}},
      {Support::Kind::open, 0, 1},
      [=](const Value& x) {
        return times(a - 1, log(x)) + times(b - 1, log1p(-x)) +
               (lgamma(a + b) - lgamma(a) - lgamma(b));
      },
      of_data(
          {a, b}, [](const double* x) { return standard_cumulatives().beta(x[0], x[1], x[2]); },
          [](const double* x) { return standard_cumulatives().beta(1 - x[0], x[2], x[1]); }));
}

Distribution uniform(const Value& low, const Value& high) {
  Distribution made = make_distribution(
      "Uniform", {{"lower end", low}, {"upper end", high}}, {Support::Kind::closed, low, high},
      [=](const Value& x) { return times(0, x) - log(high - low); });
  const Value width = high - low;
  for (Index i = 0; width.node()->is_data() && i < size_of(width); ++i) {
    if (!(width.node()->at(i) > 0))
      throw InputError("the lower end of " + made.law().text + " must be below the upper");
  }
  return made;
}

Distribution dirichlet(const Value& concentrations) {
  return make_distribution(
      "Dirichlet", {{"concentration", concentrations, Must::be_positive}},
      {Support::Kind::simplex, 0, 1}, [=](const Value& x) {
        const double copies = concentrations.size() == 1 ? static_cast<double>(x.size()) : 1;
        return sum(times(concentrations - 1, log(x))) +
               (lgamma(copies * sum(concentrations)) - copies * sum(lgamma(concentrations)));
      });
}

}  // namespace cuelbo::traced
