#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "schema/result_text.hpp"
#include "schema/text_table.hpp"

namespace cuelbo::schema {
namespace {

std::string label_of(const SweptModel& model) {
  return model.group.empty() ? model.call : model.group;
}

std::string models_table(const Sweep& sweep) {
  const std::string& outline = sweep.models[0].outline;
  const bool by_terms =
      sweep.ranked && !outline.empty() &&
      std::ranges::all_of(sweep.models, [&](const SweptModel& m) { return m.outline == outline; });
  const bool grouped = !sweep.models[0].group.empty();
  TextTable table("<>>>>><<",
                  {sweep.ranked ? "Rank" : "No.", sweep.bayes_factors ? "Log BF" : "Log evidence",
                   "SE", sweep.ranked ? "Probability" : "", "ELBO", "Gap", "Status",
                   by_terms  ? "Terms"
                   : grouped ? "Group"
                             : "Model"});
  for (const SweptModel& m : sweep.models) {
    const Evidence& e = m.log_evidence;
    const auto figure = [&](const std::string& text) {
      return m.status == ModelStatus::failed ? "" : text;
    };
    table.add({fmt::format("{}{}", m.rank, m.too_close_to_next ? "=" : ""),
               figure(format_fixed(e.value, 3)), figure(format_error(e.standard_error)),
               figure(!sweep.ranked               ? ""
                      : std::isnan(m.probability) ? "none"
                      : m.probability < 5e-5      ? "<0.0001"
                                                  : format_fixed(m.probability, 4)),
               figure(format_fixed(m.elbo, 3)), figure(format_fixed(e.value - m.elbo, 3)),
               m.evidence_kind == EvidenceKind::evidence ? std::string(name(m.status))
                                                         : spaced(name(m.evidence_kind)),
               !by_terms         ? label_of(m)
               : m.terms.empty() ? "(none)"
                                 : fmt::format("{}", fmt::join(m.terms, " + "))});
  }
  std::string text = table.str();
  if (by_terms || grouped)
    text += fmt::format("Each is {}.\n", printable(grouped ? sweep.models[0].call : outline));
  if (std::ranges::any_of(sweep.models, &SweptModel::too_close_to_next))
    text += "= marks a rank that is too close to the next to call.\n";
  return sweep.bayes_factors ? text + kBayesFactorNote : text;
}

std::string inclusion_table(const Sweep& sweep) {
  TextTable table("<>>", {"Term", "Inclusion", "SE"});
  for (const Inclusion& own : sweep.inclusion)
    table.add({own.term, format_fixed(own.probability, 4), format_fixed(own.standard_error, 4)});
  return sweep.inclusion.empty() ? "" : "\n" + table.str();
}

std::string coefficients_table(const Sweep& sweep) {
  TextTable table("<>>>", {"Averaged coefficient", "Mean", "SD", "SE"});
  for (const AveragedCoefficient& c : sweep.coefficients) {
    table.add({c.name, format_beside(c.mean, c.sd), format_beside(c.sd, c.sd),
               format_beside(c.standard_error, c.sd)});
  }
  return sweep.coefficients.empty() ? "" : "\n" + table.str();
}

std::string troubles(const Sweep& sweep) {
  constexpr int kShown = 5;
  std::string text;
  for (const auto& [status, count] : {std::pair{ModelStatus::failed, sweep.failed},
                                      {ModelStatus::unreliable, sweep.unreliable}}) {
    int shown = 0;
    for (const SweptModel& m : sweep.troubled) {
      if (m.status != status || shown++ >= kShown) continue;
      text += printable(fmt::format("{}: {}{}{}", name(status), label_of(m),
                                    m.failure.empty() ? "" : ": ", m.failure)) +
              "\n";
    }
    if (count > kShown)
      text += fmt::format("... and {} more, which --csv lists.\n", count - kShown);
  }
  return text.empty() ? "" : "\n" + text;
}

std::string coverage(const Sweep& sweep) {
  if (!sweep.search) return "";
  return fmt::format(
      "This was a search among up to {:.6g} models, and probabilities are among those that it "
      "scored.\n"
      "Models with every neighbour scored hold {:.1f}% of that; its last quarter found {:.1f}%.\n",
      sweep.search->possible, 100 * sweep.search->explored, 100 * sweep.search->found_late);
}

}  // namespace

std::string to_text(const Sweep& sweep) {
  return fmt::format("{} model{}: {} failed, {} unreliable.{}\n{}\n{}{}{}{}", sweep.evaluated,
                     sweep.evaluated == 1 ? "" : "s", sweep.failed, sweep.unreliable,
                     sweep.reliable ? "" : " NOT RELIABLE as a whole.", coverage(sweep),
                     models_table(sweep), inclusion_table(sweep), coefficients_table(sweep),
                     troubles(sweep));
}

}  // namespace cuelbo::schema
