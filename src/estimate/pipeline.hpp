// noise -> z and log q -> log p and its gradient -> coefficients -> sums
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "cuelbo/estimate.hpp"
#include "estimate/session.hpp"
#include "families/distribution.hpp"

namespace cuelbo::detail {

/// What draws are for. Draws for different purposes, or different rounds, are independent.
enum class Purpose : std::uint8_t { estimate, optimise, elbo, iw_bound, adapt, evidence };

constexpr std::uint32_t stream_for(Purpose purpose, int round = 0) {
  return static_cast<std::uint32_t>(purpose) << 24 | static_cast<std::uint32_t>(round);
}

struct Request {
  EstimateOptions options;
  std::uint32_t stream = 0;
  /// If given, the noise to use: one draw after another.
  std::span<const double> noise{};
};

/// The result may be non-finite.
Estimate run_pipeline(Session& session, const Model& model, const Distribution& q,
                      const Request& request);

/// Throws an error that explains a non-finite estimate.
Estimate require_finite(Estimate estimate, Precision precision);

/// A chunk of draws on the host.
struct WeightedDraws {
  std::vector<double> deviations;  ///< From q's centre, one draw after another.
  std::vector<double> log_weights;
};

/// Passes the request's draws to `use`, a chunk at a time.
void visit_draws(Session& session, const Model& model, const Distribution& q,
                 const Request& request, const std::function<void(const WeightedDraws&)>& use);

/// The noise that the request would use, one draw after another.
std::vector<double> draw_noise(Session& session, Index rows, const Request& request);

}  // namespace cuelbo::detail
