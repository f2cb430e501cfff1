#include <fmt/format.h>

#include "command.hpp"
#include "fit_text.hpp"

namespace cuelbo::cli {
namespace {

template <class Figure>
Json describe(const Figure& figure) {
  return {{"value", figure.value},
          {"se", figure.standard_error},
          {"reliable", figure.reliable},
          {"samples", figure.samples}};
}

class WeightsCommand final : public Command {
 public:
  explicit WeightsCommand(CLI::App& app)
      : Command(app, "weights", "Reduce log weights that were computed elsewhere") {
    take_data();
    arguments_.add_option("COLUMN", column_, "Holds log p(x, z) - log q(z) at independent draws")
        ->required();
    option("--k", k_, "K", "Weights in each group of the bound (default: up to 64)");
  }

 private:
  Output run(Context& context) override {
    if (k_ == 0) throw InputError("--k must be 1 or more");
    const WeightsSummary summary =
        reduce_log_weights(context, load_table(), column_, k_.value_or(0));
    for (const std::string& message : summary.warnings) warn(message);
    const Evidence& evidence = summary.log_evidence;
    Json json{{"column", column_},
              {"zero_weights", summary.zero_weights},
              {"elbo", describe(summary.elbo)},
              {"iw_bound", describe(summary.iw_bound)},
              {"log_evidence", describe(evidence)},
              {"warnings", summary.warnings}};
    json["iw_bound"]["k"] = summary.k;
    json["log_evidence"].update(
        {{"pareto_k", evidence.pareto_k ? Json(*evidence.pareto_k) : Json()},
         {"ess", evidence.ess}});
    return {json, to_text(summary)};
  }

  std::string column_;
  std::optional<std::int64_t> k_;
};

}  // namespace

std::unique_ptr<Command> weights_command(CLI::App& app) {
  return std::make_unique<WeightsCommand>(app);
}

}  // namespace cuelbo::cli
