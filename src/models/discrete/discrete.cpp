// discrete(joint) and discrete(joint ~ a + b): a table of p(x, z), with a row for each outcome of
// z.
#include <fmt/format.h>

#include <map>

#include "core/target.hpp"
#include "cuelbo/traced.hpp"
#include "models/common/source.hpp"

namespace cuelbo::detail {
namespace {

/// Each draw's log density is a sum over the table, so enumerating takes the square of this.
constexpr std::size_t kMostTabulated = 4096;

class TabulatedTarget final : public Target {
 public:
  TabulatedTarget(ModelInfo info, Model traced, std::vector<Index> outcomes)
      : Target(std::move(info)), traced_(std::move(traced)), outcomes_(std::move(outcomes)) {}

  [[nodiscard]] const Density* density() const override { return &density_of(traced_); }
  [[nodiscard]] std::vector<Index> outcomes() const override { return outcomes_; }

 private:
  Model traced_;
  std::vector<Index> outcomes_;
};

/// With no columns of choices, each row is an outcome of the only one.
std::vector<Variable> read_choices(const Source& source) {
  std::vector<Variable> choices;
  for (const Expression& column : source.plain_variables())
    choices.push_back({label_of(column), {}, evaluate_factor(column, source.table, source.rows)});
  if (!choices.empty()) return choices;
  Factor rows;
  for (const std::size_t row : source.rows.kept()) {
    rows.codes.push_back(static_cast<std::uint32_t>(rows.levels.size()));
    rows.levels.push_back(std::to_string(row + 1));
  }
  return {{"z", {}, std::move(rows)}};
}

void require_each_outcome_once(const Source& source, const std::vector<Variable>& choices) {
  double combinations = 1;
  std::vector<std::vector<std::uint32_t>> outcomes(source.rows.size());
  for (const Variable& choice : choices) {
    combinations *= static_cast<double>(choice.factor.value().levels.size());
    for (std::size_t i = 0; i < outcomes.size(); ++i)
      outcomes[i].push_back(choice.factor.value().codes[i]);
  }
  std::map<std::vector<std::uint32_t>, std::size_t> seen;
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    const auto [earlier, is_new] = seen.emplace(outcomes[i], source.rows.kept()[i]);
    if (!is_new)
      source.rows.fail(choices[0].label, i,
                       fmt::format("this outcome is also that of row {}", earlier->second + 1));
  }
  if (combinations == static_cast<double>(outcomes.size())) return;
  throw InputError(fmt::format(
      "the choices have {} combinations, but there are {} rows; give each its probability",
      combinations, outcomes.size()));
}

}  // namespace

Model make_discrete_model(const Source& source) {
  std::vector<double> logs = source.response();
  if (logs.size() > kMostTabulated) {
    throw InputError(fmt::format("discrete takes up to {} outcomes, not {}; trace a larger model",
                                 kMostTabulated, logs.size()));
  }
  ModelInfo info = source.describe(true, logs);
  for (std::size_t i = 0; i < logs.size(); ++i) {
    if (!(logs[i] > 0))
      source.rows.fail(info.observations.response, i,
                       fmt::format("{} is not allowed: a joint probability is above 0", logs[i]));
    logs[i] = std::log(logs[i]);
  }
  const std::vector<Variable> choices = read_choices(source);
  require_each_outcome_once(source, choices);

  // Linear in each choice's indicators, which also gives the relaxed draws a density.
  traced::Builder builder(info.call);
  traced::Value terms = traced::data(info.observations.response, logs);
  std::vector<Index> outcomes;
  for (const Variable& choice : choices) {
    const Factor& factor = choice.factor.value();
    const traced::Value indicators =
        builder.real(fmt::format("z{}", outcomes.size()), factor.levels.size());
    terms = terms * indicators[traced::data(choice.label, std::vector<double>(factor.codes.begin(),
                                                                              factor.codes.end()))];
    outcomes.push_back(size_of(factor.levels));
    for (const std::string& level : factor.levels)
      info.parameters.push_back({fmt::format("{} = {}", choice.label, level), ""});
  }
  builder.prior(terms);
  return Model(
      std::make_shared<TabulatedTarget>(std::move(info), builder.build(), std::move(outcomes)));
}

}  // namespace cuelbo::detail
