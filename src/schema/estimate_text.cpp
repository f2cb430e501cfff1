#include <fmt/format.h>

#include "schema/result_text.hpp"
#include "schema/text_table.hpp"

namespace cuelbo::schema {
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
                            ? fmt::format("The gradient has {} entries in all.\n", gradient.size())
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
  for (const Figure& part : e.parts) add(part.name, "", part);
  if (e.samples == 0) return table.str() + "Summed over every outcome, and so exact.\n";
  return fmt::format("{}Meaning: {}. From {} draws{}; {}.\n", table.str(), spaced(name(e.meaning)),
                     e.samples, e.pareto_k ? fmt::format(", Pareto k-hat {:.2f}", *e.pareto_k) : "",
                     e.reliable ? "reliable" : "NOT RELIABLE");
}

}  // namespace

std::string to_text(const Model& model, const Approximation& q, const Bound& bound,
                    const Estimate& e) {
  return bound_table(bound, e) +
         (e.gradient.empty() ? "" : "\n" + gradient_table(model, q, e.gradient));
}

std::vector<std::string> warnings_of(const Estimate& e) {
  std::vector<std::string> warnings;
  if (e.biased)
    warnings.emplace_back("The value and the gradient are those of a relaxation, and are biased.");
  if (!e.reliable)
    warnings.emplace_back("This estimate rests on too few of its draws to be trusted.");
  return warnings;
}

std::string to_text(const VarianceReport& report) {
  TextTable table("><<>>>>>>><", {"K", "Gradient", "Sampling", "Draws", "Variance", "95% interval",
                                  "SNR", "Bias (noise)", "ms", "Var x s", ""});
  for (const EstimatorVariance& row : report.rows) {
    table.add(
        {std::to_string(row.k), std::string(name(row.gradient)), std::string(name(row.sampling)),
         std::to_string(row.samples), fmt::format("{:.2e}", row.variance),
         fmt::format("{:.1e} to {:.1e}", row.variance_low, row.variance_high),
         fmt::format("{:.2g}", row.snr), fmt::format("{:.0e} ({:.0e})", row.bias, row.bias_noise),
         fmt::format("{:.2f}", 1e3 * row.seconds), fmt::format("{:.1e}", row.cost),
         row.best     ? "best"
         : row.biased ? "biased"
                      : ""});
  }
  return fmt::format("{}\n{}\n", table.str(), fmt::join(report.notes, "\n"));
}

}  // namespace cuelbo::schema
