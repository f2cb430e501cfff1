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
};

struct Comparison {
  std::vector<ComparedModel> models;  ///< In the order given.
  /// Whether every figure is a true evidence, and reliable.
  bool reliable = false;
  std::vector<std::string> notes{};  ///< Why any model has no probability, as sentences.
  Placement placement{};
};

/// Fits and ranks models, the one at position i with seed + i so that their errors are independent.
/// Refuses models whose observations differ, before fitting any.
CUELBO_API Comparison compare(Context& context, const std::vector<Model>& models,
                              const FitOptions& options = {});

}  // namespace cuelbo
