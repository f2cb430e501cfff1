#include "models/target.hpp"

#include <fmt/format.h>

#include <cmath>

namespace cuelbo {

Model::Model(std::shared_ptr<const detail::Target> target) : target_(std::move(target)) {}

std::size_t Model::dim() const { return info().parameters.size(); }

const ModelInfo& Model::info() const { return target_->info(); }

namespace detail {

ModelInfo describe_synthetic(std::string_view name, std::size_t dim) {
  ModelInfo info;
  info.call = fmt::format("{}(dim={})", name, dim);
  for (std::size_t i = 1; i <= dim; ++i) info.parameters.push_back({fmt::format("z{}", i), ""});
  return info;
}

kernels::NormalDensity expand_normal(Workspace& workspace, std::span<const double> mean,
                                     std::span<const double> sd, std::span<const double> centre) {
  kernels::NormalDensity stage;
  stage.rows = size_of(mean);
  std::vector<double> slope(mean.size());
  std::vector<double> precision(mean.size());
  for (std::size_t i = 0; i < mean.size(); ++i) {
    const double distance = (centre[i] - mean[i]) / sd[i];
    stage.constant -= 0.5 * distance * distance + std::log(sd[i]) + kernels::kHalfLogTwoPi;
    slope[i] = -distance / sd[i];
    precision[i] = 1 / (sd[i] * sd[i]);
  }
  stage.slope = workspace.reals(slope);
  stage.precision = workspace.reals(precision);
  return stage;
}

void add_normal(Backend& backend, kernels::NormalDensity stage, const Chunk& chunk) {
  stage.draws = chunk.draws;
  stage.deviation = chunk.deviation;
  stage.log_weights = chunk.log_weights;
  stage.gradient = chunk.gradient;
  backend.run(stage);
}

}  // namespace detail
}  // namespace cuelbo
