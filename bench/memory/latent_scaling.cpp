// Usage: cuelbo_latent_scaling [cpu|cuda]
// Default fits of many groups and of long series, and how a pass over them grows. It fails if a
// planted value is not recovered or the memory target is missed.
#include <cmath>
#include <cuelbo/cuelbo.hpp>
#include <iostream>
#include <numbers>

#include "memory/peak.hpp"
#include "timing.hpp"

namespace {

using namespace cuelbo;

std::vector<double> normals(std::size_t count, std::uint64_t seed) {
  return Approximation::mean_field(1).draw(count, seed);
}

/// Five logistic rows to a group, with effects of sd 0.8.
Table grouped_rows(std::size_t groups) {
  const std::vector<double> effects = normals(groups, 0);
  const std::vector<double> x = normals(5 * groups, 1);
  std::vector<double> y = normals(x.size(), 2);
  std::vector<double> g(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) {
    const std::size_t group = i % groups;
    const double uniform = std::erfc(y[i] / std::numbers::sqrt2) / 2;
    y[i] = uniform * (1 + std::exp(-0.5 * x[i] - 0.8 * effects[group])) < 1 ? 1 : 0;
    g[i] = static_cast<double>(group);
  }
  return Table().add_numbers("y", y).add_numbers("x", x).add_numbers("g", g);
}

/// The sd switches between 1 and 2.5 on about one step in fifty.
Table switching_series(std::size_t length) {
  std::vector<double> y = normals(length, 0);
  bool calm = true;
  for (std::size_t t = 0; const double shock : normals(length, 1)) {
    if (shock > 2.05) calm = !calm;
    y[t++] *= calm ? 1 : 2.5;
  }
  return Table().add_numbers("y", y);
}

Table volatile_series(std::size_t length) {
  std::vector<double> y = normals(length, 0);
  double h = 0;
  for (std::size_t t = 0; const double shock : normals(length, 1)) {
    h = 0.97 * h + 0.2 * shock;
    y[t++] *= std::exp(h / 2);
  }
  return Table().add_numbers("y", y);
}

struct Case {
  const char* call;
  Table (*simulate)(std::size_t);
  std::size_t size;
  const char* unit;
  const char* planted;
  double truth;
  /// Fitted in place of an estimate, if the model has no density of its own.
  const char* given = nullptr;
};

/// With the draws fixed, since a fit takes fewer as each costs more.
double time_pass(Context& context, const Case& c, std::size_t size, const Approximation& q) {
  const Model model = make_model(c.simulate(size), c.given != nullptr ? c.given : c.call);
  return bench::fastest_of(3, [&] {
    if (c.given != nullptr) {
      fit(context, model, {.k = 4, .max_samples = 1024});
    } else {
      estimate(context, model, q, {.samples = 256});
    }
  });
}

bool run(Context& context, const Case& c) {
  const Table table = c.simulate(c.size);
  std::optional<Fit> fitted;
  const double seconds =
      bench::fastest_of(1, [&] { fitted = fit(context, make_model(table, c.call)); });
  const Fit& f = fitted.value();
  const auto found = std::ranges::find(f.posterior, c.planted, &Marginal::name);
  if (found == f.posterior.end()) throw Error(std::string("the fit has no ") + c.planted);
  const double small = time_pass(context, c, c.size / 10, f.q);
  std::cout << c.call << ", " << c.size << ' ' << c.unit << ": fitted in " << seconds
            << " s (target: under 60)\n  " << c.planted << " is " << found->mean << " +/- "
            << found->sd << ", and truly " << c.truth << "; the evidence is "
            << (f.log_evidence.reliable ? "reliable" : "only bounded") << "\n  A pass takes "
            << time_pass(context, c, c.size, f.q) / small
            << " times as long as with a tenth of the " << c.unit
            << " (target: 11)\n  Peak resident memory so far: " << bench::peak_megabytes()
            << " MB (target: under 1000)\n"
            << std::flush;
  return f.converged() && std::abs(found->mean - c.truth) < 4 * found->sd &&
         bench::peak_megabytes() < 1000;
}

}  // namespace

int main(int argc, char** argv) try {
  ContextOptions options{Device::cpu};
  if (argc > 1) parse(argv[1], options.device);
  Context context(options);
  std::cout.precision(3);
  bool right = true;
  for (const Case& c :
       {Case{"logistic(y ~ x + (1 | g))", grouped_rows, 10'000, "groups", "tau", 0.8},
        Case{"regimes(y, k=2)", switching_series, 100'000, "steps", "sd[2]", 2.5},
        Case{"volatility(y)", volatile_series, 100'000, "steps", "phi", 0.97,
             "volatility(y, mu=0, phi=0.97, sigma=0.2)"}}) {
    right = run(context, c) && right;
  }
  return right ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
