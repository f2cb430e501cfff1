// How time and memory grow with rows and draws, and whether counts past 2^31 are right. It fails
// if an answer is wrong or a memory target is missed.
#include <cmath>
#include <iostream>

#include "memory/peak.hpp"
#include "problems.hpp"
#include "timing.hpp"

namespace {

using namespace cuelbo;

/// Small cases are timed several calls at once, so that a slow spell is as likely for all.
double seconds(Context& context, std::size_t rows, std::int64_t draws, int calls = 1) {
  const bench::Problem p =
      bench::regression_problem(Likelihood::logistic, rows, 32, Family::mean_field);
  const auto run = [&] {
    for (int call = 0; call < calls; ++call) estimate(context, p.model, p.q, {.samples = draws});
  };
  return bench::fastest_of(12, run) / calls;
}

bool is_right(const char* label, const Estimate& e, std::int64_t draws, double truth) {
  std::cout << label << ": " << e.value << " +/- " << e.standard_error << ", and exactly " << truth
            << '\n';
  return e.samples == draws && std::abs(e.value - truth) < 4 * e.standard_error;
}

/// Under a standard normal q, the ELBO of N(1, 4) is minus their divergence.
bool many_draws_are_right(Context& context) {
  constexpr std::int64_t kDraws = (std::int64_t{1} << 31) + 12345;
  const Model model = make_gaussian_target({{1}, {4}});
  const auto run = [&](std::int64_t draws) {
    return estimate(context, model, Approximation::mean_field(1), {.samples = draws});
  };
  run(1 << 20);
  const double before = bench::peak_megabytes();
  const Estimate e = run(kDraws);
  const double growth = bench::peak_megabytes() - before;
  std::cout << "2,048 times the draws take " << growth << " MB more\n";
  return is_right("2^31 draws", e, kDraws, 0.25 - std::log(2)) && growth < 1;
}

/// With z ~ N(0, s^2) as a Poisson log mean, each count of 1 has E[z - exp z] = -exp(s^2 / 2).
bool many_terms_are_right(Context& context) {
  constexpr std::size_t kRows = 100'003;
  constexpr std::int64_t kDraws = 1 << 16;
  constexpr double kSd = 0.003;
  const std::vector<double> ones(kRows, 1);
  const Model model = make_regression(
      {.likelihood = Likelihood::poisson, .predictors = {}, .response = ones, .prior_scale = kSd});
  const Approximation prior = Approximation::mean_field(std::vector{0.0}, std::vector{kSd});
  return is_right("6.6e9 terms", estimate(context, model, prior, {.samples = kDraws}), kDraws,
                  -std::exp(kSd * kSd / 2) * kRows);
}

/// Counts that depend on x, with a column g of so many levels.
Table count_table(std::size_t rows, std::size_t levels) {
  const Approximation normal = Approximation::mean_field(1);
  const std::vector<double> x = normal.draw(rows, 1);
  std::vector<double> y = normal.draw(rows, 2);
  std::vector<double> g(rows);
  for (std::size_t i = 0; i < rows; ++i) {
    y[i] = std::floor(std::exp(2 + 0.3 * x[i] + 0.4 * y[i]));
    g[i] = static_cast<double>(i % levels);
  }
  return Table().add_numbers("x", x).add_numbers("y", y).add_numbers("g", g);
}

void show_growth_of_fits(Context& context) {
  const auto show = [](const char* what, const Table& small, const Table& large, const auto& run) {
    const double base = bench::fastest_of(3, [&] { run(small); });
    std::cout << "Fits of ten times the " << what << " take "
              << bench::fastest_of(2, [&] { run(large); }) / base
              << " times as long (target: 11)\n";
  };
  const auto fit_of = [&](const char* call) {
    return [&context, call](const Table& table) { fit(context, make_model(table, call)); };
  };
  show("rows", count_table(50'000, 20), count_table(500'000, 20),
       fit_of("poisson(y ~ x + factor(g))"));
  show("levels", count_table(100'000, 100), count_table(100'000, 1000),
       fit_of("poisson(y ~ x + factor(g))"));
  show("repeats", count_table(24'000, 1000), count_table(240'000, 10'000), [&](const Table& table) {
    sweep_repeats(context, table, {.call = "negbin(y ~ x)", .by = "g"});
  });
}

bool long_table_fits(Context& context) {
  constexpr std::size_t kRows = 1'000'000;
  constexpr std::uint64_t kFeatures = 100;
  constexpr double kDataMegabytes = kRows * (kFeatures + 1) * sizeof(double) / 1e6;
  const Approximation normal = Approximation::mean_field(1);
  Table table;
  std::vector<double> y = normal.draw(kRows, kFeatures);
  for (std::uint64_t j = 0; j < kFeatures; ++j) {
    std::vector<double> x = normal.draw(kRows, j);
    for (std::size_t i = 0; i < kRows; ++i) y[i] += 0.1 * x[i];
    table.add_numbers("x" + std::to_string(j), std::move(x));
  }
  for (double& value : y) value = value > 0 ? 1 : 0;
  table.add_numbers("y", std::move(y));
  bool reliable = false;
  const double taken = bench::fastest_of(1, [&] {
    reliable = fit(context, make_model(table, "logistic(y ~ .)")).log_evidence.reliable;
  });
  const double ratio = bench::peak_megabytes() / kDataMegabytes;
  std::cout << "A million rows by 100 features: fitted in " << taken << " s, in " << ratio
            << " times the data's size (target: under 2.2)\n";
  return reliable && ratio < 2.2;
}

}  // namespace

int main(int argc, char** argv) try {
  ContextOptions options{Device::cpu, Precision::f32};
  if (argc > 1) parse(argv[1], options.device);
  Context context(options);
  std::cout.precision(9);
  bool right = many_draws_are_right(context);
  right = many_terms_are_right(context) && right;
  std::cout.precision(3);
  const double base = seconds(context, 20'000, 1024, 10);
  std::cout << "Ten times the rows take " << seconds(context, 200'000, 1024) / base
            << " times as long, and ten times the draws " << seconds(context, 20'000, 10'240) / base
            << " (target: 11)\n";
  // Fits are at the default precision.
  Context plain({options.device});
  context.release_memory();
  right = long_table_fits(plain) && right;
  show_growth_of_fits(plain);
  return right ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
