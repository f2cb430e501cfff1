#pragma once

#include "families/distribution.hpp"

namespace cuelbo::detail {

/// z = mean + scale * base. The scale is diagonal or lower triangular, as the family says. The base
/// is standard normal or, if `degrees` is not 0, a multivariate t.
class LocationScale final : public Distribution {
 public:
  LocationScale(Family family, Index dim, std::vector<double> parameters, Index degrees = 0)
      : Distribution(family, dim, std::move(parameters)), degrees_(degrees) {}

  static Index count_parameters(Family family, Index dim) {
    return family == Family::mean_field ? 2 * dim : dim * (dim + 3) / 2;
  }
  /// The parameters for a dim x dim Cholesky factor, given row after row.
  static std::vector<double> pack(std::span<const double> mean, std::span<const double> cholesky);

  [[nodiscard]] bool diagonal() const { return family() == Family::mean_field; }
  [[nodiscard]] Index degrees() const { return degrees_; }
  /// The diagonal, or the whole matrix row after row.
  [[nodiscard]] std::vector<double> scale() const;
  [[nodiscard]] double log_determinant() const;

  [[nodiscard]] std::vector<double> sd() const override;
  [[nodiscard]] Index noise_rows() const override { return dim() + degrees_; }
  [[nodiscard]] std::unique_ptr<Sampler> bind(Workspace& workspace, Index capacity,
                                              bool gradient) const override;

 private:
  Index degrees_;
};

/// Minus the log density at 0 of the standard normal (`degrees` = 0) or t in `dim` dimensions.
double base_log_normaliser(Index dim, Index degrees);

}  // namespace cuelbo::detail
