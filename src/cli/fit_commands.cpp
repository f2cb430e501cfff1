#include "command.hpp"
#include "fit_text.hpp"
#include "report_plots.hpp"
#include "schema/bound_settings.hpp"

namespace cuelbo::cli {
namespace {

Json describe(const Difference& d) { return json::with_error(d.value, d.standard_error); }

Json describe(const Gap& gap) {
  Json json{
      {"total", describe(gap.total)},   {"optimiser", describe(gap.optimiser)},
      {"family", describe(gap.family)}, {"reliable", gap.reliable},
      {"gains", Json::object()},        {"advice", gap.advice ? Json(name(*gap.advice)) : Json()}};
  for (const RicherFamily& r : gap.richer)
    json["gains"][std::string(name(r.family))] = describe(r.gain);
  return json;
}

/// A command that fits models.
class Fitting : public Command {
 protected:
  Fitting(CLI::App& app, const std::string& name, const std::string& summary, bool several)
      : Command(app, name, summary) {
    take_models(several);
    option("--family", options_.family, "NAME",
           "meanfield, fullrank, softplus, symmetric, lowrank, student, mixture, flow, bernoulli "
           "or categorical (default: fullrank up to 200 unknowns)");
    option("--family-size", options_.family_size, "N",
           "The rank, degrees of freedom, components or layers");
    take_bound();
    option("--optimiser", options_.optimiser, "NAME", "auto (default), lbfgs or adam");
    option("--batch-rows", options_.batch_rows, "N", "Rows in each stochastic step (default: all)");

    option("--target-error", options_.target_error, "NATS",
           "Standard error to aim for (default 0.003)");
    option("--max-samples", options_.max_samples, "N",
           "Most draws for each figure (default: by the model's cost)");
    option("--max-iterations", options_.max_iterations, "N",
           "Most optimiser steps (default 2000, or 20000 for Adam)");
  }

  [[nodiscard]] FitOptions options() const {
    FitOptions seeded = options_;
    seeded.seed = seed_;
    detail::set_bound(seeded, k(), bound(Bound::Kind::elbo));
    return seeded;
  }

 private:
  FitOptions options_;
};

class FitCommand final : public Fitting {
 public:
  explicit FitCommand(CLI::App& app)
      : Fitting(app, "fit", "Fit a model and estimate its evidence", false) {
    arguments_.add_option("--save", save_, "Write the fit to this file")->type_name("FIT");
    CLI::Option* csv =
        arguments_
            .add_option("--csv", csv_,
                        "Write a latent-variable model's results for each row to this file")
            ->type_name("FILE");
    arguments_.add_option("--table", table_, "Write this table of results instead")
        ->type_name("NAME")
        ->needs(csv);
    arguments_.add_option("--predict", predict_, "New rows for a gp or an mlp to predict")
        ->type_name("DATA");
    option("--coverage", coverage_, "SHARE", "Of the intervals in the tables (default 0.95)");
    for (CLI::Option* own :
         {option("--rate", training_.rate, "X", "Adam's first rate (default: by the model)"),
          option("--round-steps", training_.round_steps, "N",
                 "Steps between looks at the progress"),
          option("--gradient", training_.gradient, "NAME",
                 "For a vae: dreg (default), stl, reparam, score, rloo or vimco"),
          option("--warm-up", training_.warm_up, "STEPS",
                 "Over which the KL term comes in (default: by the model)"),
          option("--validation", training_.validation, "SHARE",
                 "Of a vae's rows, kept back (default 0.15)"),
          option("--checkpoint", checkpoint_, "FILE", "Save training here, and resume from it"),
          option("--checkpoint-seconds", training_.checkpoint_seconds, "S",
                 "Time between saves (default 5)")}) {
      own->group("Options of networks");
    }
    arguments_.add_flag("--gap", gap_,
                        "Say where the gap to the evidence lies, by fitting richer families");
  }

 private:
  Output run(Context& context) override {
    if (arguments_.count("--table") > 0 && table_.empty())
      throw InputError("--table: the table's name is empty");
    const Model model = load_models().front();
    FitOptions chosen = options();
    if (arguments_.count("--predict") > 0)
      chosen.predict =
          detail::for_option("--predict", [&] { return read_table(predict_, read_options_); });
    chosen.coverage = coverage_;
    chosen.training = training_;
    chosen.training.checkpoint = checkpoint_;
    const Fit result = with_progress([&] { return fit(context, model, chosen); },
                                     checkpoint_.empty() ? "" : "; the same command resumes it");
    for (const std::string& message : result.warnings) warn(message);
    if (!save_.empty()) save_fit(result, save_);
    if (!csv_.empty())
      write_table(
          result.table(table_.empty() && !result.tables.empty() ? result.tables[0].name : table_),
          csv_);
    Output output{json::describe(result), to_text(result)};
    if (chosen.predict && csv_.empty()) output.text += "\n" + to_text(result.table("predictions"));
    if (gap_) {
      const Gap gap = explain_gap(context, model, result, seed_);
      output.json["gap"] = describe(gap);
      output.text += "\n" + to_text(gap);
    }
    if (wants_report()) output.plots = plots_of(context, model, result, seed_);
    return output;
  }

  std::string save_;
  std::string csv_;
  std::string table_;
  std::string predict_;
  std::string checkpoint_;
  TrainingOptions training_;
  double coverage_ = FitOptions().coverage;
  bool gap_ = false;
};

class CompareCommand final : public Fitting {
 public:
  explicit CompareCommand(CLI::App& app)
      : Fitting(app, "compare", "Rank models of the same observations by their evidence", true) {}

 private:
  Output run(Context& context) override {
    const std::vector<Model> models = load_models();
    const Comparison comparison =
        with_progress([&] { return compare(context, models, options()); });

    for (const ComparedModel& model : comparison.models) {
      for (const std::string& message : model.fit.warnings) {
        warn(model.fit.model.call + ": " + message);
      }
    }
    return {json::describe(comparison), to_text(comparison)};
  }
};

}  // namespace

std::unique_ptr<Command> fit_command(CLI::App& app) { return std::make_unique<FitCommand>(app); }

std::unique_ptr<Command> compare_command(CLI::App& app) {
  return std::make_unique<CompareCommand>(app);
}

}  // namespace cuelbo::cli
