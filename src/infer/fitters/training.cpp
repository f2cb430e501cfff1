#include "infer/fitters/training.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/random/uniform_int_distribution.hpp>
#include <chrono>
#include <random>

#include "base/interrupt.hpp"
#include "base/linear_algebra.hpp"
#include "base/records.hpp"
#include "base/require.hpp"
#include "infer/fitters/fitters.hpp"

namespace cuelbo::detail {
namespace {

constexpr int kDefaultRounds = 500;
constexpr int kPatience = 4;
/// Training ends after this many plateaus. Each lowers the rate by the first factor, and each
/// divergence by the second.
constexpr int kPlateaus = 3;
constexpr double kAfterPlateau = 0.3;
constexpr double kAfterDivergence = 0.1;
constexpr int kMostDivergences = 4;
/// The average of the weights remembers about this many steps.
constexpr double kAveragedSteps = 50;

class Trainer {
 public:
  Trainer(Session& session, MinibatchObjective& objective, const TrainingPlan& plan,
          std::uint64_t seed)
      : objective_(objective),
        plan_(plan),
        seed_(seed),
        steps_(plan.round_steps),
        memory_(session.backend()),
        weights_(memory_, plan.shapes),
        average_(memory_, plan.shapes),
        mean_(memory_, plan.shapes),
        square_(memory_, plan.shapes),
        gradient_(memory_, plan.shapes),
        picks_(memory_.array<Index>(steps_ * plan.batch_rows)) {}

  TrainingState begin() {
    TrainingState s;
    s.best = plan_.start;
    return_to_best(s);
    average_.put(s.best);
    s.trace = {s.best_value = s.last_gain = objective_.evaluate(average_)};
    if (!std::isfinite(s.best_value))
      throw Error(
          "the untrained network's objective is not finite; use f64, or rescale wild values");
    return s;
  }

  void run_round(TrainingState& s) {
    const Index round = size_of(s.trace) - 1;
    const std::pair<const Weights&, std::vector<double>&> kept[] = {
        {weights_, s.weights}, {average_, s.average}, {mean_, s.mean}, {square_, s.square}};
    for (const auto& [placed, host] : kept) placed.put(host);
    objective_.prepare(s.average);
    pick_rows(round, s.version);
    const double rate = plan_.rate * std::pow(kAfterPlateau, s.plateaus) *
                        std::pow(kAfterDivergence, s.divergences);
    Backend& backend = memory_.backend();
    for (Index step = 0; step < steps_; ++step, ++s.age) {
      allow_interrupt();
      const Backend::Range range(backend, "cuelbo training step", /*holds=*/true);
      objective_.differentiate(weights_, picks_ + step * plan_.batch_rows, round * steps_ + step,
                               gradient_);
      backend.run_neural(
          {kernels::AdamStep{weights_.cells(), weights_.whole(), gradient_.whole(), mean_.whole(),
                             square_.whole(), corrected_rate(rate, s.age), average_.whole(),
                             1 / std::min(1 + static_cast<double>(s.age) / 4, kAveragedSteps)}});
    }
    bool finite = true;
    for (const auto& [placed, host] : kept) finite &= as_vector(host = placed.fetch()).allFinite();
    update_schedule(s, finite ? objective_.evaluate(average_) : kernels::kNotANumber,
                    round * steps_ < plan_.warm_up);
  }

 private:
  static void return_to_best(TrainingState& s) {
    s.weights = s.average = s.best;
    s.mean = s.square = std::vector<double>(s.best.size());
    s.age = s.idle = 0;
  }

  void update_schedule(TrainingState& s, double value, bool warming) const {
    // Overfitting loses a little at a time. This is far worse than the network that it began with.
    if (!(value > s.trace[0] - 10 * (1 + std::abs(s.trace[0])))) {
      ++s.divergences;
      s.trace.push_back(s.best_value);
      return return_to_best(s);
    }
    s.trace.push_back(value);
    if (value > s.best_value) {
      s.best_value = value;
      s.best = s.average;
    }
    if (value > s.last_gain + plan_.tolerance) {
      s.last_gain = value;
      s.idle = 0;
    } else if (!warming && ++s.idle >= kPatience) {
      ++s.plateaus;
      return_to_best(s);
    }
  }

  /// No row comes twice before every row has come once.
  void pick_rows(Index round, int version) {
    const UniformPosition position = positions_for(version, Random(seed_, Purpose::shuffle, round),
                                                   Hash().add(seed_).add(to_size(round)).value());
    std::vector<Index> order = plan_.rows;
    std::vector<Index> picks(to_size(steps_ * plan_.batch_rows));
    for (std::size_t i = 0; i < picks.size(); ++i) {
      const std::size_t next = i % order.size();
      std::swap(order[next], order[position(next, order.size() - 1)]);
      picks[i] = order[next];
    }
    memory_.backend().upload(picks_, picks.data(), picks.size() * sizeof(Index));
  }

  MinibatchObjective& objective_;
  const TrainingPlan& plan_;
  std::uint64_t seed_;
  Index steps_;
  Workspace memory_;
  Weights weights_;
  Weights average_;
  Weights mean_;
  Weights square_;
  Weights gradient_;
  Index* picks_;
};

TrainingState train(const Job& job, const NetworkQ& q) {
  using Clock = std::chrono::steady_clock;
  Session& session = job.session;
  const TrainingOptions& own = job.options.training;
  const TrainingPlan& plan = q.plan();
  const std::uint64_t identity = plan.identity(job.options.seed);
  const std::unique_ptr<MinibatchObjective> objective = q.make_objective();
  Trainer trainer(session, *objective, plan, job.options.seed);
  std::optional<TrainingState> resumed;
  if (!own.checkpoint.empty()) resumed = load_training(own.checkpoint, identity, plan.start.size());
  TrainingState s = resumed ? std::move(*resumed) : trainer.begin();
  Clock::time_point saved;
  const auto save = [&] {
    if (!own.checkpoint.empty())
      save_training(own.checkpoint, identity, session.backend().device(), s);
    saved = Clock::now();
  };
  save();  // so that a file that cannot be written is known at once

  const Index rounds = job.options.max_iterations.value_or(kDefaultRounds);
  session.begin("training", rounds - size_of(s.trace) + 1);
  try {
    while (size_of(s.trace) <= rounds && s.plateaus < kPlateaus &&
           s.divergences < kMostDivergences && (s.trace.size() < 2 || session.affordable() > 0)) {
      // On a copy, so that what is saved after an interruption is a whole round's.
      TrainingState next = s;
      trainer.run_round(next);
      s = std::move(next);
      if (Clock::now() - saved > std::chrono::duration<double>(own.checkpoint_seconds)) save();
      session.advance(1);
    }
  } catch (const Cancelled&) {
    save();
    throw;
  }
  save();
  return s;
}

Fitted fit_network(const Job& job) {
  std::shared_ptr<NetworkQ> q = job.model.target()->offers<Network>()->initialise(job);
  TrainingState s = train(job, *q);
  Fitted fitted;
  fitted.convergence.stop = s.divergences >= kMostDivergences ? Stop::diverged
                            : s.plateaus >= kPlateaus         ? Stop::converged
                                                              : Stop::iteration_limit;
  fitted.convergence.iterations = static_cast<int>(s.trace.size()) - 1;
  for (const double value : s.trace)
    fitted.convergence.trace.push_back(q->plan().trace_scale * value);
  if (s.divergences > 0) {
    fitted.findings.add(
        s.divergences >= kMostDivergences ? doubt::kDiverged : doubt::kRecoveredFromDivergence,
        {{"times", s.divergences == 1 ? "once" : fmt::format("{} times", s.divergences)}});
  }
  fitted.bounds = q->adopt(std::move(s.best));
  fitted.latents = std::move(q);
  return fitted;
}

void check_training(const Model& model, const FitOptions& options) {
  take_options(model, options,
               {OptionGroup::optimiser, OptionGroup::minibatches, OptionGroup::training});
  if (options.max_evaluations)
    throw InputError(model.info().call +
                     " is trained in rounds, so limit it by max_iterations or max_seconds, and not "
                     "by max_evaluations");
  if (options.optimiser == Optimiser::lbfgs)
    throw InputError(model.info().call + " is trained by Adam, and takes no L-BFGS");
  require_between<Index>("batch_rows", options.batch_rows, 0, Index{1} << 15);
  require_between<Index>("round_steps", options.training.round_steps.value_or(1), 1,
                         (Index{1} << 26) / batch_rows_of(options));
}

}  // namespace

const Fitter kTraining{
    .applies = target_offers<Network>, .check = check_training, .fit = fit_network};

std::uint64_t TrainingPlan::identity(std::uint64_t seed) const {
  return Hash()
      .add(fingerprint)
      .add(seed)
      .add_all(rows)
      .add_all(std::vector{batch_rows, round_steps, warm_up, size_of(start)})
      .add_number(rate)
      .value();
}

UniformPosition positions_for(int version, const Random& random, std::uint64_t first_version_seed) {
  const auto from = [](auto generator) -> UniformPosition {
    return [generator](std::size_t low, std::size_t high) mutable {
      return boost::random::uniform_int_distribution<std::size_t>(low, high)(generator);
    };
  };
  return version == 1 ? from(std::mt19937_64(first_version_seed)) : from(random);
}

Workload training_workload(const FitOptions& options, const std::vector<Shape>& shapes,
                           Index steps_in_round, Index draws, Index final_draws) {
  constexpr int kUsualRounds = 40;
  constexpr double kWaitsInStep = 3;  // a step's launches take about as long
  const double steps = static_cast<double>(steps_in_round) *
                       std::min(options.max_iterations.value_or(kUsualRounds), kUsualRounds);
  const double trained =
      3 * steps * static_cast<double>(batch_rows_of(options)) * static_cast<double>(draws);
  return {.operations = forward_cost(shapes) * (trained + static_cast<double>(final_draws)),
          .waits = kWaitsInStep * steps,
          .need = checkpoint_need(training_origin(options.training.checkpoint).device)};
}

double corrected_rate(double rate, Index step) {
  const auto filled = [step](double memory) {
    return 1 - std::pow(memory, static_cast<double>(step + 1));
  };
  return rate * std::sqrt(filled(kernels::AdamStep::kSquareMemory)) /
         filled(kernels::AdamStep::kMeanMemory);
}

}  // namespace cuelbo::detail
