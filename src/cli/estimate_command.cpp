#include <fmt/format.h>

#include "command.hpp"
#include "text_table.hpp"

namespace cuelbo::cli {
namespace {

std::string gradient_table(const Model& model, const std::vector<double>& gradient) {
  const std::vector<Parameter>& parameters = model.info().parameters;
  const std::size_t dim = parameters.size();
  TextTable table("<>>", {"Gradient", "In the mean", "In the log scale"});
  for (std::size_t i = 0; i < dim; ++i) {
    table.add({parameters[i].positive ? "log " + parameters[i].name : parameters[i].name,
               fmt::format("{:.4g}", gradient[i]), fmt::format("{:.4g}", gradient[dim + i])});
  }
  return table.str() + (gradient.size() > 2 * dim
                            ? fmt::format("--json gives all {} entries.\n", gradient.size())
                            : "");
}

class EstimateCommand final : public Command {
 public:
  explicit EstimateCommand(CLI::App& app)
      : Command(app, "estimate", "Estimate a bound and its gradient at a saved fit") {
    take_models(false);
    arguments_.add_option("--q", fit_, "A file from fit --save")->type_name("FIT")->required();
    option("--samples", options_.samples, "S", "All draws (default 16384)");
    option("--bound", kind_, "NAME", "elbo or iw (default: elbo, or iw with --k)");
    option("--k", k_, "K", "Draws in each group (default 64 for iw)");
    option("--gradient", options_.gradient, "NAME", "reparam (default) or none");
    option("--sampling", options_.sampling, "NAME", "iid (default), antithetic or rqmc");
    option("--scrambles", options_.scrambles, "N", "Independent scrambles under rqmc (default 32)");
  }

 private:
  Output run(Context& context) override {
    const Model model = load_models().front();
    Bound& bound = options_.bound;
    bound.kind = kind_.value_or(k_ ? Bound::Kind::importance_weighted : Bound::Kind::elbo);
    bound.k = k_.value_or(bound.kind == Bound::Kind::elbo ? 1 : 64);
    options_.seed = seed_;
    const Estimate e = estimate(context, model, load_approximation(fit_, model), options_);
    if (!e.reliable) warn("The standard error rests on too few draws to be trusted.");

    TextTable table("<>>>><", {"Bound", "K", "Nats", "SE", "Draws", "Reliable"});
    table.add({std::string(name(bound.kind)), std::to_string(bound.k),
               fmt::format("{:.4f}", e.value), format_error(e.standard_error),
               std::to_string(e.samples), e.reliable ? "yes" : "NO"});
    return {{{"model", model.info().call},
             {"rows", model.info().observations.rows},
             {"dropped_rows", model.info().observations.dropped_rows},
             {"bound",
              {{"name", name(bound.kind)},
               {"k", bound.k},
               {"value", e.value},
               {"se", e.standard_error},
               {"reliable", e.reliable},
               {"samples", e.samples}}},
             {"gradient", e.gradient}},
            table.str() + (e.gradient.empty() ? "" : "\n" + gradient_table(model, e.gradient))};
  }

  std::string fit_;
  std::optional<Bound::Kind> kind_;
  std::optional<std::int64_t> k_;
  EstimateOptions options_;
};

}  // namespace

std::unique_ptr<Command> estimate_command(CLI::App& app) {
  return std::make_unique<EstimateCommand>(app);
}

}  // namespace cuelbo::cli
