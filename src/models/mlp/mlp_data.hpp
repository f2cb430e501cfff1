// An mlp's inputs and response, as its network takes them.
#pragma once

#include "models/mlp/bayesian_network.hpp"

namespace cuelbo::detail {

inline constexpr Index kDefaultHidden = 32;

/// Standardised numbers, and dummies for all but the first level of each factor. The intercept
/// stands for the biases.
Design learn_inputs(const Source& source, std::vector<std::string>& warnings);

/// A row for each, without the intercept, and with columns of zeros for a response.
RowMatrix encode_inputs(const Design& design, const TableData& table, const Rows& rows);

struct ResponseCoding {
  Output output{};
  /// An output of u stands for centre + scale * u: a linear predictor.
  double centre = 0;
  double scale = 1;
  double norm = 0;  ///< As in kernels::ResponseScale.
  std::vector<std::string> classes{};
  double constant = 0;  ///< What the kernels leave out of the log likelihood of all the rows.

  /// What the network takes as 1.
  [[nodiscard]] double unit_of(const Extra& extra) const {
    return extra.role == Extra::Role::scale ? scale : 1;
  }
};

/// Fills the table's columns for the response, and the observations of `info`.
ResponseCoding encode_response(const Source& source, RowMatrix& table, ModelInfo& info);

}  // namespace cuelbo::detail
