#include "fit_text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "command.hpp"
#include "text_table.hpp"

namespace cuelbo::cli {
namespace {

std::string_view explain(Stop stop) {
  switch (stop) {
    case Stop::converged:
      return "converged: further work no longer gains";
    case Stop::iteration_limit:
      return "NOT CONVERGED: the iteration limit was reached";
    case Stop::sample_limit:
      return "NOT CONVERGED: the optimum still moves with the most draws allowed";
    case Stop::stalled:
      break;
  }
  return "NOT CONVERGED: no step improves the objective";
}

std::string format_pareto_k(const Evidence& evidence) {
  return evidence.pareto_k ? format_fixed(*evidence.pareto_k, 2) : "n/a";
}

std::string verdict(bool reliable) { return reliable ? "yes" : "NO"; }

bool is_standardised(const ModelInfo& model) {
  return std::ranges::any_of(model.parameters,
                             [](const Parameter& p) { return p.centre != 0 || p.scale != 1; });
}

std::string posterior_table(const Fit& fit) {
  if (fit.posterior.empty()) return "";
  const std::vector<Parameter>& parameters = fit.model.parameters;
  TextTable table("<>><", {"Parameter", "Mean", "SD", parameters.empty() ? "" : "Prior"});
  for (std::size_t i = 0; i < fit.posterior.size(); ++i) {
    const Marginal& m = fit.posterior[i];
    table.add({m.name, format_beside(m.mean, m.sd), format_beside(m.sd, m.sd),
               i < parameters.size() ? parameters[i].prior : ""});
  }
  return table.str() + (is_standardised(fit.model)
                            ? "Coefficients are per standard deviation of each column.\n\n"
                            : "\n");
}

std::string topics_table(const Fit& fit) {
  const auto found = std::ranges::find(fit.tables, "topics", &NamedTable::name);
  if (found == fit.tables.end()) return "";
  TextTable table(">><", {"Topic", "Share", "Most telling words"});
  const std::vector<std::string> words = found->table.text("words");
  for (std::size_t i = 0; i < words.size(); ++i)
    table.add({std::to_string(i + 1), format_fixed(found->table.numbers("share")[i], 3), words[i]});
  return table.str() + "\n";
}

std::string parts_table(const std::vector<Part>& parts, const std::string& heading,
                        const std::string& unit) {
  if (parts.empty()) return "";
  TextTable table("<>>", {heading, unit, "SE"});
  for (const Part& part : parts)
    table.add({spaced(part.name), format_fixed(part.value, 3), format_error(part.standard_error)});
  return "\n" + table.str();
}

/// Such as "a = 1.2, b = 30".
std::string describe_tuned(const Fit& fit) {
  std::vector<std::string> values;
  values.reserve(fit.tuned.size());
  for (std::size_t i = 0; i < fit.tuned.size(); ++i)
    values.push_back(fmt::format("{} = {:.4g}", fit.model.tuned[i].name, fit.tuned[i]));
  return printable(fmt::format("Optimised, not integrated: {}", fmt::join(values, ", ")));
}

/// What only latent-variable models have.
std::string latent_results(const Fit& fit) {
  std::string lines;
  if (!fit.tuned.empty()) lines += describe_tuned(fit) + ".\n";
  if (!fit.model.priors.empty())
    lines += printable(fmt::format("Priors: {}.", fmt::join(fit.model.priors, "; "))) + "\n";
  for (const std::string& note : fit.notes) lines += printable(note) + "\n";
  return parts_table(fit.bounds, "Bounds side by side", "Nats") +
         parts_table(fit.figures, "Figure", "Value") + (lines.empty() ? "" : "\n" + lines);
}

/// For a fit, or a summary of weights.
template <class Figures>
std::string bounds_table(const Figures& figures) {
  TextTable table("<>>><", {"Quantity", "Nats", "SE", "Draws", "Reliable"});
  const auto add = [&](const std::string& label, const auto& e) {
    table.add({label, format_fixed(e.value, 3), format_error(e.standard_error),
               std::to_string(e.samples), verdict(e.reliable)});
  };
  add("ELBO", figures.elbo);
  add(fmt::format("Importance-weighted bound (K = {})", figures.k), figures.iw_bound);
  if constexpr (std::is_same_v<Figures, Fit>) {
    if (figures.bound.kind != Bound::Kind::elbo) {
      add(fmt::format("Optimised: {} ({})", name(figures.bound.kind),
                      spaced(name(figures.objective.meaning))),
          figures.objective);
    }
  }
  add(figures.log_evidence.lower_bound ? "Log evidence, at least" : "Log evidence",
      figures.log_evidence);
  if (figures.log_evidence.samples == 0) return table.str();
  return table.str() + fmt::format("Pareto k-hat {}, effective sample size {:.0f}.\n",
                                   format_pareto_k(figures.log_evidence), figures.log_evidence.ess);
}

/// Such as "a, b: Normal(0, 10); sigma: HalfNormal(10)".
std::string describe_priors(const ModelInfo& model) {
  const std::vector<Parameter>& all = model.parameters;
  std::vector<std::string> runs;
  for (auto first = all.begin(); first != all.end();) {
    const auto last =
        std::find_if(first, all.end(), [&](const Parameter& p) { return p.prior != first->prior; });
    const auto count = last - first;
    const std::string names = count == 1   ? first->name
                              : count == 2 ? first->name + " and " + (last - 1)->name
                                           : first->name + " to " + (last - 1)->name;
    runs.push_back(fmt::format("{} for {}", first->prior,
                               last - first == std::ssize(all) ? "all coefficients" : names));
    first = last;
  }
  if (std::ranges::all_of(all, &std::string::empty, &Parameter::prior)) runs.clear();
  runs.insert(runs.end(), model.priors.begin(), model.priors.end());
  if (runs.empty()) return "none";
  return fmt::format("{}{}", fmt::join(runs, "; "),
                     is_standardised(model) ? ", on standardised columns" : "");
}

}  // namespace

std::string to_text(const Fit& fit) {
  return fmt::format(
      "{}\n{}; {}{} iterations, {}.\n\n{}{}{}", printable(fit.model.call),
      describe_rows(fit.model.observations),
      fit.q.dim() == 0 ? "" : fmt::format("{} approximation; ", name(fit.q.family())),
      fit.iterations, explain(fit.stop), posterior_table(fit) + topics_table(fit),
      bounds_table(fit) + (fit.model.observations.bayes_factor ? kBayesFactorNote : ""),
      latent_results(fit));
}

std::string to_text(const WeightsSummary& summary) { return bounds_table(summary); }

std::string to_text(const Gap& gap) {
  TextTable table("<>>", {"Gap", "Nats", "SE"});
  const auto add = [&](const std::string& label, const Difference& d) {
    table.add({label, format_fixed(d.value, 3), format_error(d.standard_error)});
  };
  add("Log evidence less the ELBO", gap.total);
  add("  left by the optimiser", gap.optimiser);
  add("  beyond the family", gap.family);
  for (const RicherFamily& r : gap.richer) add(fmt::format("Gained by {}", name(r.family)), r.gain);
  return table.str() +
         (gap.advice ? fmt::format("To close most of what can be closed, use --family {}.\n",
                                   name(*gap.advice))
                     : "No richer family gains enough to matter.\n") +
         (gap.reliable ? "" : "The log evidence is unreliable, so the gap may be larger.\n");
}

std::string to_text(const Comparison& comparison) {
  std::vector<const ComparedModel*> ranked(comparison.models.size());
  for (const ComparedModel& model : comparison.models) ranked[model.rank - 1] = &model;

  TextTable table("<>>>>>>><", {"Rank", "Log evidence", "SE", "Log BF", "Probability", "ELBO",
                                "Gap", "k-hat", "Reliable"});
  std::string legend;
  std::string notes;
  for (const ComparedModel* model : ranked) {
    const Fit& fit = model->fit;
    const Evidence& evidence = fit.log_evidence;
    table.add({std::to_string(model->rank), format_fixed(evidence.value, 2),
               format_error(evidence.standard_error), format_fixed(model->log_bayes_factor, 2),
               model->probability < 5e-4 ? "<0.001" : format_fixed(model->probability, 3),
               format_fixed(fit.elbo.value, 2), format_fixed(evidence.value - fit.elbo.value, 3),
               format_pareto_k(evidence),
               evidence.lower_bound ? "NO: a lower bound" : verdict(evidence.reliable)});
    legend += fmt::format("{:<6}{}\n      Priors: {}\n", model->rank, printable(fit.model.call),
                          printable(describe_priors(fit.model)));
    if (!fit.tuned.empty()) legend += "      " + describe_tuned(fit) + "\n";
    for (const std::size_t other : model->too_close_to) {
      const std::size_t rank = comparison.models[other].rank;
      if (rank < model->rank) continue;
      notes += fmt::format(
          "Ranks {} and {} are too close to call: their difference is within its error.\n",
          model->rank, rank);
    }
  }
  if (!comparison.reliable) notes += "Some evidence is unreliable, and so are the probabilities.\n";
  const Observations& observations = ranked.front()->fit.model.observations;
  if (observations.bayes_factor) notes += kBayesFactorNote;
  return fmt::format("Models of {}, {}, equally likely beforehand.\n\n{}{}\n{}",
                     printable(observations.response), describe_rows(observations), table.str(),
                     notes, legend);
}

}  // namespace cuelbo::cli
