#include <fmt/format.h>

#include "command.hpp"
#include "estimate_text.hpp"

namespace cuelbo::cli {
namespace {

class EstimateCommand final : public Command {
 public:
  explicit EstimateCommand(CLI::App& app)
      : Command(app, "estimate", "Estimate a bound and its gradient at a saved fit") {
    take_models(false);
    CLI::Option* saved =
        arguments_.add_option("--q", fit_, "A file from fit --save")->type_name("FIT");
    option("--probabilities", probabilities_, "P,P...",
           "In place of --q, for a discrete model of one choice")
        ->excludes(saved);
    option("--samples", options_.samples, "S", "All draws, a multiple of K (default: about 16384)");
    take_bound();
    option("--gradient", options_.gradient, "NAME",
           "reparam (default), stl, dreg, score, rloo, vimco, linearised, local or none; for a "
           "discrete q, vimco (default), rloo, score, exact or gumbel");
    option("--temperature", options_.temperature, "X", "For gumbel (default 0.5)");
    arguments_.add_flag("--exact-entropy", options_.exact_entropy,
                        "Use a normal q's entropy in closed form");
    arguments_.add_flag("--split", options_.split, "Split the ELBO into likelihood and KL terms");
    arguments_.add_flag("--curve", options_.curve, "Also give the bound at K = 1, 2, 4, ...");
    option("--batch-rows", options_.batch_rows, "N", "Rows in each minibatch (default: all)");
    option("--batches", options_.batches, "N", "Minibatches that share the draws (default 16)");
    option("--sampling", options_.sampling, "NAME", "iid (default), antithetic or rqmc");
    option("--scrambles", options_.scrambles, "N", "Independent scrambles under rqmc (default 32)");
    take_sharing();
  }

 private:
  Output run(Context& context) override {
    const Model model = load_models().front();
    options_.bound =
        bound(k() || options_.curve ? Bound::Kind::importance_weighted : Bound::Kind::elbo);
    options_.seed = seed_;
    if (arguments_.count("--samples") > 0 && options_.samples == 0)
      throw InputError("--samples must be 1 or more");
    refuse_without("--scrambles", options_.sampling == Sampling::rqmc, "--sampling rqmc");
    refuse_without("--batches", options_.batch_rows != 0, "--batch-rows");
    refuse_without("--temperature", options_.gradient == Gradient::gumbel, "--gradient gumbel");
    if (arguments_.count("--q") == 0 && probabilities_.empty()) throw InputError("--q is required");
    const Approximation q = probabilities_.empty() ? load_approximation(fit_, model)
                                                   : Approximation::categorical({probabilities_});
    const Estimate e = estimate_shared(context, model, q, options_, launch().sharing());
    if (e.biased) warn("The value and the gradient are those of a relaxation, and are biased.");
    if (!e.reliable) warn("This estimate rests on too few of its draws to be trusted.");
    Json json{{"model", model.info().call},
              {"rows", model.info().observations.rows},
              {"dropped_rows", model.info().observations.dropped_rows}};
    json.update(json::describe(options_.bound, e));
    return {json, to_text(model, q, options_.bound, e)};
  }

  void refuse_without(const std::string& flag, bool applies, std::string_view needed) const {
    if (arguments_.count(flag) > 0 && !applies)
      throw InputError(fmt::format("{} needs {}", flag, needed));
  }

  std::string fit_;
  std::vector<double> probabilities_;
  EstimateOptions options_;
};

}  // namespace

std::unique_ptr<Command> estimate_command(CLI::App& app) {
  return std::make_unique<EstimateCommand>(app);
}

}  // namespace cuelbo::cli
