#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "schema/posterior_text.hpp"
#include "schema/result_text.hpp"
#include "schema/text_table.hpp"

namespace cuelbo::schema {
namespace {

std::string_view explain(Stop stop) {
  switch (stop) {
    case Stop::converged:
      return "converged: further work no longer gains";
    case Stop::iteration_limit:
      return "NOT CONVERGED: the iteration limit was reached";
    case Stop::sample_limit:
      return "NOT CONVERGED: the optimum still moves with the most draws allowed";
    case Stop::diverged:
      return "NOT CONVERGED: training kept diverging";
    case Stop::stalled:
      break;
  }
  return "NOT CONVERGED: no step improves the objective";
}

std::string format_pareto_k(const Evidence& evidence) {
  return evidence.pareto_k ? format_fixed(*evidence.pareto_k, 2) : "n/a";
}

std::string verdict(bool reliable) { return reliable ? "yes" : "NO"; }

std::string verdict(const ComparedModel& model) {
  if (model.evidence_kind == EvidenceKind::evidence)
    return verdict(model.fit.log_evidence.reliable);
  return model.evidence_kind == EvidenceKind::lower_bound
             ? "NO: a lower bound"
             : fmt::format("NO: {}", name(model.evidence_kind));
}

std::string format_bayes_factor(const ComparedModel& model) {
  if (!model.log_bayes_factor_meaning) return "n/a";
  return (model.log_bayes_factor_meaning == Meaning::lower_bound ? ">" : "") +
         format_fixed(model.log_bayes_factor, 2);
}

std::string format_probability(double probability) {
  if (std::isnan(probability)) return "none";
  return probability < 5e-4 ? "<0.001" : format_fixed(probability, 3);
}

std::string describe_success(const Observations& seen) {
  if (seen.success.empty()) return "";
  return printable(fmt::format("The model is of the probability that {} is {}.", seen.response,
                               seen.success)) +
         "\n";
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

std::string parts_table(const std::vector<Figure>& parts, const std::string& heading,
                        const std::string& unit) {
  if (parts.empty()) return "";
  TextTable table("<>>", {heading, unit, "SE"});
  for (const Figure& part : parts)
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

/// Only the methods for hard posteriors are worth a line.
std::string describe_method(Evidence::Method method) {
  using enum Evidence::Method;
  if (method == importance || method == exact || method == bridge || method == bound) return "";
  return fmt::format("Evidence method: {}.\n", name(method));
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
  if (figures.k > 1)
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
  // An exact figure, or a bound with no estimate behind it, has no weights to diagnose.
  if (!(figures.log_evidence.ess > 0)) return table.str();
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
      "{}\n{}; {}{} iteration{}, {}.\n\n{}{}{}", printable(fit.model.call),
      describe_rows(fit.model.observations),
      fit.q.dim() == 0 ? "" : fmt::format("{} approximation; ", name(fit.q.family())),
      fit.iterations, fit.iterations == 1 ? "" : "s", explain(fit.stop),
      posterior_table(fit) + describe_success(fit.model.observations) +
          (fit.posterior.empty() ? "" : "\n") + topics_table(fit),
      bounds_table(fit) + describe_method(fit.log_evidence.method) +
          (fit.model.observations.bayes_factor ? kBayesFactorNote : ""),
      describe_loo(fit) + latent_results(fit));
}

std::string to_text(const Table& table) {
  const std::vector<std::string> names = table.column_names();
  std::string alignment;
  std::vector<std::vector<std::string>> rows(table.rows());
  for (const std::string& column : names) {
    const bool is_text = table.is_text(column);
    alignment += is_text ? '<' : '>';
    const std::vector<std::string> text = is_text ? table.text(column) : std::vector<std::string>();
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const double x = is_text ? 0 : table.numbers(column)[i];
      rows[i].push_back(is_text         ? text[i]
                        : std::isnan(x) ? "NA"
                                        : fmt::format("{:.{}g}", x, x == std::floor(x) ? 15 : 5));
    }
  }
  TextTable out(alignment, names);
  for (std::vector<std::string>& row : rows) out.add(std::move(row));
  return out.str();
}

std::string to_text(const Scores& scores) {
  const Table& top = scores.strangest;
  const std::vector<std::string> names = top.column_names();
  // The row's number, and the first two columns that passed through.
  const auto labels = std::span(names).first(std::min<std::size_t>(
      3, static_cast<std::size_t>(std::ranges::find(names, "score") - names.begin())));
  Table shown;
  for (const std::string& column : labels)
    top.is_text(column) ? shown.add_text(column, top.text(column))
                        : shown.add_numbers(column, top.numbers(column));
  const auto add = [&](const std::string& heading, const auto& cell) {
    std::vector<std::string> cells(top.rows());
    for (std::size_t i = 0; i < top.rows(); ++i) cells[i] = cell(i);
    shown.add_text(std::ranges::count(labels, heading) > 0 ? heading + " " : heading, cells);
  };
  add("Score", [&](std::size_t i) { return format_fixed(top.numbers("score")[i], 2); });
  add("SE", [&](std::size_t i) { return format_error(top.numbers("se")[i]); });
  add("Reliable", [&](std::size_t i) { return verdict(top.numbers("reliable")[i] == 1); });
  add("Alarm", [&](std::size_t i) { return top.numbers("alarm")[i] == 1 ? "yes" : "no"; });
  std::vector<std::vector<std::string>> columns;
  while (std::ranges::count(names, fmt::format("excess{}", columns.size() + 1)) > 0)
    columns.push_back(top.text(fmt::format("column{}", columns.size() + 1)));
  add("Columns, with nats over the usual", [&](std::size_t i) {
    std::vector<std::string> parts;
    parts.reserve(columns.size());
    for (std::size_t j = 0; j < columns.size(); ++j)
      parts.push_back(fmt::format("{} {}", columns[j][i],
                                  format_fixed(top.numbers(fmt::format("excess{}", j + 1))[i], 1)));
    return fmt::format("{}", fmt::join(parts, ", "));
  });
  return fmt::format(
      "{}. A score is -log p(x) in nats.\nAlarms: {}, above the threshold of {}, which {:.2g}% of "
      "ordinary rows pass.\n{}{}",
      describe_rows({"", static_cast<std::size_t>(scores.rows),
                     static_cast<std::size_t>(scores.dropped_rows)}),
      scores.alarms, format_fixed(scores.threshold, 2), 100 * scores.false_alarms,
      top.rows() == 0 ? "" : "\n" + to_text(shown),
      parts_table(scores.figures, "Mean of the rows", "Nats"));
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
               format_error(evidence.standard_error), format_bayes_factor(*model),
               format_probability(model->probability), format_fixed(fit.elbo.value, 2),
               format_fixed(evidence.value - fit.elbo.value, 3), format_pareto_k(evidence),
               verdict(*model)});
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
  for (const std::string& note : comparison.notes) notes += note + "\n";
  if (std::ranges::any_of(comparison.models, [](const ComparedModel& m) {
        return !std::isnan(m.probability) && !m.fit.log_evidence.reliable;
      }))
    notes += "Some evidence is unreliable, and so are the probabilities.\n";
  const Observations& observations = ranked.front()->fit.model.observations;
  if (observations.bayes_factor) notes += kBayesFactorNote;
  notes += describe_loo(comparison) + describe_sensitivity(comparison);
  return fmt::format(
      "Models of {}, {}, equally likely beforehand.\n\n{}{}\n{}",
      observations.response == "." ? "every column" : printable(observations.response),
      describe_rows(observations), table.str(), notes, legend);
}

std::vector<std::string> warnings_of(const Comparison& comparison) {
  std::vector<std::string> warnings;
  for (const ComparedModel& model : comparison.models) {
    for (const std::string& message : model.fit.warnings)
      warnings.push_back(model.fit.model.call + ": " + message);
  }
  return warnings;
}

std::vector<std::string> warnings_of(const std::vector<Model>& models) {
  std::vector<std::string> warnings;
  const Observations& observations = models.at(0).info().observations;
  if (observations.dropped_rows > 0)
    warnings.push_back("Using " + describe_rows(observations) + ".");
  for (const Model& model : models)
    warnings.insert(warnings.end(), model.info().warnings.begin(), model.info().warnings.end());
  return warnings;
}

std::string describe_rows(const Observations& observations) {
  std::string rows = fmt::format("{} row{}", observations.rows, observations.rows == 1 ? "" : "s");
  if (observations.dropped_rows == 0) return rows;
  return fmt::format("{} ({} dropped for missing values)", rows, observations.dropped_rows);
}

}  // namespace cuelbo::schema
