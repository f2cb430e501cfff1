#pragma once

#include <boost/random/binomial_distribution.hpp>
#include <boost/random/gamma_distribution.hpp>
#include <boost/random/poisson_distribution.hpp>
#include <boost/random/student_t_distribution.hpp>

#include "base/random.hpp"
#include "likelihoods/likelihood.hpp"

namespace cuelbo::detail {

/// What a likelihood's draws need, from addressed draws.
class RandomVariates : public kernels::Variates {
 public:
  explicit RandomVariates(const Random& random) : random_(random) {}
  virtual ~RandomVariates() = default;

  double uniform() override { return random_.uniform(); }
  double normal() override { return random_.normal(); }
  double student(double degrees) override {
    return boost::random::student_t_distribution<>(degrees)(random_);
  }
  double gamma(double shape) override {
    return boost::random::gamma_distribution<>(shape)(random_);
  }
  double poisson(double mean) override {
    // Past 2^53 a double holds no odd count, and the noise is under 1e-8 of the mean.
    if (!(mean > 0 && mean < 0x1p53)) return mean;
    return static_cast<double>(boost::random::poisson_distribution<std::int64_t>(mean)(random_));
  }
  double binomial(double trials, double probability) override {
    return static_cast<double>(boost::random::binomial_distribution<std::int64_t>(
        static_cast<std::int64_t>(trials), probability)(random_));
  }

 private:
  Random random_;
};

}  // namespace cuelbo::detail
