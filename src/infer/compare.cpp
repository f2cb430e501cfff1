#include "cuelbo/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <typeinfo>

#include "core/comparable.hpp"
#include "core/dispatcher.hpp"
#include "core/target.hpp"
#include "cuelbo/error.hpp"
#include "infer/evidence_kind.hpp"
#include "infer/fit.hpp"
#include "infer/leave_one_out.hpp"
#include "infer/sensitivity.hpp"

namespace cuelbo {
namespace {

double value_of(const ComparedModel* model) { return model->fit.log_evidence.value; }
double error_of(const ComparedModel* model) { return model->fit.log_evidence.standard_error; }

/// `rivals` all have a true evidence, and their Bayes factors are set.
void share_probability(const std::vector<ComparedModel*>& rivals) {
  double total = 0;
  for (const ComparedModel* model : rivals) total += std::exp(model->log_bayes_factor);
  for (ComparedModel* model : rivals)
    model->probability = std::exp(model->log_bayes_factor) / total;
  for (ComparedModel* model : rivals) {
    double relative_error = 0;  // by the delta method
    for (const ComparedModel* other : rivals) {
      const double sensitivity = (model == other ? 1 : 0) - other->probability;
      relative_error = std::hypot(relative_error, sensitivity * error_of(other));
    }
    model->probability_error = model->probability * relative_error;
  }
}

void rank(Comparison& comparison) {
  std::vector<ComparedModel>& models = comparison.models;
  std::vector<ComparedModel*> order(models.size());
  std::iota(order.begin(), order.end(), models.data());
  std::ranges::stable_sort(order, std::greater(), value_of);
  std::vector<ComparedModel*> rivals = order;
  std::erase_if(rivals,
                [](const ComparedModel* m) { return m->evidence_kind != EvidenceKind::evidence; });
  const ComparedModel* base = rivals.empty() ? order.front() : rivals.front();

  detail::Findings findings;
  for (std::size_t place = 0; ComparedModel* model : order) {
    model->rank = ++place;
    model->probability = model->probability_error = kernels::kNotANumber;
    model->log_bayes_factor = value_of(model) - value_of(base);
    model->log_bayes_factor_error = model == base ? 0 : std::hypot(error_of(model), error_of(base));
    for (std::size_t j = 0; j < models.size(); ++j) {
      const ComparedModel* other = &models[j];
      if (other != model && std::abs(value_of(model) - value_of(other)) <=
                                2 * std::hypot(error_of(model), error_of(other)))
        model->too_close_to.push_back(j);
    }
    if (model->evidence_kind == EvidenceKind::evidence) {
      model->log_bayes_factor_meaning = Meaning::estimate;
      continue;
    }
    if (model->evidence_kind == EvidenceKind::lower_bound && !rivals.empty())
      model->log_bayes_factor_meaning = Meaning::lower_bound;
    findings.add(
        detail::doubt::kRankHasNoProbability,
        {{"rank", model->rank}, {"reason", detail::why_no_probability(model->evidence_kind)}});
  }
  const std::size_t without = models.size() - rivals.size();
  if (detail::gives_probabilities(rivals.size(), without)) share_probability(rivals);
  if (without > 0) detail::explain_remaining(rivals.size(), findings);
  detail::Verdict verdict = findings.judge();
  comparison.notes = std::move(verdict.warnings);
  comparison.reliable = verdict.evidence && std::ranges::all_of(models, [](const ComparedModel& m) {
                          return m.fit.log_evidence.reliable;
                        });
}

Comparison fit_and_rank(Context& context, const std::vector<Model>& models,
                        const FitOptions& options) {
  Comparison comparison;
  FitOptions own = options;
  for (const Model& model : models) {
    try {
      comparison.models.push_back({fit(context, model, own)});
    } catch (const Error& error) {
      // What a user's code threw must arrive as it is.
      if (model.target()->abilities().calls_back) throw;
      const std::string message = fmt::format("{}: {}", model.info().call, error.what());
      if (typeid(error) == typeid(InputError)) throw InputError(message);
      if (typeid(error) == typeid(Error)) throw Error(message);
      throw;
    }
    ComparedModel& fitted = comparison.models.back();
    fitted.evidence_kind = detail::kind_of_evidence(fitted.fit);
    ++own.seed;
  }
  rank(comparison);
  return comparison;
}

}  // namespace

Comparison compare(Context& context, const std::vector<Model>& models, const FitOptions& options) {
  if (models.empty()) throw InputError("there are no models to compare");
  for (const Model& model : models) {
    detail::require_comparable(models.front().info(), model.info());
    detail::check_fit(model, options);
  }

  const auto describe = [&] {
    detail::Workload all;
    for (const Model& model : models) all += model.target()->fit_workload(options);
    return all;
  };
  return context.dispatcher().run(describe, [&](detail::Session& session) {
    Comparison comparison = fit_and_rank(context, models, options);
    if (options.loo) detail::compare_leave_one_out(comparison);
    detail::check_sensitivity(session, models, options, comparison);
    return comparison;
  });
}

}  // namespace cuelbo
