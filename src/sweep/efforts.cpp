#include "sweep/efforts.hpp"

namespace cuelbo::detail {

Effort first_fit(const Space& space, Index scored) {
  // So few would nearly all be fitted again.
  constexpr Index kFew = 32;
  return space.repeats || scored <= kFew ? Effort::full_fit : Effort::rough_fit;
}

// A normal proposal is trusted only where it fits closely, as its thin tails can hide weight.
std::optional<Effort> next_effort(const Score& score, bool matters, bool hopeless,
                                  double target_error) {
  if (score.state == Score::State::failed || score.effort == Effort::full_fit) return std::nullopt;
  const bool imprecise = matters && score.error > 1.5 * target_error;
  if (score.effort == Effort::rough_fit)
    return imprecise ? std::optional(Effort::full_fit) : std::nullopt;
  const auto in_doubt = [&](double efficiency) {
    return score.state != Score::State::ok || score.ess < efficiency * score.samples;
  };
  if (score.effort == Effort::screened) {
    const bool is_close = !std::isnan(score.pareto_k) && score.error <= target_error;
    return (matters && !is_close) || in_doubt(0.9) ? std::optional(Effort::refined) : std::nullopt;
  }
  if (!imprecise && !in_doubt(hopeless && !matters ? 0 : 0.8)) return std::nullopt;
  return matters ? Effort::full_fit : Effort::rough_fit;
}

Index least_share(Effort effort, const Backend& backend, const Space& /*space*/) {
  return effort >= Effort::rough_fit ? 1 : backend.device() == Device::cuda ? 1024 : 16;
}

}  // namespace cuelbo::detail
