#pragma once

#include <span>
#include <vector>

#include "cuelbo/cuelbo.hpp"

namespace cuelbo::bench {

/// The built-in logistic regression, as a user would trace it. The design goes row after row.
inline Model traced_logistic(std::span<const double> design, std::span<const double> response,
                             double prior_scale) {
  using namespace traced;
  const std::size_t features = design.size() / response.size();
  std::vector<Value> columns;
  std::vector<double> values(response.size());
  for (std::size_t j = 0; j < features; ++j) {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = design[i * features + j];
    columns.push_back(data("x", values));
  }
  Builder builder("logistic");
  const Value slopes = builder.real("slopes", features);
  builder.prior(slopes, normal(0, prior_scale));
  builder.observe(data("y", response), bernoulli_logit(product(columns, slopes)));
  return builder.build();
}

}  // namespace cuelbo::bench
