#pragma once

#include <memory>
#include <span>
#include <vector>

#include "cuelbo/approximation.hpp"
#include "runtime/chunk.hpp"

namespace cuelbo::detail {

enum class ScaleForm { log_diagonal, softplus_diagonal, cholesky, symmetric, low_rank, none };
enum class BaseForm { normal, student, mixture, flow, discrete };

struct FamilyTraits {
  ScaleForm scale;
  BaseForm base;
  Index most_dim;
  Index default_size = 0;  ///< 0 if the family has no size.
  Index least_size = 0;
  Index most_size = 0;
};

const FamilyTraits& traits_of(Family family);

/// z = centre + S u. The parameters are the centre, then S's, then the base's. A discrete one has
/// only logits, and its centre is 0.
class Distribution {
 public:
  Distribution(Family family, Index dim, Index size, std::vector<double> parameters,
               std::vector<Index> outcomes = {});

  /// Checks the dimension and size, and returns the size with its default filled in.
  static Index checked_size(Family family, Index dim, Index size);
  static Index count_parameters(Family family, Index dim, Index size = 0);

  [[nodiscard]] Family family() const { return family_; }
  [[nodiscard]] const FamilyTraits& traits() const { return traits_of(family_); }
  [[nodiscard]] bool is_normal() const { return traits().base == BaseForm::normal; }
  [[nodiscard]] bool is_discrete() const { return traits().base == BaseForm::discrete; }
  /// Of each of a categorical's choices.
  [[nodiscard]] const std::vector<Index>& outcomes() const { return outcomes_; }
  [[nodiscard]] Index dim() const { return dim_; }
  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] const std::vector<double>& parameters() const { return parameters_; }
  [[nodiscard]] std::span<const double> centre() const;
  [[nodiscard]] std::span<const double> scale_parameters() const;
  [[nodiscard]] std::span<const double> base_parameters() const;

  /// How many standard normals one draw takes.
  [[nodiscard]] Index noise_rows() const;
  /// About how many numbers one draw keeps in each batch, from which chunks are sized.
  [[nodiscard]] Index working_rows() const;

 private:
  Family family_;
  Index dim_;
  Index size_;
  std::vector<double> parameters_;
  std::vector<Index> outcomes_;
  std::vector<double> zeros_;
};

/// Checks the parameters' number and values.
Approximation make_approximation(Family family, Index dim, Index size,
                                 std::vector<double> parameters, std::vector<Index> outcomes = {});

/// Of no dimensions, for a fit whose q has a form of its own.
Approximation no_approximation();

}  // namespace cuelbo::detail
