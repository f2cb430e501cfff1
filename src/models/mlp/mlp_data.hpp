// An mlp's inputs and response, as its network takes them.
#pragma once

#include "models/network/network_model.hpp"

namespace cuelbo::detail {

inline constexpr Index kDefaultHidden = 32;

/// Standardised numbers, and dummies for all but the first level of each factor.
class InputCoding {
 public:
  explicit InputCoding(const Source& source);

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }
  [[nodiscard]] std::vector<std::string> columns() const;
  /// A row for each, with two more columns of zeros for a response. Refuses a new level.
  [[nodiscard]] RowMatrix encode(const TableData& table, const Rows& rows) const;

 private:
  struct Input {
    Expression expression;
    std::vector<std::string> levels;  ///< Empty for numbers.
  };
  std::vector<Input> inputs_;
  std::vector<std::string> names_;
  std::vector<Moments> scaling_;
  std::vector<std::string> warnings_;
};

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
