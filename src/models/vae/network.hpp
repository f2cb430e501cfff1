#pragma once

#include "models/network/layer.hpp"
#include "models/vae/features.hpp"

namespace cuelbo::detail {

inline constexpr Index kMostLatents = 256;

struct Autoencoder {
  std::vector<Feature> features;
  std::vector<Index> hidden;  ///< The encoder's. The decoder's are the same, backwards.
  Index latent = 0;
  bool shared_noise = false;
  std::vector<double> weights{};
  /// The scores of ordinary rows in rising order: from the encoder's q, and from the refined one.
  std::array<std::vector<double>, 2> ordinary{};

  [[nodiscard]] Index columns() const { return size_of(features); }
  [[nodiscard]] Index noises() const { return shared_noise ? 1 : columns(); }
  /// Of the encoder, and of the decoder.
  [[nodiscard]] Index layers() const { return size_of(hidden) + 1; }

  [[nodiscard]] std::vector<Index> encoder_widths() const {
    std::vector<Index> widths{columns()};
    widths.insert(widths.end(), hidden.begin(), hidden.end());
    widths.push_back(2 * latent);
    return widths;
  }
  [[nodiscard]] std::vector<Index> decoder_widths() const {
    std::vector<Index> widths = encoder_widths();
    widths.back() = latent;
    return {widths.rbegin(), widths.rend()};
  }
  /// The encoder's layers, the decoder's, and one row for the noise.
  [[nodiscard]] std::vector<Shape> shapes() const {
    std::vector<Shape> all = shapes_between(encoder_widths());
    for (const Shape& shape : shapes_between(decoder_widths())) all.push_back(shape);
    all.push_back({1, noises()});
    return all;
  }
};

}  // namespace cuelbo::detail
