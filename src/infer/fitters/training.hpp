// Adam on minibatches, in rounds. After each round a running average of the weights is evaluated.
// When it stops gaining, or diverges, training goes back to the best so far and on at a lower rate.
#pragma once

#include "base/random.hpp"
#include "infer/common/slots.hpp"
#include "infer/fitters/network_weights.hpp"
#include "infer/fitters/training_state.hpp"

namespace cuelbo::detail {

/// A network with its data.
class MinibatchObjective {
 public:
  virtual ~MinibatchObjective() = default;

  /// Sets the gradient for the picked rows. `step` counts from the start of training.
  virtual void differentiate(const Weights& weights, const Index* picks, Index step,
                             const Weights& gradient) = 0;
  /// The objective for a row, on average, by draws that are the same at each call.
  virtual double evaluate(const Weights& weights) = 0;
  /// Before each round.
  virtual void prepare(std::span<const double> /*weights*/) {}
};

struct TrainingPlan {
  std::vector<Shape> shapes;
  std::vector<double> start;
  std::vector<Index> rows;  ///< That minibatches pick from.
  Index batch_rows = 0;
  Index round_steps = 0;
  double rate = 0;
  Index warm_up = 0;       ///< Steps before the patience starts to run out.
  double tolerance = 0;    ///< The least gain in `evaluate` that counts.
  double trace_scale = 1;  ///< Multiplies `evaluate` in the fit's trace.
  /// Of all else that decides the result.
  std::uint64_t fingerprint = 0;

  /// By which another job's checkpoint is refused.
  [[nodiscard]] std::uint64_t identity(std::uint64_t seed) const;
};

/// A q that is given by a network's weights.
class NetworkQ : public LatentQ {
 public:
  [[nodiscard]] virtual const TrainingPlan& plan() const = 0;
  /// This q must outlive it.
  [[nodiscard]] virtual std::unique_ptr<MinibatchObjective> make_objective() const = 0;
  /// Takes the best weights that training found, and estimates their bounds from fresh draws.
  virtual Bounds adopt(std::vector<double> weights) = 0;
};

/// What a target offers if it is trained on minibatches.
class Network {
 public:
  virtual ~Network() = default;
  /// The job must outlive the q.
  [[nodiscard]] virtual std::unique_ptr<NetworkQ> initialise(const Job& job) const = 0;
};

inline Index batch_rows_of(const FitOptions& options) {
  return options.batch_rows > 0 ? options.batch_rows : 128;
}
/// By default a pass through the rows, unless that is too short to show a gain, or very long.
inline Index round_steps(const FitOptions& options, Index rows, Index least) {
  return options.training.round_steps.value_or(
      std::clamp(kernels::ceil_div(rows, batch_rows_of(options)), least, 8 * least));
}

/// Draws a position from `low` to `high`, both included.
using UniformPosition = std::function<std::size_t(std::size_t low, std::size_t high)>;

/// For shuffling rows. A checkpoint of version 1 goes on with the Mersenne Twister that it began
/// with, so that it keeps its validation rows and ends as an unbroken run would have.
UniformPosition positions_for(int version, const Random& random, std::uint64_t first_version_seed);

/// Training of a usual length, with `draws` for each row of a minibatch, and then `final_draws`.
Workload training_workload(const FitOptions& options, const std::vector<Shape>& shapes,
                           Index steps_in_round, Index draws, Index final_draws);

/// The KL term's weight. It starts low, or it would silence units before they had learned anything.
inline double kl_weight(Index step, Index warm_up) {
  return step < warm_up ? static_cast<double>(step + 1) / static_cast<double>(warm_up) : 1;
}

/// Adam's rate at this step, counted from 0, with its moments' start at zero corrected.
double corrected_rate(double rate, Index step);

}  // namespace cuelbo::detail
