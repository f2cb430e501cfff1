// What the tests of mixed models and composed likelihoods share.
#pragma once

#include "priors/priors.hpp"

namespace cuelbo::test {

inline double logistic_of(double x) { return 1 / (1 + std::exp(-x)); }
inline double normal_log_density(double x, double sd) {
  return -0.5 * x * x / (sd * sd) - std::log(sd * std::sqrt(2 * std::numbers::pi));
}
inline double poisson_mass(double y, double eta) {
  return std::exp(y * eta - std::exp(eta) - std::lgamma(y + 1));
}

inline Table data_table(const std::string& name) { return read_table(data_file(name + ".csv")); }

inline const ParameterSummary& summary_of(const Fit& fit, const std::string& name) {
  const auto found = std::ranges::find(fit.summary, name, &ParameterSummary::name);
  if (found == fit.summary.end()) throw Error(fit.model.call + " has no " + name);
  return *found;
}

/// Row i has the number f(i).
inline Numbers by_row(std::size_t rows, const std::function<double(std::size_t)>& f) {
  Numbers all(rows);
  for (std::size_t i = 0; i < rows; ++i) all[i] = f(i);
  return all;
}
/// Runs of `length` rows, numbered from 0.
inline Numbers runs(std::size_t rows, std::size_t length) {
  return by_row(rows, [length](std::size_t i) {
    return std::floor(static_cast<double>(i) / static_cast<double>(length));
  });
}

class Mixed : public PriorsOnCpu {
 protected:
  Fit quick(const Table& table, const std::string& call, bool loo = false) {
    return fitted(table, call, {.max_samples = 4096, .loo = loo});
  }
  static std::string refusal(const Table& table, const std::string& call) {
    return error_from([&] { return make_model(table, call); });
  }

  Simulator draw_{19};
};

}  // namespace cuelbo::test
