// A Gaussian process's q, with its hyperparameters given or unknown, and its predictions.
#pragma once

#include "infer/common/latent_field.hpp"
#include "infer/fitters/coordinate_ascent.hpp"
#include "models/common/source.hpp"
#include "models/gp/hyperparameters.hpp"

namespace cuelbo::detail {

inline constexpr Index kMostInducing = 2048;

struct ProcessSpec {
  ProcessData data;
  HyperSpace space;
  std::optional<Index> inducing;
  Formula formula;
  double level = 0;  ///< The intercept's prior mean.
  std::vector<double> offsets;
  Table labels;
  std::vector<StatedPrior> stated_priors{};
};

/// The rows' own labels, and then the inputs in their own units.
Table label_inputs(const Source& source);

std::unique_ptr<FactorisedQ> process_given_hyperparameters(const Job& job, const ProcessSpec& spec);
std::unique_ptr<FieldQ> process_given_unknowns(const Job& job, const ProcessSpec& spec);

}  // namespace cuelbo::detail
