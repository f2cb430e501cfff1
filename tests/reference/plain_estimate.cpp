#include <algorithm>
#include <boost/math/distributions/normal.hpp>
#include <cmath>
#include <numbers>

#include "reference/plain.hpp"

namespace cuelbo::test {
namespace {

/// Column j of q's Cholesky factor is columns[j].
std::vector<Values> factor_columns(const Approximation& q) {
  const std::size_t dim = q.dim();
  std::vector<Values> columns(dim, Values(dim));
  std::size_t next = 2 * dim;
  for (std::size_t i = 0; i < dim; ++i) {
    columns[i][i] = std::exp(q.parameters()[dim + i]);
    for (std::size_t j = 0; j < i && q.family() == Family::full_rank; ++j) {
      columns[j][i] = q.parameters()[next++];
    }
  }
  return columns;
}

PlainDraw make_draw(const LogJoint& log_joint, const Approximation& q,
                    const std::vector<Values>& columns, const Values& noise) {
  const std::size_t dim = q.dim();
  Values z = q.mean();
  double log_q = 0;
  Values pull = noise;  // minus log q's gradient in z, by back substitution
  for (std::size_t j = dim; j-- > 0;) {
    for (std::size_t i = j; i < dim; ++i) z[i] += columns[j][i] * noise[j];
    for (std::size_t i = j + 1; i < dim; ++i) pull[j] -= columns[j][i] * pull[i];
    pull[j] /= columns[j][j];
    log_q -= 0.5 * (noise[j] * noise[j] + std::log(2 * std::numbers::pi)) + std::log(columns[j][j]);
  }
  const auto in_parameters = [&](const Values& in_z, double entropy) {
    Values all = in_z;
    for (std::size_t i = 0; i < dim; ++i)
      all.push_back(in_z[i] * noise[i] * columns[i][i] + entropy);
    for (std::size_t i = 0; i < dim && q.family() == Family::full_rank; ++i) {
      for (std::size_t j = 0; j < i; ++j) all.push_back(in_z[i] * noise[j]);
    }
    return all;
  };
  const Density p = log_joint(z);
  return {p.value - log_q, in_parameters(p.gradient, 1), in_parameters(pull, -1)};
}

}  // namespace

std::array<std::uint32_t, 4> plain_philox(std::array<std::uint32_t, 4> counter, std::uint64_t key) {
  const auto low = [](std::uint64_t x) { return static_cast<std::uint32_t>(x); };
  for (std::uint64_t round = 0; round < 10; ++round) {
    const std::uint64_t first = 0xD2511F53ULL * counter[0];
    const std::uint64_t second = 0xCD9E8D57ULL * counter[2];
    counter = {low(second >> 32) ^ counter[1] ^ low(key + round * 0x9E3779B9), low(second),
               low(first >> 32) ^ counter[3] ^ low((key >> 32) + round * 0xBB67AE85), low(first)};
  }
  return counter;
}

Values plain_noise(std::uint64_t seed, std::uint64_t draw, std::size_t dim) {
  Values noise;
  for (std::uint32_t i = 0; i < dim; ++i) {
    const std::uint32_t bits = plain_philox(
        {i / 4, static_cast<std::uint32_t>(draw), static_cast<std::uint32_t>(draw >> 32), 0},
        seed)[i % 4];
    noise.push_back(quantile(boost::math::normal(), (bits + 0.5) / 0x1p32));
  }
  return noise;
}

Estimate plain_estimate(const LogJoint& log_joint, const Approximation& q,
                        const EstimateOptions& options) {
  const auto k = static_cast<std::size_t>(options.bound.k);
  const std::size_t sides = options.sampling == Sampling::antithetic ? 2 : 1;
  const std::size_t units = static_cast<std::size_t>(options.samples) / k / sides;
  const auto groups = static_cast<double>(units * sides);
  const std::vector<Values> columns = factor_columns(q);
  Estimate e;
  e.samples = static_cast<std::int64_t>(units * sides * k);
  e.gradient.resize(q.parameters().size());
  Values unit_means(units);
  for (std::size_t group = 0; group < units * sides; ++group) {
    std::vector<PlainDraw> draws;
    for (std::size_t member = 0; member < k; ++member) {
      Values noise = plain_noise(options.seed, group / sides * k + member, q.dim());
      for (double& value : noise) value *= group % sides == 0 ? 1 : -1;
      draws.push_back(make_draw(log_joint, q, columns, noise));
    }
    const Density bound =
        plain_group(draws, options.bound, options.gradient.value_or(Gradient::reparam));
    unit_means[group / sides] += bound.value / static_cast<double>(sides);
    e.value += bound.value / groups;
    for (std::size_t i = 0; i < e.gradient.size(); ++i) e.gradient[i] += bound.gradient[i] / groups;
  }
  double squares = 0;
  for (const double mean : unit_means) squares += (mean - e.value) * (mean - e.value);
  e.standard_error =
      units > 1 ? std::sqrt(squares / static_cast<double>(units * (units - 1))) : INFINITY;
  return e;
}

double exact_elbo(const GaussianTarget& target, const Approximation& q) {
  // The mean of a quadratic is its value at the mean, plus half its second differences along each
  // column of the factor.
  const LogJoint log_joint = plain_gaussian(target);
  const double at_mean = log_joint(q.mean()).value;
  double elbo = at_mean;
  const std::vector<Values> columns = factor_columns(q);
  for (std::size_t j = 0; j < q.dim(); ++j) {
    for (const double sign : {-1, 1}) {
      Values z = q.mean();
      for (std::size_t i = 0; i < z.size(); ++i) z[i] += sign * columns[j][i];
      elbo += 0.5 * (log_joint(z).value - at_mean);
    }
    elbo += std::log(columns[j][j]) + 0.5 * (1 + std::log(2 * std::numbers::pi));
  }
  return elbo;
}

double log_integral(const std::function<double(const Values&)>& f, const Values& low,
                    const Values& high, int steps) {
  Values points;
  for (int index = 0; index < (low.size() == 1 ? steps : steps * steps); ++index) {
    Values z;
    for (int axis = 0, rest = index; axis < std::ssize(low); ++axis, rest /= steps) {
      z.push_back(std::lerp(low[axis], high[axis], (rest % steps + 0.5) / steps));
    }
    points.push_back(f(z));
  }
  double log_volume = 0;
  for (std::size_t axis = 0; axis < low.size(); ++axis)
    log_volume += std::log(high[axis] - low[axis]);
  return plain_bound(points, Bound::importance_weighted(std::ssize(points))) + log_volume;
}

}  // namespace cuelbo::test
