#include "command.hpp"
#include "fit_text.hpp"
#include "report_plots.hpp"

namespace cuelbo::cli {
namespace {

class ScoreCommand final : public Command {
 public:
  explicit ScoreCommand(CLI::App& app)
      : Command(app, "score", "Say which rows are strange to a fitted vae") {
    take_data();
    arguments_.add_option("--q", fit_, "A vae's saved fit")->type_name("FIT")->required();
    option("--k", options_.k, "K", "Draws for each row (default 1000)");
    option("--false-alarms", options_.false_alarms, "SHARE",
           "Of ordinary rows, that may pass the threshold (default 0.01)");
    arguments_.add_flag("--refine", options_.refine,
                        "Optimise each row's own q first, and report the gaps");
    option("--columns", options_.columns, "N", "Columns to name for each row (default 3)");
    option("--top", options_.top, "N", "Rows to show (default 10)");
    option("--csv", csv_, "FILE", "Write every row's results");
    take_drop_missing();
  }

 private:
  Output run(Context& context) override {
    const Fit fit = detail::for_option("--q", [&] { return load_fit(fit_); });
    options_.seed = seed_;
    options_.csv = csv_;
    options_.encoding = read_options_.encoding;
    options_.drop_missing = model_options_.drop_missing;
    std::vector<double> scores;
    std::vector<double> errors;
    // A dropped row keeps its place, as null.
    const auto lengthen = [&](std::size_t rows) {
      for (std::vector<double>* list : {&scores, &errors}) list->resize(rows, std::nan(""));
    };
    ScoreTrail trail;
    options_.each_part = [&](const Table& part) {
      if (wants_report()) trail.add(part);
      if (!wants_json()) return;
      for (std::size_t i = 0; const double row : part.numbers("row")) {
        lengthen(static_cast<std::size_t>(row));
        scores.back() = part.numbers("score")[i];
        errors.back() = part.numbers("se")[i++];
      }
    };
    const Scores result =
        with_progress([&] { return score_file(context, fit, data_path(), options_); });
    for (const std::string& message : result.warnings) warn(message);
    Output output{json::describe(result), to_text(result), trail.plots()};
    if (wants_json()) lengthen(static_cast<std::size_t>(result.rows + result.dropped_rows));
    output.json["scores"] = scores;
    output.json["scores_se"] = errors;
    return output;
  }

  std::string fit_;
  std::string csv_;
  ScoreOptions options_;
};

}  // namespace

std::unique_ptr<Command> score_command(CLI::App& app) {
  return std::make_unique<ScoreCommand>(app);
}

}  // namespace cuelbo::cli
