#include "models/general/general.hpp"

#include <algorithm>

namespace cuelbo::detail {

GeneralRows GeneralRows::pick(std::span<const Index> rows) const {
  GeneralRows some{law, seen.pick(rows), features,
                   flatten(as_rows(design, features)(rows, Eigen::all))};
  if (!offset.empty()) some.offset = flatten(as_vector(offset)(rows));
  return some;
}

Matrix with_cuts(Matrix unknowns, const ResponseLaw& law, Index coefficients) {
  for (Index j = coefficients; j < coefficients + law.gaps(); ++j)
    unknowns.row(j) = unknowns.row(j - 1).array() + unknowns.row(j).array().exp();
  return unknowns;
}

Matrix constrain_general(Matrix unknowns, const ResponseLaw& law, Index coefficients,
                         const Priors& priors) {
  unknowns = with_cuts(std::move(unknowns), law, coefficients);
  for (Index j = coefficients; j < size_of(priors); ++j) {
    for (double& value : unknowns.row(j)) value = priors[to_size(j)].support.constrain(value);
  }
  return unknowns;
}

double log_order_probability(const ResponseLaw& law, Index coefficients, const Priors& priors) {
  if (law.gaps() == 0) return 0;
  const auto cuts = std::span(priors).subspan(to_size(coefficients - 1), to_size(law.gaps() + 1));
  const auto is_like_first = [&](const NamedDensity& own) {
    const kernels::PriorDensity& first = cuts[0].density;
    return own.density.form == first.form && own.density.location == first.location &&
           own.density.rate == first.rate && own.density.a == first.a;
  };
  if (std::ranges::all_of(cuts, is_like_first))
    return -kernels::log_gamma(static_cast<double>(cuts.size() + 1));

  // One cut at a time, by the trapezoid rule on a grid that is fine wherever any prior has mass.
  constexpr int kHalfGrid = 8000;
  std::vector<double> grid;
  for (const NamedDensity& own : cuts) {
    for (int i = -kHalfGrid; i <= kHalfGrid; ++i)
      grid.push_back(own.density.location + std::sinh(16.0 * i / kHalfGrid) / own.density.rate);
  }
  std::ranges::sort(grid);
  const auto places = as_vector(grid);
  Vector log_below = Vector::Zero(places.size());
  for (const NamedDensity& own : cuts) {
    const Vector logs =
        log_below + places.unaryExpr([&](double x) { return own.density.at(x).value; });
    log_below[0] = -kernels::kInfinity;
    for (Index i = 1; i < places.size(); ++i) {
      const double half = std::log((places[i] - places[i - 1]) / 2);
      log_below[i] =
          log_sum_exp(Eigen::Vector3d(log_below[i - 1], half + logs[i - 1], half + logs[i]));
    }
  }
  return log_below.tail(1)[0];
}

Priors with_densities(Priors priors, std::span<const kernels::PriorDensity> densities) {
  for (std::size_t j = 0; j < priors.size(); ++j) priors[j].density = densities[j];
  return priors;
}

}  // namespace cuelbo::detail
