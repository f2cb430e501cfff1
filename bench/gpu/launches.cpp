// Usage: cuelbo_launches [JOB...]
// Shows what each kind of job asks of a GPU with its default options, so that one which would
// starve the card shows even in a simulator. CUELBO_SMALL_TESTS=1 shrinks the data and the draws.
#include <fmt/format.h>

#include <iostream>

#include "core/session.hpp"
#include "gpu/rehearsal.hpp"
#include "pima.hpp"
#include "problems.hpp"
#include "runtime/cuda_activity.hpp"
#include "timing.hpp"
#include "traced_logistic.hpp"

namespace cuelbo::bench {
namespace {

using Work = std::function<void(Context&)>;

struct CountedJob {
  std::string name;
  /// Makes the data, which is not timed.
  std::function<Work()> prepare;
};

class Jobs {
 public:
  explicit Jobs(bool small) : small_(small) {}

  /// The largest comes last, as a time limit may stop the program at any row.
  [[nodiscard]] std::vector<CountedJob> all() const {
    return {{"regression", [this] { return fit_of(logistic(size(532, 16), size(7, 2))); }},
            {"traced", [this] { return fit_of(traced(size(100'000, 16), size(8, 2))); }},
            {"large-groups", [this] { return fit_of(grouped(size(5, 2), size(10'000, 8))); }},
            {"small-groups", [this] { return fit_of(grouped(size(10'000, 8), size(5, 2))); }},
            on_data("regimes", "sp500", "regimes(ret)", "regimes(ret)"),
            on_data("volatility", "sp500", "volatility(ret)", "volatility(ret)"),
            on_data("mixture", "faithful", "mixture(., k=2)", "mixture(., k=2, starts=2)"),
            on_data("topics", "digits", "topics(. - label)", "topics(p2 + p3 + p4, k=2, starts=1)"),
            on_data("gp", "mcycle", "gp(accel ~ times)", "gp(accel ~ times)"),
            on_data("vae", "digits", "vae(. - label)", "vae(p2 + p3 + p4, latent=1, hidden=4)"),
            on_data("mlp", "pima", "mlp(bmi ~ .)", "mlp(bmi ~ glu, hidden=4)"),
            {"annealing", [this] { return annealing(); }},
            {"sweep", [this] { return sweep(); }},
            {"large", [this] { return fit_of(logistic(size(200'000, 48), size(100, 17))); }}};
  }

 private:
  [[nodiscard]] std::size_t size(std::size_t full, std::size_t small) const {
    return small_ ? small : full;
  }

  [[nodiscard]] FitOptions options() const { return options_for(small_); }

  [[nodiscard]] Work fit_of(const Model& model) const { return fit_of(model, options()); }
  static Work fit_of(const Model& model, const FitOptions& options) {
    return [=](Context& context) { fit(context, model, options); };
  }

  static Model logistic(std::size_t rows, std::size_t features) {
    const Simulated data = simulate_regression(Likelihood::logistic, rows, features);
    return make_regression({Likelihood::logistic, data.predictors, data.response});
  }

  static Model traced(std::size_t rows, std::size_t features) {
    const Simulated data = simulate_regression(Likelihood::logistic, rows, features);
    return traced_logistic(data.predictors, data.response, 1);
  }

  static Model grouped(std::size_t groups, std::size_t rows_in_each) {
    Simulated data = simulate_regression(Likelihood::gaussian, groups * rows_in_each, 1);
    const std::vector<double> effects = Approximation::mean_field(1).draw(groups);
    std::vector<double> labels(data.response.size());
    for (std::size_t i = 0; i < labels.size(); ++i) {
      labels[i] = static_cast<double>(i % groups);
      data.response[i] += effects[i % groups];
    }
    return make_model(Table()
                          .add_numbers("y", data.response)
                          .add_numbers("x", data.predictors)
                          .add_numbers("g", labels),
                      "gaussian(y ~ x + (1 | g))");
  }

  /// When small, only the first rows of the numeric columns.
  [[nodiscard]] Table table_of(const std::string& name) const {
    constexpr std::size_t kFewRows = 20;
    Table whole = read_table(data_file(name + ".csv"));
    if (!small_) return whole;
    Table head;
    for (const std::string& column : whole.column_names()) {
      if (whole.is_text(column)) continue;
      std::vector<double> values = whole.numbers(column);
      values.resize(kFewRows);
      head.add_numbers(column, values);
    }
    return head;
  }

  [[nodiscard]] CountedJob on_data(const std::string& name, const char* file, const char* call,
                                   const char* small_call) const {
    return {name, [this, file, call, small_call, trains = name == "vae" || name == "mlp"] {
              FitOptions own = options();
              if (small_ && trains) {
                own.batch_rows = 16;
                own.training.round_steps = 8;
              } else if (small_) {
                own.max_evaluations = 8000;
              }
              return fit_of(make_model(table_of(file), small_ ? small_call : call), own);
            }};
  }

  [[nodiscard]] Work annealing() const {
    FitOptions own = options();
    own.method = Evidence::Method::annealing;
    if (small_) own.max_evaluations = 40'000;
    return fit_of(logistic(size(532, 8), size(7, 1)), own);
  }

  [[nodiscard]] Work sweep() const {
    return [table = table_of("pima"),
            subsets = Subsets{small_ ? "poisson(npreg ~ age + bmi)" : kPimaSubsets},
            own = small_ ? SweepOptions{.target_error = 0.1} : SweepOptions{}](Context& context) {
      sweep_subsets(context, table, subsets, own);
    };
  }

  bool small_;
};

constexpr const char* kRowFormat = "{:<13}{:>9}{:>8}{:>8}{:>11}{:>11}{:>9}{:>10}{:>9}{:>12}\n";

void count(const CountedJob& job) {
  const Work work = job.prepare();
  Context context({Device::cuda});
  detail::Backend& backend = context.session().backend();
  const double seconds = fastest_of(1, [&] { work(context); });
  const detail::GpuActivity a = detail::take_activity(backend);
  const auto milliseconds = [](double own) { return std::llround(1e3 * own); };
  std::cout << fmt::format(kRowFormat, job.name, a.launches, a.graph_launches, a.waits, a.bytes_up,
                           a.bytes_down, a.widest_blocks, a.widest_threads,
                           milliseconds(seconds - a.blocked_seconds),
                           milliseconds(a.blocked_seconds))
            << std::flush;
}

void count_jobs(const std::vector<std::string>& names) {
  const bool small = is_rehearsal();
  const Jobs jobs(small);
  std::vector<CountedJob> chosen = jobs.all();
  for (const std::string& name : names) {
    if (std::ranges::count(chosen, name, &CountedJob::name) > 0) continue;
    std::string listed;
    for (const CountedJob& job : chosen) listed += " " + job.name;
    throw InputError(fmt::format("there is no job called '{}'; the jobs are:{}", name, listed));
  }
  std::erase_if(chosen, [&](const CountedJob& job) {
    return !names.empty() && std::ranges::count(names, job.name) == 0;
  });
  const Context started({Device::cuda});
  const DeviceInfo gpu = devices().at(1 + detail::to_size(started.session().backend().gpu()));
  std::cout << fmt::format("{} ({}){}\n", gpu.name, gpu.detail,
                           small ? ", with little data and few draws" : "")
            << fmt::format(kRowFormat, "Job", "Launches", "Graphs", "Waits", "Bytes up",
                           "Bytes down", "Blocks", "Threads", "Host ms", "Blocked ms");
  for (const CountedJob& job : chosen) count(job);
}

}  // namespace
}  // namespace cuelbo::bench

int main(int argc, char** argv) try {
  cuelbo::bench::count_jobs({argv + 1, argv + argc});
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
