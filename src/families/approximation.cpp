#include "cuelbo/approximation.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/require.hpp"
#include "cuelbo/error.hpp"
#include "families/base.hpp"
#include "families/discrete.hpp"
#include "families/normal.hpp"
#include "families/scale.hpp"

namespace cuelbo {
namespace {

using namespace detail;

Approximation standard_normal(Family family, std::size_t dim) {
  const auto n = static_cast<Index>(dim);
  const Index count =
      Distribution::count_parameters(family, n, Distribution::checked_size(family, n, 0));
  return make_approximation(family, n, 0, std::vector<double>(to_size(count)));
}

struct Moments {
  Vector mean;
  Vector sd;
};

Moments moments_of(const Distribution& q) {
  if (q.is_discrete()) {
    const Vector mean = as_vector(indicator_means(q));
    return {mean, (mean.array() * (1 - mean.array())).sqrt()};
  }
  const Scale scale(q);
  Moments m{as_vector(q.centre()), scale.matrix().row_norms()};
  const auto size = static_cast<double>(q.size());
  if (q.traits().base == BaseForm::student) m.sd *= std::sqrt(size / (size - 2));
  if (q.traits().base == BaseForm::flow) {
    throw InputError("a flow's mean and sd have no closed form; a fit's posterior has estimates");
  }
  if (q.traits().base == BaseForm::mixture) {
    const Vector weights = as_vector(mixture_weights(q));
    const auto both = as_columns(q.base_parameters().subspan(to_size(q.size())), q.dim());
    const Matrix& s = scale.matrix().left;
    const Matrix offsets = s * both.leftCols(q.size());
    const Vector shift = offsets * weights;
    const Matrix within = s.cwiseAbs2() * (2 * both.rightCols(q.size())).array().exp().matrix();
    m.mean += shift;
    m.sd = ((within + (offsets.colwise() - shift).cwiseAbs2()) * weights).cwiseSqrt();
  }
  return m;
}

}  // namespace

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
  return make_approximation(Family::mean_field, size_of(mean), 0, std::move(parameters));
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
  Distribution::checked_size(Family::full_rank, size_of(mean), 0);
  const Normal normal{as_vector(mean), as_rows(cholesky, size_of(mean))};
  return make_approximation(Family::full_rank, normal.dim(), 0,
                            normal.convert(Family::full_rank).parameters());
}

Approximation Approximation::bernoulli(std::span<const double> probabilities) {
  std::vector<double> logits;
  for (const double p : probabilities) {
    if (!(p > 0 && p < 1))
      throw InputError(
          fmt::format("probability {} is {}; it must lie between 0 and 1", logits.size() + 1, p));
    logits.push_back(std::log(p) - std::log1p(-p));
  }
  return make_approximation(Family::bernoulli, size_of(probabilities), 0, std::move(logits));
}

Approximation Approximation::categorical(const std::vector<std::vector<double>>& probabilities) {
  std::vector<double> logits;
  std::vector<Index> outcomes;
  for (const std::vector<double>& choice : probabilities) {
    outcomes.push_back(size_of(choice));
    if (!(as_vector(choice).array() > 0).all() || !(std::abs(as_vector(choice).sum() - 1) < 1e-6)) {
      throw InputError(fmt::format(
          "the probabilities of choice {} must be positive and add up to 1", outcomes.size()));
    }
    for (const double p : choice) logits.push_back(std::log(p));
  }
  const Index dim = size_of(logits);
  return make_approximation(Family::categorical, dim, 0, std::move(logits), std::move(outcomes));
}

Approximation Approximation::convert(Family family, int size) const {
  require_between<std::size_t>("the dimension of a converted approximation", dim(), 1, 4096);
  return make_approximation(family, distribution_->dim(), size,
                            Normal::from(*distribution_).convert(family, size).parameters());
}

Family Approximation::family() const { return distribution_->family(); }

std::size_t Approximation::dim() const { return detail::to_size(distribution_->dim()); }

int Approximation::size() const { return static_cast<int>(distribution_->size()); }

std::vector<std::size_t> Approximation::outcomes() const {
  return {distribution_->outcomes().begin(), distribution_->outcomes().end()};
}

std::vector<double> Approximation::mean() const { return flatten(moments_of(*distribution_).mean); }

std::vector<double> Approximation::sd() const { return flatten(moments_of(*distribution_).sd); }

const std::vector<double>& Approximation::parameters() const { return distribution_->parameters(); }

Approximation Approximation::with_parameters(std::vector<double> parameters) const {
  return make_approximation(family(), distribution_->dim(), size(), std::move(parameters),
                            distribution_->outcomes());
}

}  // namespace cuelbo
