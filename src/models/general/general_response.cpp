#include "models/general/general_response.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "data/factor_builder.hpp"
#include "formula/tokens.hpp"

namespace cuelbo::detail {
namespace {

constexpr std::size_t kMostClasses = 128;

ResponseForm read_form(const Source& source) {
  const ModelCall& call = source.formula.call;
  const auto require = [&](bool given, std::string_view option, const auto& takes) {
    if (given && !takes(traits_of(call.likelihood)))
      source.fail(option, fmt::format("only {} models take {}", likelihoods_that(takes), option));
  };
  require(call.censored.has_value(), "censored", can_be_censored);
  require(call.zero_inflated, "zero_inflated", can_be_zero_inflated);
  require(source.has("df"), "df",
          [](const LikelihoodTraits& own) { return own.name == name_of(Likelihood::student); });
  if (call.g_prior)
    source.fail("prior", "prior=g is for plain rows, with no group term but one (1 | g)");
  ResponseForm form{.likelihood = call.likelihood,
                    .zero_inflated = call.zero_inflated,
                    .ordered = call.grammar->name == "ordinal"};
  if (const auto df = call.settings.find("df"); df != call.settings.end()) {
    const std::string word = lower_ascii(df->second.word);
    if (!word.empty() && word != "unknown") source.fail("df", "df must be a number, or unknown");
    form.degrees = word.empty() ? source.number("df", 0.1, 1e9) : 0;
  }
  return form;
}

/// Leaves out the rows of no weight, as a table of repeats would.
Rows read_weights(const Source& source, std::vector<double>& weights) {
  constexpr double kMostWeight = 1e12;
  const std::optional<Expression>& given = source.formula.call.weights;
  if (!given) return source.rows;
  const std::vector<double> all = evaluate_numbers(*given, source.table, source.rows);
  std::vector<std::size_t> kept;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (all[i] < 0 || all[i] > kMostWeight) {
      source.rows.fail(
          label_of(*given), i,
          fmt::format("{} is not allowed: a weight is from 0 to {:g}", all[i], kMostWeight));
    }
    if (all[i] == 0) continue;
    kept.push_back(source.rows.kept()[i]);
    weights.push_back(all[i]);
  }
  if (kept.empty())
    throw InputError(fmt::format("every weight in {} is 0", in_quotes(label_of(*given))));
  if (std::ranges::count(weights, 1) == size_of(weights)) weights.clear();
  return {source.table, std::move(kept), {}, std::nullopt};
}

std::vector<double> read_censoring(const Expression& given, const TableData& table,
                                   const Rows& rows) {
  Variable flags = evaluate_variable(given, table, rows);
  const bool is_text = flags.numbers.empty();
  flags.numbers.resize(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    double& flag = flags.numbers[i];
    if (is_text) {
      const std::optional<bool> truth = truth_of(flags.factor.value().at(i));
      flag = !truth ? -1 : *truth ? 1 : 0;
    }
    if (flag == 0 || flag == 1) continue;
    rows.fail(
        flags.label, i,
        fmt::format("{} is not allowed: censored is 1 or true where the response is only a "
                    "lower limit, and 0 or false elsewhere",
                    is_text ? in_quotes(flags.factor.value().at(i)) : fmt::format("{}", flag)));
  }
  if (std::ranges::max(flags.numbers) == 0) flags.numbers.clear();
  return flags.numbers;
}

/// Plain text would come in the order of its letters, which is seldom the one that is meant.
void require_order(const Source& source, const Factor& classes) {
  const Expression& response = source.formula.call.response;
  const Column* column = column_of(without_levels(response), source.table);
  const bool is_listed =
      response.makes_levels() && response.name != "relevel" && response.operands.size() > 1;
  if (is_listed || column == nullptr || column->listed ||
      !is_factor(without_levels(response), source.table))
    return;
  if (classes.levels.size() == 2 && truth_of(classes.levels[0]) == false &&
      truth_of(classes.levels[1]) == true)
    return;
  constexpr std::size_t kMostShown = 8;
  const auto shown = std::span(classes.levels).first(std::min(classes.levels.size(), kMostShown));
  throw InputError(fmt::format(
      "{} is text, whose order cannot be guessed; list its levels from the lowest up, as in "
      "levels=c(\"{}\"{})",
      in_quotes(column->name), fmt::join(shown, "\", \""),
      shown.size() < classes.levels.size() ? ", ..." : ""));
}

/// Returns the numbers by which the response is known, whatever the order of its classes.
std::vector<double> read_classes(const Source& source, GeneralResponse& all) {
  const ModelCall& call = source.formula.call;
  const Expression& bare = without_levels(call.response);
  Variable plain = evaluate_variable(bare, source.table, all.used);
  const Factor classes = plain.is_boolean() && !call.response.makes_levels()
                             ? plain.factor.value()
                             : evaluate_factor(call.response, source.table, all.used);
  require_reference(call.response, classes);
  if (classes.levels.size() < 2 || classes.levels.size() > kMostClasses) {
    throw InputError(fmt::format("{} takes a response with 2 to {} classes, and {} has {}",
                                 call.grammar->name, kMostClasses, in_quotes(plain.label),
                                 classes.levels.size()));
  }
  if (all.form.ordered) require_order(source, classes);
  all.form.classes = size_of(classes.levels);
  all.classes = classes.levels;
  all.seen.response.assign(classes.codes.begin(), classes.codes.end());
  if (plain.numbers.empty())
    plain.numbers.assign(plain.factor.value().codes.begin(), plain.factor.value().codes.end());
  return plain.numbers;
}

void read_numbers(const Source& source, GeneralResponse& all) {
  const ModelCall& call = source.formula.call;
  Variable response = evaluate_variable(call.response, source.table, all.used);
  all.observations.success = success_level(response);
  all.seen.response =
      response_values(std::move(response), call.likelihood, call.trials.has_value(), all.used);
  if (call.trials) all.seen.trials = evaluate_numbers(*call.trials, source.table, all.used);
  check_support(call.likelihood, {call.response_text, all.seen.response},
                {call.trials ? label_of(*call.trials) : "", all.seen.trials}, all.used);
  if (call.censored) all.seen.censored = read_censoring(*call.censored, source.table, all.used);
}

}  // namespace

GeneralResponse read_response(const Source& source) {
  const ModelCall& call = source.formula.call;
  std::vector<double> weights;
  Rows used = read_weights(source, weights);
  GeneralResponse all{read_form(source), ObservedRows(), std::move(used), Observations(), {}};
  ObservedRows& seen = all.seen;
  seen.weights = std::move(weights);
  if (!all.used.is_whole_table()) seen.places = all.used.kept();
  std::vector<double> known_by;
  if (call.is_named_by_likelihood()) {
    read_numbers(source, all);
  } else {
    known_by = read_classes(source, all);
  }

  Observations& observations = all.observations;
  observations.response = call.response_text;
  observations.rows = all.used.size();
  observations.dropped_rows = source.rows.dropped();
  observations.discrete = traits_of(call.likelihood).support.whole;
  observations.fingerprint = fingerprint(known_by.empty() ? seen.response : known_by, all.used);
  if (!seen.weights.empty() || !seen.censored.empty())
    observations.fingerprint ^= fingerprint_of_marks(seen.weights, seen.censored);
  return all;
}

}  // namespace cuelbo::detail
