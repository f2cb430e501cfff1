// A cloud of particles on a back end, and the steps of sequential Monte Carlo on it.
#pragma once

#include "infer/evidence/mode_search.hpp"

namespace cuelbo::detail {

/// How particles move at one temperature.
struct Move {
  double beta = 0;
  double step = 0;  ///< Each particle's is this times a random factor.
  Index leaps =
      1;  ///< Leapfrog steps in a trajectory, or with no gradient, steps of a random walk.
  std::vector<double> scales{};  ///< Of the coordinates.
};

class Cloud {
 public:
  /// The path starts from the standard normal in this frame.
  Cloud(Session& session, const Model& model, Frame frame, Index count, std::uint64_t seed);

  [[nodiscard]] Index count() const { return count_; }
  [[nodiscard]] bool has_gradient() const { return static_cast<bool>(current_.slope); }

  /// Draws afresh, with random numbers that only this run uses.
  void begin(int run);
  /// Of the posterior's density to the normal's, in logs. Minus infinity stands for no value.
  [[nodiscard]] const Vector& log_ratios() const { return log_ratios_; }
  /// Systematically, with weights that add up to 1.
  void resample(const Vector& weights);
  /// Returns the mean chance of acceptance.
  double move(const Move& how);

  /// For a Move at this temperature.
  [[nodiscard]] std::vector<double> scales(double beta);
  [[nodiscard]] Vector log_densities() const;
  /// In the model's coordinates, as columns.
  [[nodiscard]] Matrix points() const;

 private:
  void draw_noise(const kernels::Batch& noise);
  void evaluate_proposals();
  void rescale(double beta);
  /// By Metropolis's rule, for a trajectory that began with this momentum. With none, it takes all.
  void accept(double beta, const kernels::Batch* first_momentum);

  Session& session_;
  Evaluator& evaluator_;
  Frame frame_;
  Index count_;
  Index dim_;
  std::uint64_t seed_;
  double constant_;  ///< The normal's log normaliser.
  Workspace memory_;
  Random random_;
  int run_ = 0;
  Index drawn_ = 0;
  Vector log_ratios_;

  kernels::Particles current_;
  kernels::Particles proposed_;
  kernels::Batch first_momentum_;
  kernels::Batch momentum_;
  Chunk chunk_;
  kernels::Reals factor_;  ///< Or the sds.
  kernels::Reals transposed_;
  kernels::Reals steps_;
  kernels::Reals scales_;
  double* log_uniforms_;
  double* results_;  ///< The energy errors, and then the log ratios.
  double* sums_;
  std::int32_t* ancestors_;
};

}  // namespace cuelbo::detail
