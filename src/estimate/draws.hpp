// noise -> z and log q -> log p and its gradient
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "base/random.hpp"
#include "core/session.hpp"
#include "estimate/plan.hpp"
#include "estimate/recipe.hpp"
#include "families/sampler.hpp"

namespace cuelbo::detail {

/// What a request's side bits are for.
enum SideUse : std::uint8_t { kLocalNoise, kBatchSeed, kBatchRow, kBaselineSeed, kThinningSeed };

struct Request {
  EstimateOptions options;
  std::uint32_t stream = 0;
  /// If given, the noise to use: one draw after another.
  std::span<const double> noise{};
  /// Near the bound's value, and independent of these draws. A mixture's gradient needs one.
  std::optional<double> baseline{};
  std::span<const Index> rows{};         ///< A minibatch.
  std::span<const double> tuned{};       ///< If given, in place of the model's values.
  const std::uint64_t* round = nullptr;  ///< As in NoiseSource.
  Index first_draw = 0;                  ///< At the start of an independent unit.

  /// 64 random bits of the request's own, apart from its draws.
  [[nodiscard]] std::uint64_t side_bits(SideUse use, std::uint32_t index = 0) const;
};

/// Makes any chunk of a request's draws, with their log weights. It takes over the workspace.
class DrawMaker {
 public:
  DrawMaker(Session& session, const Model& model, const Distribution& q, const Request& request,
            const Recipe& recipe);

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] Sampler& sampler() const { return *sampler_; }
  [[nodiscard]] const Evaluator& evaluator() const { return evaluator_; }

  /// The chunk has a gradient batch if the recipe has a gradient, but the model fills it only if
  /// `differentiate`. The log weights and log likelihoods go to the arrays, where they are given.
  Chunk make(Index first, Index draws, bool differentiate, double* log_weights = nullptr,
             double* log_likelihoods = nullptr);

 private:
  Session& session_;
  Workspace& workspace_;
  Index first_draw_;
  Index noise_rows_;
  Plan plan_;
  kernels::NoiseSource source_;
  std::span<const double> fixed_noise_;
  Evaluator& evaluator_;
  Chunk chunk_;
  std::unique_ptr<Sampler> sampler_;
};

/// A chunk of draws on the host, one draw after another.
struct WeightedDraws {
  std::vector<double> deviations;  ///< From q's centre.
  std::vector<double> log_weights;
  std::vector<double> gradients;        ///< Of log p, if the request needs them,
  std::vector<double> tuned_gradients;  ///< and in the model's own parameters.
};

/// Passes the request's draws to `use`, a chunk at a time.
void visit_draws(Session& session, const Model& model, const Distribution& q,
                 const Request& request, const std::function<void(WeightedDraws&)>& use);

/// The noise that the request would use, one draw after another.
std::vector<double> draw_noise(Session& session, Index rows, const Request& request);

}  // namespace cuelbo::detail
