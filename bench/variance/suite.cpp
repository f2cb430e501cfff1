// Usage: cuelbo_variance_suite [cpu|cuda]
// Runs the gradient estimators along each axis of a fixed suite, and prints the rows as JSON.
#include <iostream>
#include <nlohmann/json.hpp>

#include "io/result_json.hpp"
#include "pima.hpp"
#include "problems.hpp"

namespace cuelbo::bench {
namespace {

using enum Gradient;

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
    const VarianceReport report =
        compare_estimators(context_, problem.model, problem.q.with_parameters(moved), options);
    for (const EstimatorVariance& row : report.rows) {
      rows_.push_back({{"axis", axis},
                       {"device", name(context_.device())},
                       {"dim", sd.size()},
                       {"distance", distance}});
      rows_.back().update(json::describe(row));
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
