

#include "command.hpp"
#include "fit_text.hpp"

namespace cuelbo::cli {
namespace {

class WeightsCommand final : public Command {
 public:
  explicit WeightsCommand(CLI::App& app)
      : Command(app, "weights", "Reduce log weights that were computed elsewhere") {
    take_data();
    arguments_
        .add_option("COLUMN", column_, "Holds log p(x, z) - log q(z) at draws of q, in order")
        ->required();
    option("--k", k_, "K", "Weights in each group of the bound (default: up to 64)");
  }

 private:
  Output run(Context& context) override {
    if (k_ == 0) throw InputError("--k must be 1 or more");
    const WeightsSummary summary = weights(context, load_table(), column_, k_.value_or(0));
    for (const std::string& message : summary.warnings) warn(message);
    Json json{{"column", column_}};
    json.update(json::describe(summary));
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
