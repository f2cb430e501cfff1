#pragma once

#include "cuelbo/error.hpp"
#include "estimate/draws.hpp"
#include "infer/common/slots.hpp"
#include "infer/fitters/coordinates.hpp"

namespace cuelbo::detail {

/// Up to this many unknowns, a full-rank fit is affordable.
inline constexpr std::size_t kMostFullRank = 200;

struct Optimum : Candidate {
  Convergence convergence{};
};

inline Approximation share(const Distribution& q) {
  return Approximation(std::make_shared<Distribution>(q));
}

/// An optimiser stops here, which leaves the other half of a fit's limits for its figures.
inline bool is_half_spent(const Session& session) {
  return session.affordable() < session.evaluations();
}

/// Some draws about an optimiser's start have no density, so its objective is minus infinity.
class NoStart : public Error {
 public:
  using Error::Error;
};

/// Throws an error that says why an optimiser cannot start from this request's draws.
[[noreturn]] void refuse_start(const Job& job, const Distribution& q, const Request& request);

/// Antithetic Sobol draws with mean 0 and covariance I, which make a Gaussian posterior's ELBO
/// exact. With fewer than 2 `dim` of them, only each coordinate's variance is matched.
std::vector<double> matched_noise(Session& session, Index dim, Index draws, std::uint64_t seed,
                                  int stage);

/// A few draws of a normal q that have its exact mean and covariance, as columns.
Matrix matched_draws(Session& session, const Distribution& q, Index least, std::uint64_t seed);

/// Maximises the ELBO of a mean-field or full-rank q by L-BFGS on fixed draws. `shape` is as for
/// Whitening.
Optimum maximise_elbo(const Job& job, Distribution start, const Matrix& shape = {});

/// Optimises the options' bound by Adam on fresh draws. The family must not be the softplus or the
/// symmetric one.
Optimum run_adam(const Job& job, Distribution start, const Matrix& shape);

/// Brings a cold mean-field start that is far from the posterior to about its place and its scales.
Candidate warm_up(const Job& job, Distribution cold);

/// The full-rank ELBO fit, by whichever optimiser the model allows.
Optimum fit_full_rank(const Job& job, const Normal& start);

/// A mixture with a component at each of the best modes that restarts around `fitted` can find.
Distribution start_mixture(const Job& job, const Normal& fitted);

}  // namespace cuelbo::detail
