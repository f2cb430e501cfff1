// Usage: cuelbo_variance_suite [cpu|cuda]
// Runs the gradient estimators along each axis of a fixed suite, and prints the rows as JSON.
#include <iostream>
#include <nlohmann/json.hpp>
#include <numeric>

#include "pima.hpp"
#include "problems.hpp"
#include "schema/result_json.hpp"

namespace cuelbo::bench {
namespace {

using enum Gradient;

/// Unknowns that are 0 or 1, each with a field of its own and a pull on its neighbour.
Model spin_chain(std::size_t spins) {
  traced::Builder builder;
  const traced::Value z = builder.real("z", spins);
  const auto from = [&](const char* label, double first) {
    std::vector<double> places(spins - 1);
    std::iota(places.begin(), places.end(), first);
    return z[traced::data(label, places)];
  };
  builder.prior(z * traced::data("field", Approximation::mean_field(1).draw(spins)));
  builder.prior(from("left", 0) * from("right", 1));
  return builder.build();
}

class Suite {
 public:
  explicit Suite(Device device) : context_({device}) {}

  nlohmann::ordered_json run() {
    for (const std::size_t dim : {2, 4, 8, 16, 32, 64}) {
      add("dim", logistic(dim), 0, {{}, {1}, {Sampling::iid}, 256});
    }
    const Problem small = logistic(4);
    for (std::int64_t k = 4; k <= 1024; k *= 4) {
      add("k", small, 0.3, {{reparam, dreg, vimco}, {k}, {Sampling::iid}, 8 * k, 200});
    }
    for (std::int64_t samples = 64; samples <= 16384; samples *= 4) {
      add("samples", small, 0, {.gradients = {reparam, stl}, .ks = {1}, .samples = samples});
    }
    for (const double distance : {0.01, 0.03, 0.1, 0.3, 1.0, 3.0}) {
      add("distance", small, distance, {{}, {1}, {Sampling::iid}, 256});
    }
    add("pima", fitted(pima_model()), 0, {.ks = {1, 100}, .repeats = 400});
    add_discrete();
    return rows_;
  }

 private:
  Problem fitted(const Model& model) { return {model, fit(context_, model).q}; }

  Problem logistic(std::size_t dim) {
    return fitted(regression_problem(Likelihood::logistic, 1000, dim, Family::mean_field).model);
  }

  /// q is the full-rank optimum, with each mean moved by `distance` of its sds.
  void add(const char* axis, const Problem& problem, double distance,
           const VarianceOptions& options) {
    std::vector<double> moved = problem.q.parameters();
    const std::vector<double> sd = problem.q.sd();
    for (std::size_t i = 0; i < sd.size(); ++i) moved[i] += distance * sd[i];
    record(axis, {problem.model, problem.q.with_parameters(moved)}, distance, options);
  }

  /// Every spin's q is even. Enumeration stops where it takes 256 times the others' evaluations.
  void add_discrete() {
    const auto even = [](std::size_t spins) {
      return Problem{spin_chain(spins), Approximation::bernoulli(std::vector(spins, 0.5))};
    };
    for (const std::size_t spins : {2, 4, 8, 16, 32, 64}) {
      VarianceOptions options{{score, rloo, gumbel}, {1}, {Sampling::iid}, 256};
      if (spins <= 16) options.gradients.push_back(exact);
      record("spins", even(spins), 0, options);
    }
    for (std::int64_t k = 4; k <= 256; k *= 4)
      record("discrete_k", even(8), 0, {{score, vimco}, {k}, {Sampling::iid}, 8 * k, 200});
  }

  void record(const char* axis, const Problem& problem, double distance,
              const VarianceOptions& options) {
    const json::Json report = json::describe(variance(context_, problem.model, problem.q, options));
    for (const json::Json& row : report.at("rows")) {
      rows_.push_back({{"axis", axis},
                       {"device", name(context_.device())},
                       {"dim", problem.q.dim()},
                       {"distance", distance}});
      rows_.back().update(row);
    }
  }

  Context context_;
  nlohmann::ordered_json rows_;
};

}  // namespace
}  // namespace cuelbo::bench

int main(int argc, char** argv) {
  try {
    cuelbo::Device device = cuelbo::Device::cpu;
    if (argc > 1) cuelbo::parse(argv[1], device);
    std::cout << cuelbo::bench::Suite(device).run().dump(1) << '\n';
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
