// The same models through each door.
#pragma once

#include <algorithm>

#include "reference/plain.hpp"

namespace cuelbo::test {

inline Model traced_logistic(const PlainRegression& r) {
  using namespace traced;
  std::vector<Value> columns;
  for (std::size_t j = 0; j < r.features; ++j) {
    Values column;
    for (std::size_t i = 0; i < r.y.size(); ++i) column.push_back(r.x[i * r.features + j]);
    columns.push_back(data("x", column));
  }
  Builder b("logistic");
  const Value slopes = b.real("slopes", r.features);
  b.prior(slopes, normal(0, r.prior_scale));
  b.observe(data("y", r.y), bernoulli_logit(product(columns, slopes) + data("offset", r.offset)));
  return b.build();
}

/// On host memory, with unknowns z1, z2, ...
inline Callback callback_of(const LogJoint& log_joint, std::size_t dim) {
  Callback callback{[log_joint](const Draws& draws) {
    for (std::size_t s = 0; s < draws.count; ++s) {
      const Density d = log_joint(Values(draws.z + s * draws.dim, draws.z + (s + 1) * draws.dim));
      draws.log_density[s] = d.value;
      if (draws.gradient != nullptr) std::ranges::copy(d.gradient, draws.gradient + s * draws.dim);
    }
  }};
  for (std::size_t i = 1; i <= dim; ++i) callback.names.push_back("z" + std::to_string(i));
  return callback;
}

}  // namespace cuelbo::test
