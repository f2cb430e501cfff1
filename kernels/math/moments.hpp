#pragma once

#include "math/number.hpp"

namespace cuelbo::kernels {

/// A count, a mean, and sums of powers of deviations from that mean.
struct Moments {
  double count = 0;
  double mean = 0;
  double squares = 0;
  double cubes = 0;
  double fourths = 0;
};

/// The moments of the union of two samples (Pebay 2008).
CUELBO_INLINE Moments merge(const Moments& a, const Moments& b) {
  if (a.count == 0) return b;
  if (b.count == 0) return a;
  const double count = a.count + b.count;
  const double mean = a.mean + (b.mean - a.mean) * (b.count / count);
  Moments merged{count, mean};
  const auto add = [&merged](const Moments& part) {
    const double d = part.mean - merged.mean;
    merged.squares += part.squares + d * d * part.count;
    merged.cubes += part.cubes + d * (3 * part.squares + d * d * part.count);
    merged.fourths +=
        part.fourths + d * (4 * part.cubes + d * (6 * part.squares + d * d * part.count));
  };
  add(a);
  add(b);
  return merged;
}

}  // namespace cuelbo::kernels
