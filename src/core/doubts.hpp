// Every reason for doubt, with what it does to the verdict. docs/diagnostics.md lists the codes.
#pragma once

namespace cuelbo::detail {

/// Which figures a doubt makes unreliable.
enum class Effect {
  none,
  elbo,
  evidence,
  bound_only,  ///< The evidence, and the best lower bound takes its place.
  every_figure,
};

/// Its texts have no full stop. Doubts that differ only in their wording share a code.
struct Doubt {
  const char* code;
  Effect effect;
  const char* message;  ///< With a `{name}` for each Fact.
  const char* advice = nullptr;
};

namespace doubt {

// The model and its priors.

inline constexpr Doubt kPriorConflict{
    "prior_conflict", Effect::none,
    "The prior of {name}, {prior}, conflicts with the data by {sds:.1f} sds: they alone put it at "
    "{estimate:.4g} (sd {sd:.2g}), and the fit has {fitted:.4g}"};
inline constexpr Doubt kStrainedPrior{
    "prior_conflict", Effect::none,
    "The prior of {name}, {prior}, conflicts with the data by {sds:.1f} sds: they pull it to "
    "{fitted:.4g}"};
inline constexpr Doubt kMorePriorConflicts{"prior_conflict", Effect::none,
                                           "In all, {count:.0f} priors conflict with the data"};
inline constexpr Doubt kUnnormalisedPrior{
    "unnormalised_prior", Effect::evidence,
    "The prior is not normalised, so the log evidence is off by an unknown constant"};
inline constexpr Doubt kTunedParameters{
    "optimised_parameters", Effect::none,
    "The tuned parameters are optimised, not integrated, so this evidence is flattered beside that "
    "of a model with priors on them"};
inline constexpr Doubt kGivenParameters{
    "given_parameters", Effect::none,
    "The parameters are given, not integrated, so this evidence is their likelihood. It is "
    "flattered if they were chosen to suit the data"};
inline constexpr Doubt kGivenHyperparameters{
    "given_parameters", Effect::none,
    "The hyperparameters are given, not integrated, so this evidence is flattered if they were "
    "chosen to suit the data"};

// The optimiser and the bounds.

inline constexpr Doubt kNotConverged{
    "not_converged", Effect::none,
    "The fit did not converge, so the ELBO may be below its maximum"};
inline constexpr Doubt kNoDensity{
    "no_density", Effect::elbo,
    "The true ELBO is minus infinity, because q draws where the model has no density. The log "
    "evidence counts those draws as zero weights",
    "Transform the unknowns so that every value is allowed"};
inline constexpr Doubt kNoisyBound{
    "noisy_bound", Effect::none,
    "A few draws dominate the {bound}, so its standard error may be too small"};

// Arithmetic.

inline constexpr Doubt kHugeDensity{"huge_density", Effect::every_figure,
                                    "The log density is too large for a double to keep its digits",
                                    "The priors are probably far from the data's scale"};
inline constexpr Doubt kRounding{"rounding", Effect::every_figure,
                                 "Rounding in f32 moves this model's log density by {nats:.2g} nat",
                                 "Use f64"};
inline constexpr Doubt kUnsafeRange{
    "unsafe_range", Effect::evidence,
    "The posterior of {name} comes so close to an end of its range that the model's density loses "
    "its digits. The evidence may be too low",
    "Give it a prior with less mass there"};
inline constexpr Doubt kQuadrature{
    "quadrature", Effect::every_figure,
    "Twice as many quadrature nodes move the log density by {nats:.2g} nat, so no figure is surer "
    "than that"};

inline constexpr Doubt kNearlySingular{
    kRounding.code, Effect::every_figure,
    "Some effects are so nearly determined by others that rounding moves the log density",
    "Centre the predictors, remove any that repeat others, or narrow the priors"};

// The evidence.

inline constexpr Doubt kUnevenWeights{
    "uneven_weights", Effect::evidence,
    "The log evidence and posterior summary are unreliable: the posterior is far from normal, and "
    "{draws:.0f} draws are worth only {ess:.0f}. The evidence may be too low",
    "A smaller prior_scale or fewer predictors usually helps"};
inline constexpr Doubt kUnevenWeightsOfUser{
    kUnevenWeights.code, Effect::evidence, kUnevenWeights.message,
    "Another parameterisation, such as a non-centred one, or the flow or mixture family may help"};
inline constexpr Doubt kUnevenWeightsOfLatents{
    kUnevenWeights.code, Effect::bound_only,
    "Importance sampling cannot be trusted here ({draws:.0f} draws are worth {ess:.0f}, with k-hat "
    "{pareto_k})"};
inline constexpr Doubt kNoEstimate{"no_estimate", Effect::bound_only,
                                   "Importance sampling cannot be trusted with so many unknowns"};
inline constexpr Doubt kEvidenceSkipped{kNoEstimate.code, Effect::bound_only,
                                        "The evidence was not estimated"};
inline constexpr Doubt kChainsDisagree{
    "chains_disagree", Effect::bound_only,
    "The Markov chains cannot weigh all of the posterior's modes"};
inline constexpr Doubt kFailedDraws{
    "failed_draws", Effect::evidence,
    "The model failed at {failed:.0f} of the evidence's {draws:.0f} draws, which reach further "
    "than q's, and they count as zero weights: {fault}",
    "If the posterior is negligible there, make the log density minus infinity"};
inline constexpr Doubt kOtherModes{
    "other_modes", Effect::evidence,
    "The posterior has modes that the draws do not reach, so the evidence is too low"};
inline constexpr Doubt kModesRemain{"modes_remain", Effect::evidence,
                                    "The search for modes was still finding new ones after "
                                    "{starts:.0f} starts, so the evidence may be too low"};
inline constexpr Doubt kRunsDisagree{"runs_disagree", Effect::evidence,
                                     "Runs of annealing differ by {nats:.2g} nat, which is too "
                                     "much to trust. The evidence may be too low",
                                     "Raise max_evaluations, or try another parameterisation"};
inline constexpr Doubt kParticlesDrift{
    "particles_drift", Effect::evidence,
    "The annealed particles have not settled into the posterior, as happens in a funnel. The "
    "evidence may be too low",
    "Raise max_evaluations, or try another parameterisation"};
inline constexpr Doubt kMethodsDisagree{"methods_disagree", Effect::evidence,
                                        "The {method} method gave a log evidence that is higher by "
                                        "{nats:.2g} nat, so this one may be too low"};
inline constexpr Doubt kOutOfBudget{
    "out_of_budget", Effect::evidence,
    "The fit ran out of time or evaluations before its evidence was confirmed",
    "Raise max_seconds or max_evaluations"};
inline constexpr Doubt kMissedTarget{
    "missed_target", Effect::none,
    "The log evidence missed its target error of {target} within {draws:.0f} draws"};

// The posterior's summary.

inline constexpr Doubt kNormalSummary{"normal_summary", Effect::none,
                                      "There are no weights even enough to correct the posterior, "
                                      "so its means and sds are those of a normal approximation"};
inline constexpr Doubt kLeftOutOfSummary{
    "not_summarised", Effect::none,
    "{name} is left out of the summary, because it is not finite at some of the posterior's draws"};
inline constexpr Doubt kNoVariance{"not_summarised", Effect::none,
                                   "The posterior has no finite variance, so it is not summarised"};

// Mixtures and regimes.

inline constexpr Doubt kTooManyClusterings{
    "modes_remain", Effect::bound_only,
    "The rows can be shared among the components in more ways than the search could list"};
inline constexpr Doubt kTooManyRelabellings{"label_switching", Effect::bound_only,
                                            "Relabellings are counted only up to k = {most:.0f}"};
inline constexpr Doubt kSwappedRegimes{"label_switching", Effect::bound_only,
                                       "Regimes are labelled by their sds, and two of those could "
                                       "swap places in a way that q does not "
                                       "cover"};
inline constexpr Doubt kLargestK{"largest_k", Effect::none,
                                 "The data favour the largest k that is allowed", "Raise max_k"};
inline constexpr Doubt kThinClusters{
    "largest_k", Effect::none,
    "The data favour the largest k only for its tighter prior on the covariances, so the evidence "
    "depends on max_k",
    "The clusters are thinner than that prior expects; give a covariance_prior"};

// Gaussian processes.

inline constexpr Doubt kFewInducingPoints{
    "few_inducing_points", Effect::bound_only,
    "With more inducing points the ELBO could gain {nats:.2g} nat or more"};
inline constexpr Doubt kTinyNoise{"tiny_noise", Effect::bound_only,
                                  "The noise is so small beside the signal that rounding hides it"};
inline constexpr Doubt kFlatProcess{
    "flat_process", Effect::none, "The process is nearly flat",
    "If the function has more cycles than a third of the inducing points, give more of them, and a "
    "lengthscale"};

// Networks.

inline constexpr Doubt kUncertainWeights{
    kNoEstimate.code, Effect::bound_only,
    "Importance sampling cannot be trusted over a network's weights",
    "It can be loose by many nats: a win over another model is sure, and a loss is not"};
inline constexpr Doubt kOptimisedWeights{
    kTunedParameters.code, Effect::bound_only,
    "The weights are optimised, not integrated, which flatters this model beside one with priors. "
    "The bounds are on the likelihood of all the rows"};
inline constexpr Doubt kDiverged{
    "diverged", Effect::none,
    "Training diverged {times}. It went back to its best weights, and stopped there",
    "Give a lower rate, or use f64"};
inline constexpr Doubt kRecoveredFromDivergence{
    kDiverged.code, Effect::none,
    "Training diverged {times}. It went back to its best weights, and on at a lower rate"};
inline constexpr Doubt kCollapsed{
    "posterior_collapse", Effect::none,
    "The posterior has collapsed: no latent unit is active, so the columns are treated as "
    "independent",
    "They may be; if not, try a longer warm-up or a beta below 1"};
inline constexpr Doubt kPartlyCollapsed{
    kCollapsed.code, Effect::none,
    "The posterior has collapsed in {inactive:.0f} of the {units:.0f} latent units, so a smaller "
    "latent may do as well"};
inline constexpr Doubt kNoValidationRows{
    "few_validation_rows", Effect::none,
    "No rows were kept back, so the validation figures are of training rows, and new rows will "
    "raise more false alarms than is asked for"};

// Scores of rows.

inline constexpr Doubt kFewValidationRows{
    kNoValidationRows.code, Effect::none,
    "The fit has {rows:.0f} validation rows, so the lowest false-alarm rate that it can set is "
    "{rate:.2g}"};
inline constexpr Doubt kUnevenWeightsOfRows{
    kUnevenWeights.code, Effect::evidence,
    "The scores of {count:.0f} of the {rows:.0f} rows are unreliable, and may be too high",
    "A larger k would help"};
inline constexpr Doubt kUnevenWeightsOfUnrefinedRows{kUnevenWeights.code, Effect::evidence,
                                                     kUnevenWeightsOfRows.message,
                                                     "Refining q, or a larger k, would help"};
inline constexpr Doubt kManyAlarms{"many_alarms", Effect::none,
                                   "Over ten times the expected share of rows raise an alarm",
                                   "If a column has drifted, as prices do, model its differences"};

// Log weights that a user gives.

inline constexpr Doubt kZeroWeights{
    kNoDensity.code, Effect::elbo,
    "{count:.0f} of the {draws:.0f} weights are zero: q draws where the model has no density, so "
    "the ELBO is minus infinity. They count as zero in the evidence"};
inline constexpr Doubt kUnevenGivenWeights{
    kUnevenWeights.code, Effect::evidence,
    "The log evidence is unreliable, and may be too low: {draws:.0f} weights are worth {ess:.0f} "
    "equal ones, and Pareto k-hat is {pareto_k}"};
inline constexpr Doubt kPossibleHeavyTail{
    "heavy_tail", Effect::none,
    "These draws cannot rule out a tail of weights with no variance, so the log evidence's error "
    "is {times:.1f} times what their spread alone would give"};
inline constexpr Doubt kCorrelatedDraws{
    "correlated_draws", Effect::none,
    "The draws are correlated: {time:.0f} in a row are worth one independent draw. The errors and "
    "verdicts allow for that"};

// Rankings of models. One is reliable if no doubt has an effect on the evidence.

inline constexpr Doubt kFailedModels{"failed_models", Effect::evidence,
                                     "{count:.0f} of {models:.0f} models failed"};
inline constexpr Doubt kFailedRankedModels{
    kFailedModels.code, Effect::evidence,
    "{count:.0f} of {models:.0f} models failed, and the probabilities leave them out"};
inline constexpr Doubt kUnreliableModels{
    "unreliable_models", Effect::evidence,
    "The evidence of {count:.0f} of {models:.0f} models is unreliable"};
inline constexpr Doubt kUnreliableProbableModels{
    kUnreliableModels.code, Effect::evidence,
    "The evidence of {count:.0f} of {models:.0f} models is unreliable; they hold {share:.2g} of "
    "the probability"};
inline constexpr Doubt kUnreliableImprobableModels{kUnreliableModels.code, Effect::none,
                                                   kUnreliableProbableModels.message};
inline constexpr Doubt kNoProbability{
    "no_probability", Effect::evidence,
    "{count:.0f} of {models:.0f} models {have} no probability: {reason}"};
inline constexpr Doubt kRankHasNoProbability{kNoProbability.code, Effect::evidence,
                                             "Rank {rank:.0f} has no probability: {reason}"};
inline constexpr Doubt kNoTrueEvidence{
    kNoProbability.code, Effect::evidence,
    "No model has a true evidence, so there are no probabilities"};
inline constexpr Doubt kOneTrueEvidence{
    kNoProbability.code, Effect::evidence,
    "The one model with a true evidence has no probability either: {reason}"};
inline constexpr Doubt kPartialProbabilities{
    kNoProbability.code, Effect::evidence,
    "The probabilities are among the other {count:.0f} models alone, and do not say that any of "
    "those is the best of all"};
inline constexpr Doubt kUnfinishedSearch{
    "unfinished_search", Effect::evidence,
    "The search stopped with probable models still to be found", "Search more of them"};
inline constexpr Doubt kNotRanked{
    "not_ranked", Effect::none,
    "The models are of different observations, or only some have prior=g, so they are not ranked"};
inline constexpr Doubt kNotAveraged{
    "not_averaged", Effect::none,
    "Coefficients are not averaged, because the probable models have them on different scales"};
inline constexpr Doubt kRepeatedModels{
    "repeated_models", Effect::none, "Some models are listed more than once, and count each time"};
inline constexpr Doubt kTermsNotListed{
    "terms_not_listed", Effect::none,
    "The models have more than {most:.0f} terms in all, so terms are not listed"};
inline constexpr Doubt kDroppedRows{
    "dropped_rows", Effect::none,
    "{rows:.0f} rows with missing values are dropped for all the models"};
inline constexpr Doubt kRowsInNoGroup{kDroppedRows.code, Effect::none,
                                      "{rows:.0f} rows in no group are dropped"};

// What is made of the posterior's draws. Here "evidence" stands for the figure in question.

inline constexpr Doubt kLooFromPoorDraws{
    "poor_draws", Effect::evidence,
    "Leave-one-out is not reliable, because the posterior's draws are not, or are too few"};
inline constexpr Doubt kLooUnmended{"influential_rows", Effect::evidence,
                                    "Leave-one-out may be too high: {rows:.0f} of the influential "
                                    "rows got no reliable fit without them"};
inline constexpr Doubt kPredictionsFromPoorDraws{
    "poor_draws", Effect::evidence,
    "The predictions rest on an approximation that could not be checked against the posterior, so "
    "their intervals may be too narrow"};

}  // namespace doubt
}  // namespace cuelbo::detail
