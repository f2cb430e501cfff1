// The jobs whose checkpoints are in tests/stored.
#pragma once

#include "support/data.hpp"

namespace cuelbo::test {

inline std::filesystem::path test_file(const std::string& name) {
  return data_file("../tests") / name;
}

inline constexpr const char* kStoredModel =
    "gamma(time ~ ag + log_wbc, priors=c(shape=exponential(1)))";

inline Sweep resume_stored_sweep(Context& context, const std::filesystem::path& checkpoint,
                                 const std::string& call = kStoredModel) {
  static const Table table = read_table(data_file("leuk.csv"));
  return sweep_subsets(context, table, {call}, {.target_error = 0.05, .checkpoint = checkpoint});
}

inline Fit resume_stored_training(Context& context, const std::filesystem::path& checkpoint,
                                  int rounds) {
  static const Model model = model_of("leuk.csv", "vae(time + log_wbc, latent=1, hidden=3)");
  return fit(context, model,
             {.max_iterations = rounds,
              .k = 2,
              .target_error = 10,
              .max_samples = 1024,
              .training = {.round_steps = 4, .checkpoint = checkpoint}});
}

}  // namespace cuelbo::test
