#include "infer/common/posterior.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace cuelbo::detail {

Index Posterior::most_kept(Index values) {
  constexpr Index kMostNumbers = 1 << 18;
  return static_cast<Index>(std::bit_floor(
      to_size(std::clamp<Index>(kMostNumbers / std::max<Index>(values, 1), 16, 2048))));
}

Posterior::Posterior(std::vector<Marginal> marginals, WeightedSample::Origin origin,
                     const std::function<std::vector<double>(Index count)>& draw)
    : closed_form_(std::move(marginals)) {
  if (closed_form_.empty()) return;
  const Index count = most_kept(size_of(closed_form_));
  WeightedSample& sample = given_.emplace();
  for (const Marginal& own : closed_form_) sample.names.push_back(own.name);
  sample.values = draw(count);
  sample.weights.assign(to_size(count), 1 / static_cast<double>(count));
  sample.origin = origin;
}

Matrix WeightedSample::resample(Index count) const {
  const auto draws = as_columns(values, size_of(names));
  std::vector<Index> order(weights.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index i) { return draws(0, i); });
  Matrix chosen(draws.rows(), count);
  double passed = 0;
  for (Index taken = 0; const Index i : order) {
    passed += weights[to_size(i)] * static_cast<double>(count);
    while (static_cast<double>(taken) + 0.5 < passed) chosen.col(taken++) = draws.col(i);
  }
  return chosen;
}

Posterior::Posterior(std::vector<std::string> names, Vector origin, Vector scale,
                     std::uint64_t seed, std::optional<Index> most)
    : names_(std::move(names)),
      origin_(std::move(origin)),
      scale_(std::move(scale)),
      sums_(Vector::Zero(origin_.size())),
      squares_(sums_),
      most_(most.value_or(most_kept(origin_.size()))),
      random_(seed, Purpose::thinning) {}

Index Posterior::run_for(Index draws, Index values) {
  return static_cast<Index>(std::bit_ceil(to_size(kernels::ceil_div(draws, most_kept(values)))));
}

void Posterior::add(Matrix offsets, std::span<const double> log_weights, const OffsetSums* sums) {
  const auto logs = as_vector(log_weights);
  const double peak = std::max(peak_, logs.maxCoeff());
  if (peak == -kernels::kInfinity) return;
  const double rescale = std::exp(peak_ - peak);
  peak_ = peak;
  for (double& weight : kept_weights_) weight *= rescale;
  Vector weights = (logs.array() - peak).exp();
  for (Index draw = 0; draw < offsets.cols(); ++draw) {
    // A draw of no weight may have any values, even NaN.
    if (logs[draw] < peak - 700) {
      offsets.col(draw).setZero();
      weights[draw] = 0;
    }
    keep(offsets.col(draw).data(), weights[draw]);
  }
  if (units_.size() == 0) {
    units_ = offsets.cwiseAbs().rowwise().maxCoeff();
    units_ = (units_.array() > 1e-300).select(units_, 1);
  }
  total_ = rescale * total_ + weights.sum();
  sums_ *= rescale;
  squares_ *= rescale;
  if (sums != nullptr) {
    const Vector ratios = sums->units.cwiseQuotient(units_);
    sums_ += std::exp(sums->peak - peak) * sums->sums.cwiseProduct(ratios);
    squares_ += std::exp(sums->peak - peak) * sums->squares.cwiseProduct(ratios.cwiseAbs2());
    return;
  }
  offsets = units_.cwiseInverse().asDiagonal() * offsets;
  sums_ += offsets * weights;
  squares_ += offsets.cwiseAbs2() * weights;
}

void Posterior::keep(const double* offsets, double weight) {
  const Index dim = origin_.size();
  Index count = size_of(kept_weights_);
  if (seen_++ % run_ != 0) {
    merge(count - 1, offsets, weight);
    return;
  }
  if (count == most_) {
    run_ *= 2;
    count /= 2;
    for (Index i = 0; i < count; ++i) {
      merge(2 * i, kept_.data() + (2 * i + 1) * dim, kept_weights_[to_size(2 * i + 1)]);
      if (i > 0) std::copy_n(kept_.data() + 2 * i * dim, dim, kept_.data() + i * dim);
      kept_weights_[to_size(i)] = kept_weights_[to_size(2 * i)];
    }
    kept_.resize(to_size(count * dim));
    kept_weights_.resize(to_size(count));
  }
  kept_.insert(kept_.end(), offsets, offsets + dim);
  kept_weights_.push_back(weight);
}

void Posterior::merge(Index place, const double* offsets, double weight) {
  double& total = kept_weights_[to_size(place)];
  total += weight;
  if (random_.uniform() * total < weight)
    std::copy_n(offsets, origin_.size(), kept_.data() + place * origin_.size());
}

void Posterior::control(const Vector& plain_means, const Vector& plain_variances) {
  for (Index i = 0; i < sums_.size(); ++i) {
    if (!std::isnormal(plain_variances[i])) continue;  // its squares left the range of a double
    double mean = sums_[i] / total_;
    const double variance = std::max(squares_[i] / total_ - mean * mean, 0.0) / plain_variances[i];
    mean -= std::sqrt(variance) * plain_means[i];
    sums_[i] = total_ * mean;
    squares_[i] = total_ * (variance + mean * mean);
  }
}

std::vector<Marginal> Posterior::marginals() const {
  std::vector<Marginal> marginals = closed_form_;
  for (Index i = 0; has_draws() && i < sums_.size(); ++i) {
    const double unit = units_[i] * scale_[i];
    const double mean = sums_[i] / total_;
    const double variance = std::max(squares_[i] / total_ - mean * mean, 0.0);
    marginals.push_back({.name = names_[to_size(i)],
                         .mean = origin_[i] + unit * mean,
                         .sd = unit * std::sqrt(variance)});
  }
  return marginals;
}

WeightedSample Posterior::sample() const {
  if (given_) return *given_;
  WeightedSample sample;
  sample.names = names_;
  const double total = as_vector(kept_weights_).sum();
  const double* offset = kept_.data();
  for (const double weight : kept_weights_) {
    for (Index i = 0; weight > 0 && i < origin_.size(); ++i)
      sample.values.push_back(origin_[i] + scale_[i] * offset[i]);
    if (weight > 0) sample.weights.push_back(weight / total);
    offset += origin_.size();
  }
  return sample;
}

}  // namespace cuelbo::detail
