#include "cases.hpp"
#include "pima.hpp"

namespace cuelbo::bench {

void add_fit_cases(const std::string& prefix, const ContextOptions& options) {
  for (const Family family : {Family::mean_field, Family::full_rank}) {
    add_case(prefix + "/fit/pima/" + std::string(name(family)), [=](benchmark::State& state) {
      Context context(options);
      const Model model = pima_model();
      const Fit first = fit(context, model, {.family = family});
      for ([[maybe_unused]] auto _ : state) {
        benchmark::DoNotOptimize(fit(context, model, {.family = family}));
      }
      state.counters["log_evidence"] = first.log_evidence.value;
    });
  }
}

}  // namespace cuelbo::bench
