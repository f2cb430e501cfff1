#include "infer/evidence/importance.hpp"

#include "estimate/importance.hpp"
#include "infer/common/bounds.hpp"
#include "infer/evidence/methods.hpp"

namespace cuelbo::detail {
namespace {

std::optional<Integral> weigh_draws_of_q(const Job& job, Fitted& fitted) {
  if (!fitted.draws || !fitted.draws->covers) return {};
  DrawsOfQ& draws = *fitted.draws;
  Budget budget(draws.cost, job.options);
  budget.most_in_doubt = budget.most;
  budget = budget.within(job.session, 0.8);
  return Integral{.evidence =
                      sample_in_rounds(budget, first_round(draws, job.options), draws.log_weights,
                                       [&](Index count) { draw_more(job.session, draws, count); })};
}

}  // namespace

Evidence sample_in_rounds(const Budget& budget, Index first,
                          const std::function<Evidence(Index total)>& extend_to) {
  Evidence evidence;
  for (Index wanted = first; evidence.samples < wanted;) {
    evidence = extend_to(wanted);
    wanted = budget.next(evidence);
    if (!are_nearly_equal(evidence)) wanted = std::max(wanted, budget.first);
  }
  return evidence;
}

Evidence sample_in_rounds(const Budget& budget, Index first, const std::vector<double>& log_weights,
                          const std::function<void(Index count)>& extend) {
  return sample_in_rounds(budget, first, [&](Index total) {
    extend(total - size_of(log_weights));
    return summarise_weights(log_weights);
  });
}

const EvidenceMethod kImportanceFromQ{.name = Evidence::Method::importance,
                                      .integrate = weigh_draws_of_q};

}  // namespace cuelbo::detail
