// An autoencoder's columns, and how they are scaled.
#pragma once

#include "models/network/network_model.hpp"
#include "neural/stage.hpp"

namespace cuelbo::detail {

struct Feature {
  std::string label;  ///< As a formula has it.
  Expression expression;
  kernels::OutputColumn form;
  /// With noise, the network sees (value - centre) / scale.
  double centre = 0;
  double scale = 1;
  double typical = 0;  ///< Its -log density in an ordinary row: the median.
};

/// In standard units. Beyond this f32 could not square a residual, so values are taken as this.
inline constexpr double kWildest = 1e12;

/// Chooses each variable's output and scaling, from the call and the data.
std::vector<Feature> choose_features(const Source& source, bool shared_noise, ModelInfo& info);

/// For each row, what kernels::Observe takes.
RowMatrix encode(std::span<const Feature> features, const TableData& table, const Rows& rows);

/// What the kernels leave out of the log density of an encoded value, with the scaling's Jacobian.
double constant_of(const Feature& feature, double encoded);

}  // namespace cuelbo::detail
