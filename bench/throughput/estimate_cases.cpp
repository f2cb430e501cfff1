#include <array>
#include <cstdint>
#include <utility>

#include "cases.hpp"
#include "problems.hpp"
#include "traced_logistic.hpp"

namespace cuelbo::bench {
namespace {

struct Size {
  std::size_t rows;
  std::size_t features;
  std::int64_t draws;
};

constexpr Size kSmall{532, 8, 16384};
constexpr Size kMedium{10000, 32, 1024};
constexpr Size kLarge{100000, 128, 256};

constexpr std::array kOtherLikelihoods{
    std::pair{"probit", Likelihood::probit},   std::pair{"poisson", Likelihood::poisson},
    std::pair{"negbin", Likelihood::negbin},   std::pair{"gaussian", Likelihood::gaussian},
    std::pair{"student", Likelihood::student}, std::pair{"gamma", Likelihood::gamma}};

/// A term is one row of a regression, or one dimension of a Gaussian target, under one draw.
void time_estimate(benchmark::State& state, const ContextOptions& where, const Problem& problem,
                   const EstimateOptions& options, std::size_t terms_per_draw) {
  Context context(where);
  // The first call moves the data to the device and allocates the working memory.
  const Estimate first = estimate(context, problem.model, problem.q, options);
  for ([[maybe_unused]] auto _ : state) {
    benchmark::DoNotOptimize(estimate(context, problem.model, problem.q, options));
  }
  state.counters["terms"] =
      per_second(static_cast<double>(first.samples) * static_cast<double>(terms_per_draw));
}

std::string shape_of(Size size) {
  return std::to_string(size.rows) + "x" + std::to_string(size.features) + "x" +
         std::to_string(size.draws);
}

void add_regression(const std::string& label, const ContextOptions& where, Likelihood likelihood,
                    Family family, Size size, Bound bound = Bound::elbo()) {
  add_case(label + "/" + std::string(name(family)) + "/" + shape_of(size),
           [=](benchmark::State& state) {
             time_estimate(state, where,
                           regression_problem(likelihood, size.rows, size.features, family),
                           {.bound = bound, .samples = size.draws}, size.rows);
           });
}

/// With the data and the q of the built-in case.
void add_traced(const std::string& label, const ContextOptions& where, Size size) {
  add_case(label + "/meanfield/" + shape_of(size), [=](benchmark::State& state) {
    const Simulated data = simulate_regression(Likelihood::logistic, size.rows, size.features);
    Problem problem =
        regression_problem(Likelihood::logistic, size.rows, size.features, Family::mean_field);
    problem.model = traced_logistic(data.predictors, data.response, 10);
    time_estimate(state, where, problem, {.samples = size.draws}, size.rows);
  });
}

}  // namespace

void add_estimate_cases(const std::string& prefix, const ContextOptions& options) {
  for (const Family family : {Family::mean_field, Family::full_rank}) {
    for (const Size size : {kSmall, kMedium, kLarge}) {
      add_regression(prefix + "/elbo/logistic", options, Likelihood::logistic, family, size);
    }
  }
  for (const Size size : {kSmall, kMedium, kLarge})
    add_traced(prefix + "/elbo/traced_logistic", options, size);
  for (const auto& [label, likelihood] : kOtherLikelihoods) {
    add_regression(prefix + "/elbo/" + label, options, likelihood, Family::mean_field, kMedium);
  }
  for (const Size size : {kSmall, kMedium}) {
    add_regression(prefix + "/iw64/logistic", options, Likelihood::logistic, Family::mean_field,
                   size, Bound::importance_weighted(64));
  }
  add_case(prefix + "/elbo/gaussian_target/meanfield/128x65536", [=](benchmark::State& state) {
    const Problem problem = gaussian_problem(128);
    time_estimate(state, options, problem, {.samples = 65536}, problem.model.dim());
  });
}

}  // namespace cuelbo::bench
