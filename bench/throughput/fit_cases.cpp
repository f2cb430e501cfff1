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
  for (const auto& [file, call] :
       {std::pair{"pima", kPimaSubsets}, {"uscrime", "gaussian(y ~ .)"}}) {
    add_case(prefix + "/sweep/" + file,
             [options, name = std::string(file), subsets = Subsets{call}](benchmark::State& state) {
               Context context(options);
               const Table table = read_table(data_file(name + ".csv"));
               const Sweep first = sweep_subsets(context, table, subsets);
               for ([[maybe_unused]] auto _ : state)
                 benchmark::DoNotOptimize(sweep_subsets(context, table, subsets));
               state.counters["models"] = per_second(static_cast<double>(first.evaluated));
             });
  }
}

}  // namespace cuelbo::bench
