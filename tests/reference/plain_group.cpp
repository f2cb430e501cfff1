#include <algorithm>
#include <complex>
#include <numeric>

#include "reference/plain.hpp"

namespace cuelbo::test {
namespace {

// Complex, so that an imaginary step gives each derivative to full precision.
using Number = std::complex<long double>;
using Numbers = std::vector<Number>;
using Kind = Bound::Kind;

Number mean(const Numbers& l) {
  return std::accumulate(l.begin(), l.end(), Number()) / Number(l.size());
}

Number log_mean_exp(Numbers l, long double power = 1) {
  const long double peak =
      std::ranges::max(l, {}, [&](Number x) { return power * x.real(); }).real();
  for (Number& x : l) x = std::exp(power * (x - peak));
  return peak + std::log(mean(l)) / power;
}

Numbers without(Numbers l, std::size_t i) {
  l.erase(l.begin() + static_cast<std::ptrdiff_t>(i));
  return l;
}

Number value_of(const Numbers& l, const Bound& bound) {
  const long double p = bound.parameter;
  const Number k(l.size());
  Number sum;
  switch (bound.kind) {
    case Kind::elbo:
      return mean(l);
    case Kind::ciwae:
      return p * mean(l) + (1 - p) * log_mean_exp(l);
    case Kind::renyi:
      return log_mean_exp(l, 1 - p);
    case Kind::jackknife:
      for (std::size_t i = 0; i < l.size(); ++i) sum += log_mean_exp(without(l, i));
      return k * log_mean_exp(l) - (k - 1.0L) * sum / k;
    case Kind::thermodynamic:
      for (int j = 0; j < static_cast<int>(p); ++j) {
        const long double beta = std::pow(j / p, 2);
        Numbers weights;
        Numbers weighted;
        for (const Number x : l) {
          weights.push_back(std::exp(beta * (x - l[0].real())));
          weighted.push_back(weights.back() * x);
        }
        sum += (std::pow((j + 1) / p, 2) - beta) * mean(weighted) / mean(weights);
      }
      return sum;
    default:
      return log_mean_exp(l);
  }
}

double real_value(const Numbers& l, const Bound& bound) {
  return static_cast<double>(value_of(l, bound).real());
}

/// The value's derivative in one log weight.
double weight_of(Numbers l, std::size_t i, const Bound& bound) {
  constexpr long double kStep = 1e-30L;
  l[i] += Number(0, kStep);
  return static_cast<double>(value_of(l, bound).imag() / kStep);
}

struct Coefficients {
  double path;
  double score;
};

Coefficients coefficients_of(const Numbers& l, std::size_t i, const Bound& bound,
                             Gradient gradient) {
  const double w = weight_of(l, i, bound);
  const bool elbo = bound.kind == Kind::elbo;
  if (gradient == Gradient::stl) return {w, 0};
  if (gradient == Gradient::dreg) {
    const double p = bound.parameter;
    if (bound.kind != Kind::ciwae) return {p * w + (1 - p) * w * w, 0};
    return {p / static_cast<double>(l.size()) +
                (1 - p) * std::pow(weight_of(l, i, Bound::importance_weighted(bound.k)), 2),
            0};
  }
  if (gradient == Gradient::score) {
    return {0, elbo ? w * static_cast<double>(l[i].real()) : real_value(l, bound) - w};
  }
  if (gradient == Gradient::rloo || gradient == Gradient::vimco) {
    Numbers replaced = l;
    replaced[i] = mean(without(l, i));
    // The ELBO's share of the weight has mean zero, and is left out.
    const double linear = elbo ? 1 : bound.kind == Kind::ciwae ? bound.parameter : 0;
    return {0, static_cast<double>((value_of(l, bound) - value_of(replaced, bound)).real()) - w +
                   linear / static_cast<double>(l.size())};
  }
  return {w, -w};
}

}  // namespace

double plain_bound(const Values& log_weights, const Bound& bound) {
  return real_value({log_weights.begin(), log_weights.end()}, bound);
}

Density plain_group(const std::vector<PlainDraw>& draws, const Bound& bound, Gradient gradient) {
  Numbers l;
  for (const PlainDraw& draw : draws) l.emplace_back(draw.log_weight);
  Density group{real_value(l, bound), Values(draws.front().total.size())};
  // The general rule takes a pass over the group for each draw, which large groups cannot afford.
  const bool plain = bound.kind == Kind::importance_weighted && gradient == Gradient::reparam;
  for (std::size_t i = 0; i < draws.size(); ++i) {
    const double share =
        std::exp(draws[i].log_weight - group.value) / static_cast<double>(l.size());
    const Coefficients c =
        plain ? Coefficients{share, -share} : coefficients_of(l, i, bound, gradient);
    for (std::size_t j = 0; j < group.gradient.size(); ++j) {
      group.gradient[j] += c.path * draws[i].total[j] + (c.path + c.score) * draws[i].score[j];
    }
  }
  return group;
}

}  // namespace cuelbo::test
