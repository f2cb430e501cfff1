// An autoencoder's columns, and how they are scaled.
#pragma once

#include "models/network/network_model.hpp"
#include "neural/stage.hpp"

namespace cuelbo::detail {

/// The output for one column of the design.
struct Feature {
  Likelihood output{};
  double level = 0;        ///< As in kernels::OutputColumn.
  double least_noise = 0;  ///< As in kernels::OutputColumn.
  double log_scale = 0;    ///< Of the column, which is the Jacobian of its scaling.
  double typical = 0;      ///< Its -log density in an ordinary row: the median.
};

/// The kernel of an output that a decoder can have.
std::optional<kernels::DecoderKernel> decoder_kernel(Likelihood output);
std::vector<Output> decoder_outputs();

/// In standard units. Beyond this f32 could not square a residual, so values are taken as this.
inline constexpr double kWildest = 1e12;

/// Chooses each variable's output from the call and the data, and gives `info` its design.
std::vector<Feature> choose_features(const Source& source, bool shared_noise, ModelInfo& info);

/// For each row, what kernels::EncodeInputs takes.
RowMatrix encode(const Design& design, std::span<const Feature> features, const TableData& table,
                 const Rows& rows);

/// What the kernels leave out of the log density of an encoded value, with the scaling's Jacobian.
double constant_of(const Feature& feature, double encoded);

}  // namespace cuelbo::detail
