#pragma once

#include "models/mixture/mixture_factors.hpp"

namespace cuelbo::detail {

/// It works on standardised columns, and adds their Jacobian.
struct MixtureData {
  std::vector<std::string> names;
  RowMatrix points;
  Vector centres;
  Vector scales;
  Component prior;
  bool scatter_follows_k = true;
  Index least_k = 1;
  Index most_k = 1;
  int starts = 1;
  Table labels;

  /// By default, k components of the prior's size would fill the data's volume.
  [[nodiscard]] Component prior_for(Index k) const {
    Component own = prior;
    if (scatter_follows_k) own.scatter *= std::pow(k, -2.0 / static_cast<double>(points.rows()));
    return own;
  }
  [[nodiscard]] bool sums_over_k() const { return least_k < most_k; }
  /// Of each k that is allowed.
  [[nodiscard]] double log_chance_of_k() const { return -std::log(most_k - least_k + 1); }
  [[nodiscard]] double log_jacobian() const {
    return -static_cast<double>(points.cols()) * scales.array().log().sum();
  }
};

/// A q that searches over k, and describes the components of the best.
std::unique_ptr<FactorisedQ> factorise_mixture(const Job& job, const MixtureData& data);

}  // namespace cuelbo::detail
