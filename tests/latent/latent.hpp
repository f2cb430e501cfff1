#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <numeric>
#include <random>

#include "support/errors.hpp"
#include "support/platforms.hpp"
#include "support/problems.hpp"

namespace cuelbo::test {

using testing::Contains;
using testing::HasSubstr;

class Latent : public OnPlatform {
 protected:
  /// A simulator gets the fewest draws.
  static FitOptions affordable(FitOptions options = {}) {
    if (slow()) options.max_samples = 1024;
    if (slow() && options.k == 64) options.k = 4;
    return options;
  }
  Fit fitted(const Table& table, const std::string& call, const FitOptions& options = {}) {
    return fit(context(), make_model(table, call), affordable(options));
  }
  std::string refusal(const Table& table, const std::string& call, const FitOptions& options = {}) {
    return error_from([&] { return fitted(table, call, options); });
  }
};

/// What the back end does not change, or a simulator would take too long over.
class LatentOnCpu : public Latent {};

inline Table table_of(const std::string& name) { return read_table(data_file(name + ".csv")); }

inline nlohmann::json truth_for(const char* name) {
  return nlohmann::json::parse(std::ifstream(data_file("reference_values.json")))[name];
}

inline Values normals(std::size_t count, std::uint64_t seed) {
  return Approximation::mean_field(1).draw(count, seed);
}

inline double log_normal(double x, double mean, double sd) {
  return -0.5 * std::pow((x - mean) / sd, 2) - std::log(sd) - 0.5 * std::log(2 * std::acos(-1));
}

inline const Figure& part_of(const std::vector<Figure>& parts, const std::string& name) {
  return parts.at(
      static_cast<std::size_t>(std::ranges::find(parts, name, &Figure::name) - parts.begin()));
}

inline void expect_never_falls(const Values& trace) {
  for (std::size_t i = 1; i < trace.size(); ++i)
    ASSERT_GE(trace[i], trace[i - 1] - 1e-12 * std::abs(trace[i])) << "sweep " << i;
}

}  // namespace cuelbo::test
