#include "families/location_scale.hpp"

#include <cmath>
#include <numeric>
#include <optional>

#include "backends/draw_sums.hpp"

namespace cuelbo::detail {
namespace {

class LocationScaleSampler final : public Sampler {
 public:
  LocationScaleSampler(const LocationScale& q, Workspace& workspace, Index capacity, bool gradient)
      : q_(q),
        backend_(workspace.backend()),
        scale_(workspace.reals(q.scale())),
        log_normaliser_(base_log_normaliser(q.dim(), q.degrees()) + q.log_determinant()) {
    if (!gradient) return;
    mean_sums_.emplace(workspace, q.dim(), capacity);
    if (q.diagonal()) {
      diagonal_sums_.emplace(workspace, q.dim(), capacity);
    } else {
      triangle_sums_.emplace(workspace, q.dim(), q.dim(), capacity, true);
    }
  }

  void transform(const Chunk& c) override {
    const kernels::DrawStage shape{c.draws, q_.dim()};
    if (q_.degrees() == 0) {
      backend_.run(kernels::NormalBase{shape, c.noise, log_normaliser_, c.log_weights});
    } else {
      backend_.run(
          kernels::StudentBase{shape, c.noise, q_.degrees(), log_normaliser_, c.log_weights});
    }
    if (q_.diagonal()) {
      backend_.run(kernels::ScaleRows{shape, scale_, c.noise, c.deviation});
    } else {
      backend_.run(
          kernels::Multiply{c.draws, q_.dim(), q_.dim(), scale_, true, c.noise, c.deviation});
    }
  }

  void accumulate(const Chunk& c) override {
    if (mean_sums_) mean_sums_->add(c.draws, c.gradient);
    if (diagonal_sums_) diagonal_sums_->add(c.draws, c.gradient, c.noise);
    if (triangle_sums_) triangle_sums_->add(c.draws, c.gradient, c.noise);
  }

  [[nodiscard]] std::vector<double> gradient(Index groups) const override {
    const auto dim = to_size(q_.dim());
    const auto count = static_cast<double>(groups);
    std::vector<double> gradient = mean_sums_.value().total();
    for (double& sum : gradient) sum /= count;
    const std::vector<double> sums =
        q_.diagonal() ? diagonal_sums_.value().total() : triangle_sums_.value().total();
    const std::size_t step = q_.diagonal() ? 1 : dim + 1;
    for (std::size_t i = 0; i < dim; ++i) {
      // The 1 is from the log determinant in -log q: a group's coefficients sum to 1.
      gradient.push_back(sums[i * step] / count * std::exp(q_.parameters()[dim + i]) + 1);
    }
    for (std::size_t i = 0; i < dim && !q_.diagonal(); ++i) {
      for (std::size_t j = 0; j < i; ++j) gradient.push_back(sums[i * dim + j] / count);
    }
    return gradient;
  }

 private:
  const LocationScale& q_;
  Backend& backend_;
  kernels::Reals scale_;
  double log_normaliser_;
  std::optional<RowTotals> mean_sums_;
  std::optional<RowTotals> diagonal_sums_;
  std::optional<OuterTotals> triangle_sums_;
};

}  // namespace

double base_log_normaliser(Index dim, Index degrees) {
  const auto half_dim = 0.5 * static_cast<double>(dim);
  if (degrees == 0) return 2 * half_dim * kernels::kHalfLogTwoPi;
  const double half = 0.5 * static_cast<double>(degrees);
  return 2 * half_dim * kernels::kHalfLogTwoPi + half_dim -
         (half + half_dim - 0.5) * std::log1p(half_dim / half) +
         kernels::stirling_remainder(half).value -
         kernels::stirling_remainder(half + half_dim).value;
}

std::vector<double> LocationScale::pack(std::span<const double> mean,
                                        std::span<const double> cholesky) {
  const std::size_t dim = mean.size();
  std::vector<double> parameters(mean.begin(), mean.end());
  for (std::size_t i = 0; i < dim; ++i) parameters.push_back(std::log(cholesky[i * dim + i]));
  for (std::size_t i = 0; i < dim; ++i) {
    for (std::size_t j = 0; j < i; ++j) parameters.push_back(cholesky[i * dim + j]);
  }
  return parameters;
}

std::vector<double> LocationScale::scale() const {
  const auto n = to_size(dim());
  std::vector<double> scale(diagonal() ? n : n * n);
  std::size_t below = 2 * n;
  for (std::size_t i = 0; i < n; ++i) {
    scale[diagonal() ? i : i * n + i] = std::exp(parameters()[n + i]);
    for (std::size_t j = 0; j < i && !diagonal(); ++j) scale[i * n + j] = parameters()[below++];
  }
  return scale;
}

double LocationScale::log_determinant() const {
  return std::accumulate(parameters().begin() + dim(), parameters().begin() + 2 * dim(), 0.0);
}

std::vector<double> LocationScale::sd() const {
  const std::vector<double> entries = scale();
  const std::size_t per_row = diagonal() ? 1 : to_size(dim());
  std::vector<double> sd(to_size(dim()));
  for (std::size_t i = 0; i < entries.size(); ++i) {
    sd[i / per_row] = std::hypot(sd[i / per_row], entries[i]);
  }
  return sd;
}

std::unique_ptr<Sampler> LocationScale::bind(Workspace& workspace, Index capacity,
                                             bool gradient) const {
  return std::make_unique<LocationScaleSampler>(*this, workspace, capacity, gradient);
}

}  // namespace cuelbo::detail
