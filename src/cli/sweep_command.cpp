#include <fmt/format.h>

#include "command.hpp"
#include "progress.hpp"
#include "sweep_text.hpp"

namespace cuelbo::cli {
namespace {

class SweepCommand final : public Command {
 public:
  explicit SweepCommand(CLI::App& app) : Command(app, "sweep", "Fit and rank many models at once") {
    take_data();
    CLI::Option* model = arguments_.add_option("MODEL", subsets_.call,
                                               "A call, every subset of whose terms is tried");
    const std::vector<CLI::Option*> of_subsets{
        option("--force", subsets_.force, "T,T...", "Terms that every model has"),
        arguments_.add_flag("--force-all", subsets_.force_all,
                            "Keep every term, so that only the grid varies"),
        option("--max-terms", subsets_.max_terms, "N", "Most terms in a model"),
        option("--likelihoods", subsets_.likelihoods, "L,L...", "Try each of these likelihoods"),
        option("--prior-scales", subsets_.prior_scales, "S,S...", "Try each of these prior scales"),
        option("--model-prior", subsets_.model_prior, "PRIOR",
               "uniform (default), bernoulli:P or beta-binomial[:A,B]"),
        option("--search", subsets_.search, "N",
               "Score at most N models, best first, instead of all")};
    CLI::Option* responses =
        option("--responses", repeats_.responses, "Y,Y...", "Fit MODEL to each of these columns");
    CLI::Option* groups = option("--by", repeats_.by, "COLUMN", "Fit MODEL to each group of rows")
                              ->excludes(responses);
    CLI::Option* listed =
        option("--models", list_, "FILE", "In place of MODEL: a file with one call on each line")
            ->excludes(model, responses, groups);
    for (CLI::Option* own : of_subsets) own->excludes(responses, groups, listed);

    option("--top", options_.top, "N", "Models to report (default 10, or all that are not ranked)");
    option("--target-error", options_.target_error, "NATS",
           "Standard error to aim for in those (default 0.003)");
    option("--csv", csv_, "FILE", "Write every model's row");
    CLI::Option* checkpoint =
        option("--checkpoint", checkpoint_, "FILE", "Save work here, and resume from it");
    option("--checkpoint-seconds", options_.checkpoint_seconds, "S",
           "Time between saves (default 5)")
        ->needs(checkpoint);
    take_drop_missing();
    take_sharing();
  }

 private:
  Output run(Context& context) override {
    if (given("MODEL") == given("--models")) throw InputError("give a MODEL, or --models FILE");
    if (given("--search") && subsets_.search < 1) throw InputError("--search must be 1 or more");
    options_.seed = seed_;
    options_.model = model_options_;
    options_.sharing = launch().sharing();
    options_.csv = csv_;
    options_.checkpoint = checkpoint_;
    repeats_.call = subsets_.call;
    for (std::string& response : repeats_.responses) std::erase(response, '`');
    const Table table = load_table();

    const Sweep result =
        with_progress([&] { return sweep_table(context, table); },
                      checkpoint_.empty() ? "; with --checkpoint, a sweep can resume"
                                          : "; the same command resumes it");
    if (result.resumed > 0)
      note(fmt::format("{} models were resumed from {}.", result.resumed, checkpoint_));
    for (const std::string& message : result.warnings) warn(message);
    if (result.failed == result.evaluated)
      throw InputError("every model failed, the first because: " + result.troubled.at(0).failure);
    return {json::describe(result), to_text(result)};
  }

  Sweep sweep_table(Context& context, const Table& table) const {
    if (given("--models"))
      return sweep_calls(context, table,
                         detail::for_option("--models", [&] { return read_calls(list_); }),
                         options_);
    if (given("--responses") || given("--by"))
      return sweep_repeats(context, table, repeats_, options_);
    return sweep_subsets(context, table, subsets_, options_);
  }

  [[nodiscard]] bool given(const std::string& flag) const { return arguments_.count(flag) > 0; }

  Subsets subsets_;
  Repeats repeats_;
  SweepOptions options_;
  std::string list_;
  std::string csv_;
  std::string checkpoint_;
};

}  // namespace

std::unique_ptr<Command> sweep_command(CLI::App& app) {
  return std::make_unique<SweepCommand>(app);
}

}  // namespace cuelbo::cli
