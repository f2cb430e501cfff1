#include "models/common/source.hpp"
#include "models/regression/job_size.hpp"
#include "models/regression/target.hpp"

namespace cuelbo {
namespace detail {
namespace {

Model make_from(const Source& source) {
  switch (source.formula.call.kind) {
    case ModelKind::normal:
      return make_normal_model(source);
    case ModelKind::mixture:
      return make_mixture_model(source);
    case ModelKind::topics:
      return make_topic_model(source);
    case ModelKind::volatility:
      return make_volatility_model(source);
    case ModelKind::regimes:
      return make_regime_model(source);
    case ModelKind::gp:
      return make_process_model(source);
    case ModelKind::discrete:
      return make_discrete_model(source);
    case ModelKind::vae:
      return make_autoencoder_model(source);
    case ModelKind::mlp:
      return make_perceptron_model(source);
    case ModelKind::regression:
      break;
  }
  if (source.formula.terms.groups) return make_grouped_model(source);
  for (const auto& [option, setting] : source.formula.call.settings)
    source.fail(option, option + " needs a (1 | g) in the formula");
  return make_regression_model(specify_regression(source.formula, source.table, source.rows));
}

}  // namespace
}  // namespace detail

std::vector<Model> make_models(const Table& table, const std::vector<std::string>& calls,
                               const ModelOptions& options) {
  const detail::Formulas formulas = detail::match_calls(table.data(), calls, options);
  for (const detail::Formula& formula : formulas.all) {
    if (!options.estimate_only) detail::require_fittable(formula, table.data(), formulas.rows);
  }
  std::vector<Model> models;
  models.reserve(calls.size());
  for (const detail::Formula& formula : formulas.all)
    models.push_back(detail::make_from({formula, table.data(), formulas.rows}));
  return models;
}

Model make_model(const Table& table, std::string_view call, const ModelOptions& options) {
  return make_models(table, {std::string(call)}, options).front();
}

}  // namespace cuelbo
