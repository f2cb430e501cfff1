#pragma once

#include "models/regression/target.hpp"
#include "sweep/batch.hpp"
#include "sweep/key.hpp"

namespace cuelbo::detail {

/// For one model in the kernels. A wider one that is sampled is far from their normal q, unless its
/// rows are so many that a full fit is as quick.
inline Index most_swept_columns(bool is_linear) { return is_linear ? 256 : 64; }

/// What the models with one Key::base share.
struct Problem {
  ModelInfo info;
  std::optional<Likelihood>
      likelihood{};  ///< Unset unless its first parameters are the coefficients.
  std::size_t features = 0;
  /// Each column's term, or -1 if every model has it. If empty, every model has them all.
  std::vector<int> terms{};
  kernels::SweptDesign design{};
  std::vector<double> numbers{};  ///< Empty if its models need full fits.
  bool is_plain = false;          ///< Whether parameters_of lists all that its models report.

  /// Roughly its size, in doubles.
  [[nodiscard]] Index footprint() const { return size_of(numbers) + 64 * size_of(info.parameters); }
  /// Appends the model's columns.
  void choose_columns(const Key& key, std::vector<std::int32_t>& columns) const;
  /// Those of the model's columns, and then the extras.
  [[nodiscard]] std::vector<Parameter> parameters_of(const Key& key) const;
  /// The design, once its numbers start at `origin`.
  [[nodiscard]] kernels::SweptDesign moved_to(Index origin) const;
};

/// With `subsets`, models choose among the spec's terms, and must leave out any column whose prior
/// is not normal.
Problem make_problem(RegressionSpec spec, bool subsets);
Problem make_problem(const Model& model);
/// For the subsets of a regression that is not plain.
Problem make_subsets_problem(const Model& whole, const ModelCall& call);

}  // namespace cuelbo::detail
