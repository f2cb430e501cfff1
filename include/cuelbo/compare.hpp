#pragma once

#include <cstddef>
#include <vector>

#include "cuelbo/fit.hpp"

namespace cuelbo {

struct ComparedModel {
  Fit fit;
  std::size_t rank = 0;  ///< 1 for the highest log evidence.
  /// The posterior probability, when all the models are equally likely beforehand.
  double probability = 0;
  double probability_error = 0;
  /// The log evidence less the best model's.
  double log_bayes_factor = 0;
  double log_bayes_factor_error = 0;
  /// Positions of the models whose log evidence is within two standard errors of the difference.
  std::vector<std::size_t> too_close_to{};
};

struct Comparison {
  std::vector<ComparedModel> models;  ///< In the order given.
  bool reliable = false;              ///< Whether every log evidence is.
  Placement placement{};
};

/// Fits and ranks models, the one at position i with seed + i so that their errors are independent.
/// Refuses models whose observations differ, before fitting any.
CUELBO_API Comparison compare(Context& context, const std::vector<Model>& models,
                              const FitOptions& options = {});

}  // namespace cuelbo
