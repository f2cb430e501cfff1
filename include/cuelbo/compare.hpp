#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cuelbo/fit.hpp"

namespace cuelbo {

/// What a model's figure is. All are ranked, but only a true evidence gives a probability.
enum class EvidenceKind : std::uint16_t {
  evidence,      ///< An estimate of log p(x), whether reliable or not.
  lower_bound,   ///< Only a lower bound on that.
  optimised,     ///< Some parameters were fitted to the data, and not integrated.
  unnormalised,  ///< Off by an unknown constant, as its prior does not integrate to 1.
};

/// How a log evidence changes if a prior is FitOptions::prior_factor times wider or narrower. A
/// change that could not be found is NaN.
struct PriorSensitivity {
  std::string prior;  ///< The term or parameter whose prior it is. Empty for all of them at once.
  double wider = 0;
  double narrower = 0;
  double standard_error = 0;  ///< The larger of the two's.
  bool refitted = false;      ///< Whether either needed a fit of its own.
};

/// What those changes do to a ranking, when each is made in every model that has the prior.
struct RankingSensitivity {
  double factor = 0;
  bool ranking_survives = true;
  bool best_survives = true;
  bool complete = true;  ///< Whether every change could be found.
  /// The log Bayes factor of rank 1 over rank 2, with all the priors changed.
  double wider = 0;
  double narrower = 0;
  std::string prior{};  ///< The one that changes the winner, or else moves that factor most.
};

struct ComparedModel {
  Fit fit;
  std::size_t rank = 0;  ///< 1 for the highest log evidence.
  /// The posterior probability among the models with a true evidence, which are equally likely
  /// beforehand. It and its error are NaN for any other model, and for one that those leave alone.
  double probability = 0;
  double probability_error = 0;
  /// The figure less the highest true evidence, or less the highest figure if there is none.
  double log_bayes_factor = 0;
  double log_bayes_factor_error = 0;
  /// Positions of the models whose log evidence is within two standard errors of the difference.
  std::vector<std::size_t> too_close_to{};
  EvidenceKind evidence_kind = EvidenceKind::evidence;
  /// How `log_bayes_factor` stands to the true one: an estimate or a lower bound. If unset, it is
  /// only a difference of figures.
  std::optional<Meaning> log_bayes_factor_meaning{};
  /// With FitOptions::loo: its figure less the best one, with the error of the paired differences.
  std::optional<Figure> loo_difference{};
  std::vector<PriorSensitivity> sensitivity{};
};

struct Comparison {
  std::vector<ComparedModel> models;  ///< In the order given.
  /// Whether every figure is a true evidence, and reliable.
  bool reliable = false;
  std::vector<std::string> notes{};  ///< Why any model has no probability, as sentences.
  Placement placement{};
  /// With FitOptions::loo: whether that prefers the model of rank 1.
  std::optional<bool> loo_agrees{};
  /// Unset unless all the models are regressions, with or without (1 | g), and all is reliable.
  std::optional<RankingSensitivity> sensitivity{};
};

/// Fits and ranks models, the one at position i with seed + i so that their errors are independent.
/// Refuses models whose observations differ, before fitting any.
CUELBO_API Comparison compare(Context& context, const std::vector<Model>& models,
                              const FitOptions& options = {});

}  // namespace cuelbo
