#include "cuelbo/approximation.hpp"

#include <fmt/format.h>

#include <cmath>

#include "cuelbo/error.hpp"
#include "families/location_scale.hpp"

namespace cuelbo {
namespace {

using detail::Index;
using detail::LocationScale;
using detail::size_of;

Index checked_dim(Family family, std::size_t dim) {
  const std::size_t limit = family == Family::mean_field ? 1 << 20 : 1 << 12;
  if (dim < 1 || dim > limit) {
    throw InputError(fmt::format("this family takes 1 to {} dimensions, not {}", limit, dim));
  }
  return static_cast<Index>(dim);
}

Approximation standard_normal(Family family, std::size_t dim) {
  const Index count = LocationScale::count_parameters(family, checked_dim(family, dim));
  return detail::make_approximation(family, static_cast<Index>(dim),
                                    std::vector<double>(detail::to_size(count)));
}

}  // namespace

Approximation detail::make_approximation(Family family, Index dim, std::vector<double> parameters) {
  const Index count = LocationScale::count_parameters(family, checked_dim(family, to_size(dim)));
  if (size_of(parameters) != count) {
    throw InputError(fmt::format("this approximation has {} parameters, but {} were given", count,
                                 parameters.size()));
  }
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (!std::isfinite(parameters[i])) {
      throw InputError(fmt::format("the approximation's parameter {} is {}", i, parameters[i]));
    }
  }
  return Approximation(std::make_shared<LocationScale>(family, dim, std::move(parameters)));
}

Approximation::Approximation(std::shared_ptr<const detail::Distribution> distribution)
    : distribution_(std::move(distribution)) {}

Approximation Approximation::mean_field(std::size_t dim) {
  return standard_normal(Family::mean_field, dim);
}

Approximation Approximation::full_rank(std::size_t dim) {
  return standard_normal(Family::full_rank, dim);
}

Approximation Approximation::mean_field(std::span<const double> mean, std::span<const double> sd) {
  if (sd.size() != mean.size()) {
    throw InputError(fmt::format("there are {} means but {} sds", mean.size(), sd.size()));
  }
  std::vector<double> parameters(mean.begin(), mean.end());
  for (std::size_t i = 0; i < sd.size(); ++i) {
    if (!(sd[i] > 0)) throw InputError(fmt::format("sd[{}] is {}; it must be positive", i, sd[i]));
    parameters.push_back(std::log(sd[i]));
  }
  return detail::make_approximation(Family::mean_field, size_of(mean), std::move(parameters));
}

Approximation Approximation::full_rank(std::span<const double> mean,
                                       std::span<const double> cholesky) {
  const std::size_t dim = mean.size();
  if (cholesky.size() != dim * dim) {
    throw InputError(fmt::format("{} means need a Cholesky factor of {} entries, not {}", dim,
                                 dim * dim, cholesky.size()));
  }
  for (std::size_t i = 0; i < dim; ++i) {
    for (std::size_t j = i; j < dim; ++j) {
      const double entry = cholesky[i * dim + j];
      if (i == j ? entry > 0 : entry == 0) continue;
      throw InputError(fmt::format("the Cholesky factor's entry ({}, {}) is {}; it must be {}", i,
                                   j, entry, i == j ? "positive" : "0"));
    }
  }
  return detail::make_approximation(Family::full_rank, size_of(mean),
                                    LocationScale::pack(mean, cholesky));
}

Family Approximation::family() const { return distribution_->family(); }

std::size_t Approximation::dim() const { return detail::to_size(distribution_->dim()); }

std::vector<double> Approximation::mean() const {
  return {distribution_->centre().begin(), distribution_->centre().end()};
}

std::vector<double> Approximation::sd() const { return distribution_->sd(); }

const std::vector<double>& Approximation::parameters() const { return distribution_->parameters(); }

Approximation Approximation::with_parameters(std::vector<double> parameters) const {
  return detail::make_approximation(family(), distribution_->dim(), std::move(parameters));
}

}  // namespace cuelbo
