#include "command.hpp"
#include "estimate_text.hpp"

namespace cuelbo::cli {
namespace {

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
    const VarianceReport report = variance(context, model, approximation(context, model), options_);
    Json json{{"model", model.info().call}};
    json.update(json::describe(report));
    return {json, to_text(report)};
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
