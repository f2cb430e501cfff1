#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "cuelbo/model.hpp"

namespace cuelbo::detail {

/// The sides of a formula that a model takes.
enum class Sides : std::uint8_t { both, response, predictors, either };

/// What the call of one kind of model may hold.
struct Grammar {
  std::string_view name{};  ///< Empty for the model that is called by its likelihood's name.
  Sides sides = Sides::both;
  std::string_view example{};  ///< Shown if a call has a side too many.
  std::vector<std::string_view> options{};
  /// The options that name a column whose values the model needs, and which '.' leaves out.
  std::vector<std::string_view> column_options{};
  /// Whether '.' leaves out text, identifiers and times.
  bool dot_skips_labels = false;
  /// Whether a lone column of text holds documents, which may be empty and are never dates.
  bool reads_documents = false;
  Likelihood likelihood = Likelihood::gaussian;  ///< Unless the call names one.
};

}  // namespace cuelbo::detail
