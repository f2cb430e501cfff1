// Times one case that compare.py writes, and prints JSON. The file is one line of JSON settings,
// then the case's arrays as native doubles.
#include <chrono>
#include <cmath>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <numeric>
#include <string>
#include <vector>

#include "pima.hpp"
#include "problems.hpp"
#include "timing.hpp"
#include "traced_logistic.hpp"

#ifdef CUELBO_WITH_CUDA
#include <cuda_runtime_api.h>
#endif

namespace {

using namespace cuelbo;
using Json = nlohmann::json;

std::string first_line(std::istream& in) {
  std::string line;
  if (!std::getline(in, line)) throw InputError("cannot read the case");
  return line;
}

class Case {
 public:
  explicit Case(const char* path)
      : in_(path, std::ios::binary),
        settings_(Json::parse(first_line(in_))),
        context_({.device = choice<Device>("device"),
                  .precision = choice<Precision>("precision"),
                  .threads = settings_.value("threads", 0)}) {}

  Json run() {
    const std::string command = settings_.at("command");
    if (command == "glm") return time_estimate(logistic());
    if (command == "gaussian") return time_estimate(bench::gaussian_problem(settings_.at("dim")));
    if (command == "reduce") return time_reduction();
    if (command == "fit") return time_fit();
    if (command == "whole") return time_whole();
    if (command == "ascent") return time_ascent();
    if (command == "train") return time_training();
    if (command == "score") return time_scoring();
    throw InputError("there is no case called " + command);
  }

 private:
  template <class Choice>
  Choice choice(const char* key) const {
    Choice chosen{};
    parse(settings_.at(key).get<std::string>(), chosen);
    return chosen;
  }

  std::vector<double> read(std::size_t count) {
    std::vector<double> values(count);
    in_.read(reinterpret_cast<char*>(values.data()),
             static_cast<std::streamsize>(count * sizeof(double)));
    if (!in_) throw InputError("the case's file ends early");
    return values;
  }

  Table read_columns() {
    Table table;
    for (int j = 0; j < settings_.at("columns"); ++j)
      table.add_numbers(std::to_string(j).insert(0, 1, 'x'), read(settings_.at("rows")));
    return table;
  }

  /// After a call that warms up. Calls too short for the clock are timed `calls` at a time.
  template <class Work>
  auto time(const Work& work) {
    auto result = work();
    const int calls = settings_.value("calls", 1);
    const auto batch = [&] {
      for (int call = 0; call < calls; ++call) result = work();
    };
    // For about a second, as the peer's slower calls take: a shared machine has slow spells.
    const int repeats = std::max(settings_.at("repeats").get<int>(),
                                 static_cast<int>(1 / bench::fastest_of(1, batch)));
    seconds_ = bench::fastest_of(repeats, batch) / calls;
    return result;
  }

  template <class Figure>
  Json report(const Figure& figure) const {
    return {{"seconds", seconds_},
            {"estimate", figure.value},
            {"standard_error", figure.standard_error}};
  }

  /// Its arrays are the design row after row, the response, and q's parameters.
  bench::Problem logistic() {
    const std::size_t rows = settings_.at("rows");
    const std::size_t features = settings_.at("features");
    const std::vector<double> design = read(rows * features);
    const std::vector<double> response = read(rows);
    const Approximation standard = choice<Family>("family") == Family::mean_field
                                       ? Approximation::mean_field(features)
                                       : Approximation::full_rank(features);
    const double prior_scale = settings_.at("prior_scale");
    return {settings_.value("traced", false) ? bench::traced_logistic(design, response, prior_scale)
                                             : make_regression({.likelihood = Likelihood::logistic,
                                                                .predictors = design,
                                                                .response = response,
                                                                .intercept = false,
                                                                .standardize = false,
                                                                .prior_scale = prior_scale}),
            standard.with_parameters(read(standard.parameters().size()))};
  }

  Json time_estimate(const bench::Problem& problem) {
    const EstimateOptions options{.samples = settings_.at("samples")};
    const Estimate result =
        time([&] { return estimate(context_, problem.model, problem.q, options); });
    const std::vector<double>& gradient = result.gradient;
    Json json = report(result);
    json["gradient_norm"] =
        std::sqrt(std::inner_product(gradient.begin(), gradient.end(), gradient.begin(), 0.0));
    return json;
  }

  Json time_reduction() {
    WeightsOptions options{.k = settings_.at("k")};
    const std::vector<double> host =
        read(settings_.at("samples").get<std::size_t>() * settings_.at("k").get<std::size_t>());
    std::span<const double> weights = host;
#ifdef CUELBO_WITH_CUDA
    // The peer's are on the card before its clock starts.
    void* memory = nullptr;
    if (context_.device() == Device::cuda) {
      if (cudaMalloc(&memory, weights.size_bytes()) != cudaSuccess ||
          cudaMemcpy(memory, host.data(), weights.size_bytes(), cudaMemcpyHostToDevice) !=
              cudaSuccess ||
          cudaDeviceSynchronize() != cudaSuccess) {
        throw Error("cannot put the log weights on the GPU");
      }
      weights = {static_cast<const double*>(memory), host.size()};
      options.memory = Memory::device;
    }
#endif
    return report(time([&] {
      return settings_.value("diagnostics", false)
                 ? cuelbo::weights(context_, weights, options).iw_bound
                 : weights_bound(context_, weights, options);
    }));
  }

  Json time_fit() {
    const Model model = bench::pima_model();
    const Fit fitted = time([&] { return fit(context_, model); });
    Json json = report(fitted.elbo);
    json["log_evidence"] = fitted.log_evidence.value;
    return json;
  }

  /// Its array is a table, column after column. The ascent ends with its last sweep, and the
  /// evidence that a fit goes on to estimate is timed apart.
  Json time_ascent() {
    const Model model = make_model(read_columns(), settings_.at("call").get<std::string>());
    FitOptions options;
    if (settings_.contains("max_iterations"))
      options.max_iterations = settings_.at("max_iterations").get<int>();
    using Clock = std::chrono::steady_clock;
    Clock::time_point last_sweep;
    Context context({.device = context_.device(), .progress = [&](const Progress& progress) {
                       if (progress.task.starts_with("optimising")) last_sweep = Clock::now();
                       return true;
                     }});
    double elbo = 0;
    Clock::duration ascent = Clock::duration::max();
    const double whole = bench::fastest_of(settings_.at("repeats"), [&] {
      const Clock::time_point start = Clock::now();
      elbo = fit(context, model, options).elbo.value;
      if (last_sweep < start) throw Error("the fit reported no sweep");
      ascent = std::min(ascent, last_sweep - start);
    });
    return {{"seconds", std::chrono::duration<double>(ascent).count()},
            {"fit_seconds", whole},
            {"estimate", elbo}};
  }

  /// From a table to an evidence. With `by`, the figures are those of the first group.
  Json time_whole() {
    const Table table = read_columns();
    const Repeats job{.call = settings_.at("call"), .by = settings_.at("by")};
    const auto describe = [&](const auto& fitted, bool reliable) {
      Json all = report(fitted.log_evidence);
      all["reliable"] = reliable;
      all["slope"] = fitted.posterior.at(1).mean;
      all["slope_sd"] = fitted.posterior.at(1).sd;
      return all;
    };
    if (job.by.empty()) {
      const Fit one = time([&] { return fit(context_, make_model(table, job.call)); });
      return describe(one, one.log_evidence.reliable);
    }
    const Sweep many = time([&] { return sweep_repeats(context_, table, job); });
    return describe(many.models.at(0), many.reliable);
  }

  /// The ELBO is that after one round. The time is a round's, with the look at progress that ends
  /// it.
  Json time_training() {
    const Model model = make_model(read_table(settings_.at("data").get<std::string>()),
                                   settings_.at("call").get<std::string>());
    using Clock = std::chrono::steady_clock;
    std::vector<Clock::time_point> ends;
    Context context({.device = context_.device(),
                     .precision = context_.precision(),
                     .progress = [&](const Progress& progress) {
                       if (progress.task.starts_with("training")) ends.push_back(Clock::now());
                       return true;
                     }});
    FitOptions options{
        .max_iterations = 1,
        .training = {
            .round_steps = settings_.at("steps").get<int>(), .warm_up = 0, .validation = 0}};
    const double elbo = fit(context, model, options).elbo.value /
                        static_cast<double>(model.info().observations.rows);
    ends.clear();
    options.max_iterations = 6;
    fit(context, model, options);
    Clock::duration round = Clock::duration::max();
    for (std::size_t i = 1; i < ends.size(); ++i) round = std::min(round, ends[i] - ends[i - 1]);
    return {{"seconds", std::chrono::duration<double>(round).count()}, {"estimate", elbo}};
  }

  Json time_scoring() {
    const Table table = read_table(settings_.at("data").get<std::string>());
    const Fit fitted = load_fit(settings_.at("fit").get<std::string>());
    Figure mean = time([&] { return score(context_, fitted, table); }).figures.at(0);
    mean.value = -mean.value;
    Json json = report(mean);
    json["rows"] = table.rows();
    return json;
  }

  std::ifstream in_;
  Json settings_;
  Context context_;
  double seconds_ = 0;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw InputError("usage: cuelbo_time_case CASE_FILE");
  std::cout << Case(argv[1]).run() << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
