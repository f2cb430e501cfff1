#pragma once

#include <cuelbo/cuelbo.hpp>

namespace cuelbo::bench {

/// A response y, which depends on the first five of `terms` predictors.
inline Table sweep_table(std::uint64_t terms) {
  constexpr std::size_t kRows = 500;
  const Approximation normal = Approximation::mean_field(1);
  Table table;
  std::vector<double> y = normal.draw(kRows, terms);
  for (std::uint64_t j = 0; j < terms; ++j) {
    const std::vector<double> x = normal.draw(kRows, j);
    for (std::size_t i = 0; j < 5 && i < kRows; ++i) y[i] += 0.2 * x[i];
    table.add_numbers("x" + std::to_string(j), x);
  }
  return table.add_numbers("y", y);
}

}  // namespace cuelbo::bench
