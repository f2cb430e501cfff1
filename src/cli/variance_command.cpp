#include <fmt/format.h>

#include "command.hpp"
#include "text_table.hpp"

namespace cuelbo::cli {
namespace {

std::string variance_table(const VarianceReport& report) {
  TextTable table("><<>>>>>>><", {"K", "Gradient", "Sampling", "Draws", "Variance", "95% interval",
                                  "SNR", "Bias (noise)", "ms", "Var x s", ""});
  for (const EstimatorVariance& row : report.rows) {
    table.add(
        {std::to_string(row.k), std::string(name(row.gradient)), std::string(name(row.sampling)),
         std::to_string(row.samples), fmt::format("{:.2e}", row.variance),
         fmt::format("{:.1e} to {:.1e}", row.variance_low, row.variance_high),
         fmt::format("{:.2g}", row.snr), fmt::format("{:.0e} ({:.0e})", row.bias, row.bias_noise),
         fmt::format("{:.2f}", 1e3 * row.seconds), fmt::format("{:.1e}", row.cost),
         row.best     ? "best"
         : row.biased ? "biased"
                      : ""});
  }
  return fmt::format("{}\n{}\n", table.str(), fmt::join(report.notes, "\n"));
}

class VarianceCommand final : public Command {
 public:
  explicit VarianceCommand(CLI::App& app)
      : Command(app, "variance", "Compare gradient estimators on the same draws") {
    take_models(false);
    CLI::Option* saved =
        arguments_.add_option("--q", fit_, "A file from fit --save (default: fit first)");
    saved->type_name("FIT");
    option("--family", family_, "NAME", "The family to fit first")->excludes(saved);
    option("--gradient", options_.gradients, "G,G...", "Default: all that suit each k");
    option("--k", options_.ks, "K,K...",
           "1 is the ELBO, and more the importance-weighted bound (default 1,16)");
    option("--sampling", options_.samplings, "S,S...", "Default: iid,antithetic,rqmc");
    option("--samples", options_.samples, "S", "Draws in one estimate (default 1024)");
    option("--repeats", options_.repeats, "N", "Estimates from each estimator (default 100)");
  }

 private:
  Output run(Context& context) override {
    const Model model = load_models().front();
    options_.seed = seed_;
    const VarianceReport report =
        compare_estimators(context, model, approximation(context, model), options_);
    Json json{{"model", model.info().call}};
    json.update(json::describe(report));
    return {json, variance_table(report)};
  }

  Approximation approximation(Context& context, const Model& model) const {
    if (!fit_.empty()) return load_approximation(fit_, model);
    const Fit fitted = fit(context, model, {.family = family_, .seed = seed_});
    if (!fitted.converged()) warn("The fit did not converge, so q is not at the optimum.");
    return fitted.q;
  }

  std::string fit_;
  std::optional<Family> family_;
  VarianceOptions options_;
};

}  // namespace

std::unique_ptr<Command> variance_command(CLI::App& app) {
  return std::make_unique<VarianceCommand>(app);
}

}  // namespace cuelbo::cli
