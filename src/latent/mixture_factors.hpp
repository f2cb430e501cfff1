// A Gaussian mixture's q: a Dirichlet for the weights, a normal-Wishart for each component, and a
// categorical for each row's label.
#pragma once

#include "fit/ascent.hpp"
#include "latent/support.hpp"

namespace cuelbo::detail {

/// A component's distribution: the prior, or that times some rows' likelihood.
struct Component {
  double concentration = 0;  ///< Its weight's Dirichlet parameter.
  Vector mean;
  double mean_weight = 0;
  double degrees = 0;
  Matrix scatter;  ///< The inverse of the Wishart's scale.
};

/// A mixture's rows on a back end, whose precision must be double. Coefficients and statistics have
/// a row for each component, and a column for each quadratic feature.
class MixtureRows {
 public:
  /// `points` has a row for each coordinate.
  MixtureRows(Session& session, const RowMatrix& points);

  struct Expectation {
    RowMatrix statistics;
    double log_likelihood = 0;
  };
  Expectation expect(const RowMatrix& coefficients, RowMatrix* responsibilities = nullptr);
  /// For several mixtures, each of `components` rows of coefficients.
  Vector log_likelihoods(const RowMatrix& coefficients, Index components);

  [[nodiscard]] const RowMatrix& points() const { return points_; }

 private:
  struct Block;
  template <class Use>
  Vector pass(const RowMatrix& coefficients, Index components, bool shares, const Use& use);

  const RowMatrix& points_;
  Workspace resident_;
  Workspace scratch_;
  kernels::Batch placed_;
};

class MixtureFactors final : public Factors {
 public:
  /// Starts from rows that are far apart, as k-means++ does.
  MixtureFactors(MixtureRows& rows, const Component& prior, Index components, Random& random);

  double sweep() override;
  /// The components' means, sorted in each coordinate.
  [[nodiscard]] std::vector<double> landmarks() const override;

  /// Orders the components by falling weight.
  void sort();
  [[nodiscard]] std::vector<Component> components() const;
  /// Their expected numbers of rows.
  [[nodiscard]] Vector sizes() const { return statistics_.col(0); }
  [[nodiscard]] RowMatrix responsibilities() const;

  /// Log weights with the labels summed out. With `relabels`, q is first averaged over every order
  /// of its components, so that it covers all the posterior's copies of a mode.
  std::vector<double> draw_weights(Index count, bool relabels, Random& random) const;

 private:
  [[nodiscard]] RowMatrix expected_coefficients() const;
  [[nodiscard]] double log_normaliser() const;

  MixtureRows& rows_;
  const Component& prior_;
  RowMatrix statistics_;  ///< That the components' factors are made of.
  RowMatrix next_;        ///< From the responsibilities under those factors.
};

}  // namespace cuelbo::detail
