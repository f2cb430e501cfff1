// A Gaussian mixture's q: a Dirichlet for the weights, a normal-Wishart for each component, and a
// categorical for each row's label.
#pragma once

#include <Eigen/Cholesky>

#include "infer/fitters/coordinate_ascent.hpp"
#include "models/common/support.hpp"

namespace cuelbo::detail {

/// A component's distribution: the prior, or that times some rows' likelihood.
struct Component {
  double concentration = 0;  ///< Its weight's Dirichlet parameter.
  Vector mean;
  double mean_weight = 0;
  double degrees = 0;
  Matrix scatter;  ///< The inverse of the Wishart's scale.
};

/// How many quadratic features a row of `dim` coordinates has. Their sums over a component's rows
/// are its statistics, and the first is their count.
inline Index count_features(Index dim) { return (dim + 1) * (dim + 2) / 2; }

/// The prior times the likelihood of rows with these statistics.
Component posterior_of(const Component& prior,
                       const Eigen::Ref<const Eigen::RowVectorXd>& statistics);

/// Of the normal-Wishart and the Dirichlet's numerator, without constants that the prior shares.
double log_normaliser_of(const Component& c);

/// The log density of the rows and their labels, with the parameters integrated out. `statistics`
/// has a row for each component, but may leave out empty ones.
double log_marginal(const Component& prior, const RowMatrix& statistics, Index components);

/// The sum over the orders of k components takes 2^k steps.
inline constexpr Index kMostRelabelled = 12;

/// `fits` has the log density of each cluster's rows (a column) under each component (a row). This
/// gives the log of the mean density over every way to pair them.
double log_mean_over_orders(Matrix fits);

/// Clusters' statistics, each in the place of the component that it suits.
RowMatrix in_order_of(const RowMatrix& coefficients, const RowMatrix& statistics);

/// Throws if the matrix was not positive definite.
double log_determinant(const Eigen::LLT<Matrix>& root);

/// The coefficients of `count` mixtures, one after another, drawn given the statistics.
RowMatrix draw_mixtures(const Component& prior, const RowMatrix& statistics, Index count,
                        Random& random);

/// A mixture's rows on a back end, whose precision must be double. Coefficients and statistics have
/// a row for each component, and a column for each quadratic feature.
class MixtureRows {
 public:
  /// `points` has a row for each coordinate.
  MixtureRows(Session& session, const RowMatrix& points);

  struct Expectation {
    RowMatrix statistics;
    Vector log_likelihoods;
  };
  /// These take several mixtures, each of `components` rows of coefficients.
  Expectation expect(const RowMatrix& coefficients, Index components);
  Vector log_likelihoods(const RowMatrix& coefficients, Index components);
  /// Of one mixture, with a column for each point.
  RowMatrix responsibilities(const RowMatrix& coefficients);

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

/// The coefficients of tight components about rows that are far apart, as in k-means++.
RowMatrix seed_mixture(const RowMatrix& points, Index components, Random& random);

class MixtureFactors final : public Factors {
 public:
  /// Starts from components with these statistics.
  MixtureFactors(MixtureRows& rows, const Component& prior, RowMatrix statistics)
      : rows_(rows), prior_(prior), next_(std::move(statistics)) {}

  double update() override;
  /// Updates several, of the same rows and the same k, in one pass.
  static Vector update_together(std::span<MixtureFactors* const> all);

  /// Orders the components by falling weight.
  void sort();
  [[nodiscard]] std::vector<Component> components() const;
  /// Their expected numbers of rows.
  [[nodiscard]] Vector sizes() const { return statistics_.col(0); }
  [[nodiscard]] const RowMatrix& statistics() const { return statistics_; }
  /// The factors are the prior times exp(coefficients . statistics), over the exp of this.
  [[nodiscard]] double log_normaliser() const { return log_normaliser_; }
  [[nodiscard]] RowMatrix expected_coefficients() const;
  [[nodiscard]] RowMatrix responsibilities() const;

  /// Log weights with the labels summed out. With `relabels`, q is first averaged over every order
  /// of its components, so that it covers all the posterior's copies of a mode.
  std::vector<double> draw_weights(Index count, bool relabels, Random& random) const;

 private:
  MixtureRows& rows_;
  const Component& prior_;
  RowMatrix statistics_;  ///< That the components' factors are made of.
  RowMatrix next_;        ///< From the responsibilities under those factors.
  double log_normaliser_ = 0;
};

}  // namespace cuelbo::detail
