// The evidence under another prior, over that under the fit's, is the posterior mean of the two
// priors' ratio. Where the fit's draws cannot give that mean, the model is fitted again.
#include "infer/sensitivity.hpp"

#include <map>

#include "estimate/importance.hpp"
#include "infer/fit.hpp"
#include "infer/summary.hpp"

namespace cuelbo::detail {
namespace {

using kernels::PriorDensity;

PriorDensity widened(PriorDensity prior, Interval support, double factor) {
  // A change of scale shifts a positive value's logarithm.
  if (support == kAboveZero && prior.form != PriorDensity::Form::normal) {
    prior.location += std::log(factor);
  } else {
    prior.rate /= factor;
    prior.constant -= std::log(factor);
  }
  return prior;
}

class PriorChanges {
 public:
  PriorChanges(Session& session, const Model& model, const Fit& fit,
               std::vector<NamedDensity> priors, std::uint64_t seed)
      : session_(session),
        model_(model),
        fit_(fit),
        priors_(std::move(priors)),
        unknowns_(model.target()->prior_coordinates(
            unknowns_of(fit).topRows(fit.model.parameters.size()))),
        log_weights_(as_vector(fit.sample->weights).array().log()),
        seed_(seed),
        refits_left_(fit.log_evidence.method == Evidence::Method::importance
                         ? std::clamp(2e10 / model.target()->fit_workload({}).operations, 2.0, 32.0)
                         : 2) {}

  /// First for all the priors at once, under no name.
  std::vector<PriorSensitivity> find(double factor) {
    std::vector<std::string> names{""};
    for (const NamedDensity& own : priors_) {
      if (own.has_width && std::ranges::count(names, own.name) == 0) names.push_back(own.name);
    }
    std::vector<PriorSensitivity> all;
    for (const std::string& name : names) {
      PriorSensitivity own{.prior = name};
      own.wider = change(factor, own);
      own.narrower = change(1 / factor, own);
      all.push_back(std::move(own));
    }
    return all;
  }

 private:
  double change(double factor, PriorSensitivity& own) {
    constexpr double kMostError = 0.05;
    std::vector<PriorDensity> changed;
    Vector logs = log_weights_;
    for (Index j = 0; const auto& [name, prior, support, has_width] : priors_) {
      const bool changes = has_width && (own.prior.empty() || own.prior == name);
      const PriorDensity other =
          changed.emplace_back(changes ? widened(prior, support, factor) : prior);
      for (Index i = 0; changes && i < logs.size(); ++i)
        logs[i] += other.at(unknowns_(j, i)).value - prior.at(unknowns_(j, i)).value;
      ++j;
    }
    const double value = log_sum_exp(logs);
    const Vector weights = (logs.array() - value).exp();
    const Vector before = log_weights_.array().exp();
    const double error =
        (weights - before).norm() / std::sqrt(fit_.draws_ess * before.squaredNorm());
    // A wider prior may open up tails that the draws never reached, and uneven weights warn of it.
    if (error < kMostError &&
        before.squaredNorm() > (factor > 1 ? 0.9 : 0.4) * weights.squaredNorm()) {
      own.standard_error = std::max(own.standard_error, error);
      return value;
    }
    if (refits_left_-- < 1) return kernels::kNotANumber;
    const Evidence found = fit_on(session_, model_.target()->with_priors(changed).value(),
                                  {.seed = ++seed_, .k = 1, .target_error = 0.01})
                               .log_evidence;
    own.refitted = true;
    own.standard_error = std::max(
        own.standard_error, std::hypot(found.standard_error, fit_.log_evidence.standard_error));
    return found.reliable ? found.value - fit_.log_evidence.value : kernels::kNotANumber;
  }

  Session& session_;
  const Model& model_;
  const Fit& fit_;
  std::vector<NamedDensity> priors_;
  Matrix unknowns_;
  Vector log_weights_;
  std::uint64_t seed_;
  double refits_left_;
};

/// The models' log evidences, in the order of rank.
Vector evidences_of(const Comparison& comparison) {
  Vector values(size_of(comparison.models));
  for (const ComparedModel& model : comparison.models)
    values[static_cast<Index>(model.rank) - 1] = model.fit.log_evidence.value;
  return values;
}

/// The same, with the priors of this name changed wherever they are.
Vector evidences_under(const Comparison& comparison, const std::string& name,
                       double PriorSensitivity::* way) {
  Vector values = evidences_of(comparison);
  for (const ComparedModel& model : comparison.models) {
    const auto own = std::ranges::find(model.sensitivity, name, &PriorSensitivity::prior);
    if (own != model.sensitivity.end()) values[static_cast<Index>(model.rank) - 1] += (*own).*way;
  }
  return values;
}

RankingSensitivity judge_ranking(const Comparison& comparison, double factor) {
  std::map<std::string, double> swings;
  for (const ComparedModel& model : comparison.models) {
    for (const PriorSensitivity& own : model.sensitivity) swings[own.prior];
  }
  RankingSensitivity result{.factor = factor};
  const Vector usual = evidences_of(comparison);
  for (auto& [name, swing] : swings) {
    for (const auto way : {&PriorSensitivity::wider, &PriorSensitivity::narrower}) {
      const Vector values = evidences_under(comparison, name, way);
      if (name.empty())
        (way == &PriorSensitivity::wider ? result.wider : result.narrower) = values[0] - values[1];
      if (values.hasNaN()) {
        result.complete = false;
        continue;
      }
      const bool keeps_best = values[0] == values.maxCoeff();
      result.best_survives = result.best_survives && keeps_best;
      result.ranking_survives =
          result.ranking_survives && std::ranges::is_sorted(values, std::greater());
      // A prior that changes the winner matters more than any that does not.
      swing = std::max(
          swing, std::abs(values[0] - values[1] - usual[0] + usual[1]) + (keeps_best ? 0 : 1e9));
    }
  }
  swings.erase("");
  result.prior =
      std::ranges::max_element(swings, {}, [](const auto& own) { return own.second; })->first;
  return result;
}

}  // namespace

void check_sensitivity(Session& session, const std::vector<Model>& models,
                       const FitOptions& options, Comparison& comparison) {
  if (options.prior_factor == 1 || models.size() < 2 || !comparison.reliable) return;
  std::vector<std::vector<NamedDensity>> priors;
  for (const Model& model : models) {
    if (priors.emplace_back(model.target()->priors()).empty()) return;
  }
  for (std::size_t i = 0; i < models.size(); ++i) {
    ComparedModel& own = comparison.models[i];
    own.sensitivity =
        PriorChanges(session, models[i], own.fit, std::move(priors[i]), options.seed + (i << 32))
            .find(options.prior_factor);
  }
  comparison.sensitivity = judge_ranking(comparison, options.prior_factor);
}

}  // namespace cuelbo::detail
