// An mlp's inputs and response, as its network takes them.
#pragma once

#include "models/network/network_model.hpp"

namespace cuelbo::detail {

inline constexpr Index kDefaultHidden = 32;

/// Standardised numbers, and dummies for all but the first level of each factor. The intercept
/// stands for the biases.
Design learn_inputs(const Source& source, std::vector<std::string>& warnings);

/// A row for each, without the intercept, and with two more columns of zeros for a response.
RowMatrix encode_inputs(const Design& design, const TableData& table, const Rows& rows);

struct ResponseCoding {
  Output output = Output::gaussian;
  /// An output of u stands for centre + scale * u: a value, a logit or a log rate.
  double centre = 0;
  double scale = 1;
  std::vector<std::string> classes{};
  double constant = 0;  ///< What the kernels leave out of the log likelihood of all the rows.
};

/// Fills the table's last two columns, and the observations of `info`.
ResponseCoding encode_response(const Source& source, RowMatrix& table, ModelInfo& info);

}  // namespace cuelbo::detail
