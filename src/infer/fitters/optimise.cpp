#include "infer/fitters/optimise.hpp"

#include <bit>

#include "cuelbo/error.hpp"
#include "estimate/pipeline.hpp"

namespace cuelbo::detail {

void refuse_start(const Job& job, const Distribution& q, const Request& request) {
  run_vetted(job.session, job.model, q, request);
  throw NoStart(job.model.info().call +
                " has no density around where the fit starts; give a start inside its support, and "
                "check that the data are possible");
}

Matrix matched_draws(Session& session, const Distribution& q, Index least, std::uint64_t seed) {
  constexpr int kStage = 1000;  // past those of any optimiser
  const auto draws = static_cast<Index>(std::bit_ceil(to_size(std::max(least, 2 * q.dim() + 2))));
  const Normal normal = Normal::from(q);
  return (normal.factor * as_columns(matched_noise(session, q.dim(), draws, seed, kStage), q.dim()))
             .colwise() +
         normal.mean;
}

Optimum fit_full_rank(const Job& job, const Normal& start) {
  Distribution q = start.convert(Family::full_rank);
  return job.model.target()->abilities().gradient ? maximise_elbo(job, std::move(q))
                                                  : run_adam(job, std::move(q), {});
}

}  // namespace cuelbo::detail
