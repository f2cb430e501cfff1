#include <fmt/format.h>

#include "command.hpp"
#include "text_table.hpp"

namespace cuelbo::cli {
namespace {

bool is_discrete(const Approximation& q) {
  return q.family() == Family::bernoulli || q.family() == Family::categorical;
}

std::string gradient_table(const Model& model, const Approximation& q,
                           const std::vector<double>& gradient) {
  const std::vector<Parameter>& parameters = model.info().parameters;
  const std::size_t dim = parameters.size();
  if (is_discrete(q)) {
    TextTable table("<>", {"Gradient", "In the logit"});
    for (std::size_t i = 0; i < dim; ++i)
      table.add({parameters[i].name, format_fixed(gradient[i], 6)});
    return table.str();
  }
  TextTable table("<>>", {"Gradient", "In the mean", "In the scale's parameter"});
  for (std::size_t i = 0; i < dim; ++i) {
    table.add({parameters[i].positive ? "log " + parameters[i].name : parameters[i].name,
               fmt::format("{:.4g}", gradient[i]), fmt::format("{:.4g}", gradient[dim + i])});
  }
  return table.str() + (gradient.size() > 2 * dim
                            ? fmt::format("--json gives all {} entries.\n", gradient.size())
                            : "");
}

std::int64_t group_size(const Bound& bound, const Estimate& e) {
  return bound.kind == Bound::Kind::cubo ? e.samples : bound.k;
}

std::string bound_table(const Bound& bound, const Estimate& e) {
  TextTable table("<>>>", {"Quantity", "K", "Nats", "SE"});
  const auto add = [&](std::string_view label, const std::string& k, const auto& figure) {
    table.add(
        {spaced(label), k, format_fixed(figure.value, 4), format_error(figure.standard_error)});
  };
  for (const CurvePoint& point : e.curve) add(name(bound.kind), std::to_string(point.k), point);
  if (e.curve.empty()) add(name(bound.kind), std::to_string(group_size(bound, e)), e);
  for (const Part& part : e.parts) add(part.name, "", part);
  if (e.samples == 0) return table.str() + "Summed over every outcome, and so exact.\n";
  return fmt::format("{}Meaning: {}. From {} draws{}; {}.\n", table.str(), spaced(name(e.meaning)),
                     e.samples, e.pareto_k ? fmt::format(", Pareto k-hat {:.2f}", *e.pareto_k) : "",
                     e.reliable ? "reliable" : "NOT RELIABLE");
}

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
    if (const std::int64_t size = options_.bound.k;
        size > 0 && arguments_.count("--samples") == 0) {
      constexpr std::int64_t kLeastGroups = 32;
      options_.samples =
          std::max(options_.samples / size, kLeastGroups) * std::min<std::int64_t>(size, 1 << 24);
    }
    refuse_without("--scrambles", options_.sampling == Sampling::rqmc, "--sampling rqmc");
    refuse_without("--batches", options_.batch_rows != 0, "--batch-rows");
    refuse_without("--temperature", options_.gradient == Gradient::gumbel, "--gradient gumbel");
    if (arguments_.count("--q") == 0 && probabilities_.empty()) throw InputError("--q is required");
    const Approximation q = probabilities_.empty() ? load_approximation(fit_, model)
                                                   : Approximation::categorical({probabilities_});
    if (is_discrete(q) && arguments_.count("--gradient") == 0) options_.gradient = Gradient::vimco;
    const Estimate e = launch().is_shared()
                           ? estimate_shared(context, model, q, options_, launch().sharing())
                           : estimate(context, model, q, options_);
    if (e.biased) warn("The value and the gradient are those of a relaxation, and are biased.");
    if (!e.reliable) warn("This estimate rests on too few of its draws to be trusted.");
    Json json{{"model", model.info().call},
              {"rows", model.info().observations.rows},
              {"dropped_rows", model.info().observations.dropped_rows}};
    json.update(json::describe(options_.bound, e));
    return {json, bound_table(options_.bound, e) +
                      (e.gradient.empty() ? "" : "\n" + gradient_table(model, q, e.gradient))};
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
