#include "schema/posterior_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "data/table_parts.hpp"
#include "schema/result_text.hpp"
#include "schema/text_table.hpp"

namespace cuelbo::schema {
namespace {

std::string list_rows(const std::vector<std::int64_t>& rows) {
  constexpr std::size_t kMostListed = 10;
  const auto listed = std::span(rows).first(std::min(rows.size(), kMostListed));
  return fmt::format(
      "{}{}", fmt::join(listed, ", "),
      rows.size() > kMostListed ? fmt::format(" and {} more", rows.size() - kMostListed) : "");
}

std::string format_known(double value) {
  return std::isnan(value) ? "unknown" : format_fixed(value, 2);
}

}  // namespace

bool is_standardised(const ModelInfo& model) {
  return std::ranges::any_of(model.parameters,
                             [](const Parameter& p) { return p.centre != 0 || p.scale != 1; });
}

std::string posterior_table(const Fit& fit) {
  if (fit.posterior.empty()) return "";
  const std::vector<Parameter>& parameters = fit.model.parameters;
  const std::string heading = parameters.empty() ? "" : "Prior";
  // A simplex reports one more value than it has unknowns, so places need not match.
  std::unordered_map<std::string_view, std::string> priors;
  for (const Parameter& own : parameters) priors[own.name] = own.prior;
  const auto prior_of = [&](std::size_t i) {
    return fit.posterior.size() == parameters.size() ? parameters[i].prior
                                                     : priors[fit.posterior[i].name];
  };
  const bool scaled = is_standardised(fit.model);
  if (fit.summary.empty()) {
    TextTable table("<>><", {"Parameter", "Mean", "SD", heading});
    for (std::size_t i = 0; const Marginal& m : fit.posterior)
      table.add({m.name, format_beside(m.mean, m.sd), format_beside(m.sd, m.sd), prior_of(i++)});
    return table.str() +
           (scaled ? "Coefficients are per standard deviation of each column.\n" : "");
  }
  TextTable table("<>>>>><",
                  {"Parameter", "Mean", "SD", fmt::format("{:.4g}%", 50 * (1 - fit.coverage)),
                   "Median", fmt::format("{:.4g}%", 50 * (1 + fit.coverage)), heading});
  for (std::size_t i = 0; const ParameterSummary& own : fit.summary) {
    // A heavy tail can make the sd far larger than the median.
    const double width = own.median > own.low ? std::min(own.sd, own.median - own.low) : own.sd;
    table.add({own.name, format_beside(own.mean, own.sd), format_beside(own.sd, own.sd),
               format_beside(own.low, width), format_beside(own.median, width),
               format_beside(own.high, own.sd), prior_of(i++)});
  }
  return table.str() + (scaled ? "Coefficients are in their columns' own units, and priors are for "
                                 "standardised columns.\n"
                               : "");
}

std::string describe_loo(const Fit& fit) {
  if (!fit.loo) return "";
  const LeaveOneOut& loo = *fit.loo;
  TextTable table("<>>>><",
                  {"Leave-one-out", "Nats", "SE", "Monte Carlo SE", "Parameters", "Reliable"});
  table.add({"Log predictive density", format_fixed(loo.value, 2), format_error(loo.standard_error),
             format_error(loo.monte_carlo_error), format_fixed(loo.effective_parameters, 1),
             loo.reliable ? "yes" : "NO"});
  return "\n" + table.str() +
         (loo.influential.empty()
              ? "No row is influential.\n"
              : fmt::format("Influential rows: {}. Refitted without each of {}.\n",
                            list_rows(loo.influential), loo.refits));
}

std::string describe_loo(const Comparison& comparison) {
  if (!comparison.loo_agrees) return "";
  std::vector<const ComparedModel*> ranked(comparison.models.size());
  for (const ComparedModel& model : comparison.models) ranked[model.rank - 1] = &model;
  TextTable table("<>>>><<", {"Rank", "Leave-one-out", "SE", "Difference", "SE", "Reliable",
                              "Influential rows"});
  std::size_t preferred = 0;
  for (const ComparedModel* model : ranked) {
    const LeaveOneOut& loo = model->fit.loo.value();
    const Figure& difference = model->loo_difference.value();
    if (preferred == 0 && difference.value == 0) preferred = model->rank;
    table.add({std::to_string(model->rank), format_fixed(loo.value, 2),
               format_error(loo.standard_error), format_fixed(difference.value, 2),
               format_error(difference.standard_error), loo.reliable ? "yes" : "NO",
               list_rows(loo.influential)});
  }
  if (*comparison.loo_agrees)
    return "\n" + table.str() + "Leave-one-out prefers the same model as the evidence.\n";
  const Figure& behind = ranked[0]->loo_difference.value();
  return fmt::format(
      "\n{}The two disagree: leave-one-out prefers rank {}, by {} two standard errors.\n",
      table.str(), preferred,
      -behind.value > 2 * behind.standard_error ? "more than" : "less than");
}

std::string describe_sensitivity(const Comparison& comparison) {
  if (!comparison.sensitivity) return "";
  const RankingSensitivity& own = *comparison.sensitivity;
  return fmt::format(
      "\nWith priors {:g} times wider or narrower, {}{}.\n"
      "The log Bayes factor of rank 1 over rank 2 is {} with all of them wider, and {} with all "
      "narrower.\n"
      "The prior that matters most is that of {}.\n",
      own.factor,
      own.ranking_survives ? "the ranking stays the same"
      : own.best_survives  ? "the best model stays the same, but others change places"
                           : "ANOTHER MODEL CAN WIN",
      own.complete ? "" : ", as far as that could be checked", format_known(own.wider),
      format_known(own.narrower), printable(own.prior));
}

std::string to_text(const Predictions& predictions, const Table& first_rows) {
  const auto shown = static_cast<std::int64_t>(first_rows.rows());
  return fmt::format("{}, with {:.4g}% intervals.\n{}{}",
                     describe_rows({"", static_cast<std::size_t>(predictions.rows),
                                    static_cast<std::size_t>(predictions.dropped_rows)}),
                     100 * predictions.coverage, shown == 0 ? "" : "\n" + to_text(first_rows),
                     shown == 0 || shown == predictions.rows
                         ? ""
                         : fmt::format("These are the first {}.\n", shown));
}

Table head_of(const Table& table) {
  constexpr std::size_t kMostShown = 40;
  std::vector<std::size_t> rows(std::min(table.rows(), kMostShown));
  std::iota(rows.begin(), rows.end(), 0);
  return detail::pick_rows(table.data(), rows);
}

}  // namespace cuelbo::schema
