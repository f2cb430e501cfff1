#pragma once

#include <optional>

#include "models/network/layer.hpp"
#include "models/network/network_model.hpp"

namespace cuelbo::detail {

/// A response's anchor, and then its kernels::Row.
inline constexpr Index kResponseColumns = 3;

/// A network's form and priors, in standard units. Its weights on the host are the means of every
/// matrix, and then their log sds. The log of each extra is a last matrix of one weight.
struct BayesianNetwork {
  std::vector<Index> widths;
  Output output{};
  /// Of every weight's normal prior. If unset, the weights out of each input or unit share a
  /// precision with a gamma prior, whose q is always the best for the weights' q.
  std::optional<double> prior_sd;
  kernels::PerExtra<kernels::PriorDensity> extra_priors{};

  [[nodiscard]] Index layers() const { return size_of(widths) - 1; }
  [[nodiscard]] Index extras() const { return size_of(extras_of(output)); }
  [[nodiscard]] std::vector<Shape> matrices() const;
  [[nodiscard]] std::vector<Shape> shapes() const;

  struct Priors {
    std::vector<double> precisions;  ///< For each row of each matrix, as q expects it.
    double kl = 0;
  };
  [[nodiscard]] Priors priors_at(std::span<const double> weights) const;
};

/// Takes rows through the network, each with noise of its own.
class BayesianPass {
 public:
  /// Each row of `table` has its inputs, and then its response's columns.
  BayesianPass(Backend& backend, const BayesianNetwork& network, const RowMatrix& table,
               Index capacity);

  /// The noise is that of draws `first` and on, in a stream for each matrix from `stream` on.
  void forward(const Weights& weights, const Index* picks, Index count,
               const kernels::NoiseSource& noise, Index first);
  /// These three have a column for each of those draws. The log likelihoods leave out constants.
  [[nodiscard]] Vector log_likelihoods() const;
  [[nodiscard]] Matrix outputs() const;
  [[nodiscard]] Matrix log_extras() const;
  /// The ELBO's gradient, if each of those rows stands for `multiplier` rows. The precisions are in
  /// the back end's memory.
  void differentiate(const Weights& weights, double multiplier, const double* precisions,
                     const Weights& gradient);

 private:
  /// What goes into a matrix or comes out of it, with the slopes in those.
  struct Units {
    kernels::Batch values;
    kernels::Batch squares;
    kernels::Batch variances;
    kernels::Batch slopes;
    kernels::Batch square_slopes;
  };
  [[nodiscard]] Units make_units(Index width, Index capacity);
  /// An extra's matrix has only a bias.
  [[nodiscard]] const Units& before(Index matrix) const {
    return matrix < network_.layers() ? units_[to_size(matrix)] : nothing_;
  }
  [[nodiscard]] const Units& after(Index matrix) const { return units_[to_size(matrix + 1)]; }

  const BayesianNetwork& network_;
  Workspace memory_;
  std::vector<Shape> matrices_;
  Weights variances_;
  kernels::Batch table_;
  kernels::Batch observed_;
  kernels::Batch noise_;
  kernels::Reals scratch_;
  double* values_;
  Units nothing_;
  std::vector<Units> units_;
  Index draws_ = 0;
};

}  // namespace cuelbo::detail
