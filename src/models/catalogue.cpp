#include "models/catalogue.hpp"

#include "models/common/source.hpp"
#include "models/regression/job_size.hpp"
#include "models/regression/target.hpp"

namespace cuelbo {
namespace detail {

using ModelMaker = Model(const Source&);

// Each is defined in its model's folder.
ModelMaker make_general_model, make_mixed_model, make_grouped_model, make_normal_model,
    make_mixture_model, make_topic_model, make_volatility_model, make_regime_model,
    make_process_model, make_discrete_model, make_autoencoder_model, make_perceptron_model;

namespace {

Model make_any_regression(const Source& source) {
  const auto& [call, terms] = source.formula;
  if (call.has_listed_rows() && terms.has_lone_intercepts()) return make_grouped_model(source);
  for (const char* option : {"effects", "nodes"}) {
    if (!source.has(option)) continue;
    source.fail(option, option + std::string(" needs a (1 | g) in the formula, with no other group "
                                             "term and a plain likelihood"));
  }
  if (!terms.groups.empty()) return make_mixed_model(source);
  if (!call.has_listed_rows()) return make_general_model(source);
  return make_regression_model(specify_regression(source.formula, source.table, source.rows,
                                                  SparePriors::refused, DesignForm::any));
}

struct Catalogue {
  std::vector<Grammar> grammars;
  std::vector<ModelMaker*> makers;

  void add(ModelMaker* make, Grammar grammar) {
    makers.push_back(make);
    grammars.push_back(std::move(grammar));
  }
};

Catalogue list_models() {
  Catalogue all;
  all.add(make_any_regression, {.options = {"prior_scale", "standardize", "trials", "prior",
                                            "effects", "nodes", "priors", "adapt_priors", "weights",
                                            "censored", "zero_inflated", "df", "ref"}});
  all.add(make_any_regression,
          {.name = "ordinal",
           .options = {"prior_scale", "standardize", "priors", "adapt_priors", "weights", "levels"},
           .likelihood = Likelihood::logistic});
  all.add(make_any_regression, {.name = "multinomial",
                                .options = {"prior_scale", "standardize", "priors", "adapt_priors",
                                            "weights", "levels", "ref"},
                                .likelihood = Likelihood::logistic});
  all.add(make_normal_model, {.name = "normal",
                              .sides = Sides::response,
                              .example = "normal(y); the regression is gaussian(y ~ a)",
                              .options = {"mean_prior", "mean_weight", "shape", "rate", "priors"}});
  all.add(make_mixture_model,
          {.name = "mixture",
           .sides = Sides::predictors,
           .example = "mixture(a + b, k=2)",
           .options = {"k", "max_k", "starts", "weight_prior", "mean_prior", "mean_weight",
                       "degrees", "covariance_prior", "adapt_priors"}});
  all.add(make_topic_model,
          {.name = "topics",
           .sides = Sides::predictors,
           .example = "topics(text, k=10)",
           .options = {"k", "starts", "topic_prior", "word_prior", "document", "counts"},
           .column_options = {"document", "counts"},
           .reads_documents = true});
  all.add(make_volatility_model, {.name = "volatility",
                                  .sides = Sides::response,
                                  .example = "volatility(r)",
                                  .options = {"mu", "phi", "sigma", "time", "priors"}});
  all.add(make_regime_model, {.name = "regimes",
                              .sides = Sides::response,
                              .example = "regimes(r, k=2)",
                              .options = {"k", "means", "sds", "transition", "time", "priors"}});
  all.add(make_process_model,
          {.name = "gp",
           .options = {"likelihood", "kernel", "inducing", "signal_sd", "lengthscale", "noise_sd",
                       "prior_scale", "trials", "priors", "adapt_priors"}});
  all.add(make_discrete_model, {.name = "discrete", .sides = Sides::either});
  all.add(make_autoencoder_model, {.name = "vae",
                                   .sides = Sides::predictors,
                                   .example = "vae(., latent=4)",
                                   .options = {"latent", "hidden", "output", "noise"},
                                   .dot_skips_labels = true});
  all.add(make_perceptron_model,
          {.name = "mlp", .options = {"hidden", "output", "prior_scale", "priors"}});
  return all;
}

const Catalogue& catalogue() {
  static const Catalogue all = list_models();
  return all;
}

ModelMaker* maker_of(const ModelCall& call) {
  return catalogue().makers[to_size(call.grammar - catalogue().grammars.data())];
}

}  // namespace

bool is_regression(const ModelCall& call) { return maker_of(call) == make_any_regression; }

bool is_plain_regression(const Formula& formula) {
  return formula.call.has_listed_rows() && formula.terms.groups.empty() &&
         formula.call.settings.empty();
}

Model make_model(const Formula& formula, const TableData& table, const Rows& rows) {
  return maker_of(formula.call)({formula, table, rows});
}

std::span<const Grammar> grammars() { return catalogue().grammars; }

Formulas match_calls(const TableData& table, const std::vector<std::string>& calls,
                     const ModelOptions& options) {
  std::vector<Formula> formulas;
  std::vector<std::string> columns;
  for (const std::string& text : calls) {
    const Formula& formula = formulas.emplace_back(parse_model_call(text), table);
    const std::vector<std::string> own = columns_in_use(formula.call, formula.terms);
    if (formula.call.grammar->reads_documents && own.size() == 1 && table.column(own[0]).text)
      continue;  // an empty document is not a missing one
    columns.insert(columns.end(), own.begin(), own.end());
  }
  Rows rows(table, columns, options.drop_missing);
  return {.all = std::move(formulas), .rows = std::move(rows)};
}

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
    models.push_back(detail::make_model(formula, table.data(), formulas.rows));
  return models;
}

Model make_model(const Table& table, std::string_view call, const ModelOptions& options) {
  return make_models(table, {std::string(call)}, options).front();
}

}  // namespace cuelbo
