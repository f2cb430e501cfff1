#include "infer/fitters/optimise.hpp"

#include "cuelbo/error.hpp"
#include "estimate/pipeline.hpp"

namespace cuelbo::detail {

void refuse_start(const Job& job, const Distribution& q, const Request& request) {
  run_vetted(job.session, job.model, q, request);
  throw Error(job.model.info().call +
              " has no density around where the fit starts; give a start inside its support, and "
              "check that the data are possible");
}

Optimum fit_full_rank(const Job& job, const Normal& start) {
  Distribution q = start.convert(Family::full_rank);
  return job.model.target()->abilities().gradient ? maximise_elbo(job, std::move(q))
                                                  : run_adam(job, std::move(q), {});
}

}  // namespace cuelbo::detail
