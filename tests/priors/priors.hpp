// What the tests of priors share.
#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <boost/random.hpp>
#include <functional>
#include <numbers>
#include <numeric>

#include "support/errors.hpp"
#include "support/platforms.hpp"
#include "support/stored_jobs.hpp"

namespace cuelbo::test {

using Numbers = std::vector<double>;
using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

/// Boost's distributions give the same draws on every platform.
class Simulator {
 public:
  explicit Simulator(std::uint64_t seed) : random_(seed) {}

  double normal() { return boost::random::normal_distribution<>()(random_); }
  double uniform() { return boost::random::uniform_01<>()(random_); }
  /// With a mean of 1.
  double gamma(double shape) { return boost::random::gamma_distribution<>(shape)(random_) / shape; }
  double count(double mean) {
    using Poisson = boost::random::poisson_distribution<std::int64_t>;
    return mean > 0 ? static_cast<double>(Poisson(mean)(random_)) : 0;
  }
  Numbers normals(std::size_t rows) {
    return each(Numbers(rows), [this](double) { return normal(); });
  }
  static Numbers each(Numbers x, const std::function<double(double)>& f) {
    for (double& value : x) value = f(value);
    return x;
  }

 private:
  boost::random::mt19937_64 random_;
};

inline Table xy_table(const Numbers& x, const Numbers& y) {
  return Table().add_numbers("x", x).add_numbers("y", y);
}

inline Table fault_table(const std::string& name) {
  return read_table(test_file("faults") / (name + ".csv"));
}

inline const Marginal& marginal_of(const Fit& fit, const std::string& name) {
  const auto found = std::ranges::find(fit.posterior, name, &Marginal::name);
  return fit.posterior.at(static_cast<std::size_t>(found - fit.posterior.begin()));
}

/// log of the integral of exp(f), by the midpoint rule.
inline double log_integral(const std::function<double(double)>& f, double low, double high,
                           int nodes) {
  const double step = (high - low) / nodes;
  Numbers logs;
  logs.reserve(static_cast<std::size_t>(nodes));
  for (int i = 0; i < nodes; ++i) logs.push_back(f(low + (i + 0.5) * step));
  const double peak = std::ranges::max(logs);
  double sum = 0;
  for (const double value : logs) sum += std::exp(value - peak);
  return peak + std::log(sum * step);
}

inline void expect_evidence(const Evidence& evidence, double truth) {
  EXPECT_TRUE(evidence.reliable);
  EXPECT_NEAR(evidence.value, truth, 4 * evidence.standard_error + 1e-4);
}

inline void expect_same_evidence(const Evidence& a, const Evidence& b) {
  EXPECT_NEAR(a.value, b.value, 4 * std::hypot(a.standard_error, b.standard_error) + 1e-9);
}

class PriorsOnCpu : public testing::Test {
 protected:
  Fit fitted(const Table& table, const std::string& call, const FitOptions& options = {}) {
    return fit(context_, make_model(table, call), options);
  }

  Context context_{{Device::cpu}};
};

}  // namespace cuelbo::test
