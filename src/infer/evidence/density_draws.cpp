#include "infer/evidence/density_draws.hpp"

#include <algorithm>

#include "cuelbo/error.hpp"
#include "infer/evidence/importance.hpp"
#include "infer/evidence/proposal_draws.hpp"

namespace cuelbo::detail {

Integral sample_density(Session& session, const Model& model, const Distribution& proposal,
                        const Budget& budget, std::uint64_t seed) {
  // A quick look suffices only where the known moments of a t can sharpen the summary.
  const bool controlled =
      proposal.family() == Family::student && proposal.size() >= 16 && !model.target()->derives();
  ProposalDraws draws(session, model, proposal, {.seed = seed}, Purpose::evidence);
  const Evidence evidence = sample_in_rounds(budget, controlled ? budget.quick(8192) : budget.first,
                                             [&](Index total) { return draws.extend_to(total); });
  if (!std::isfinite(evidence.value)) {
    throw Error(draws.fault().empty()
                    ? "the log evidence is not finite: the model's density is 0 at every draw"
                    : draws.fault());
  }
  const auto degrees = static_cast<double>(proposal.size());
  return draws.finish(evidence, controlled && are_nearly_equal(evidence)
                                    ? std::optional(degrees / (degrees - 2))
                                    : std::nullopt);
}

void summarise_by_normal(const Job& job, const Fitted& fitted, Integral& integral) {
  Session& session = job.session;
  const Located& density = fitted.density.value();
  const Model& model = density.model;
  const Distribution q =
      density.normal ? density.normal->convert(Family::full_rank) : fitted.q.distribution();
  const std::uint64_t seed = job.options.seed;
  ReportedValues values(model, q.centre(), seed);
  const Index draws = std::clamp<Index>(session.affordable() / 4, 256, is_vast(model) ? 256 : 4096);
  visit_draws(session, model, q, {{.gradient = Gradient::none, .samples = draws, .seed = seed}},
              [&](WeightedDraws& chunk) {
                for (double& weight : chunk.log_weights)
                  weight = std::isfinite(weight) ? 0 : -kernels::kInfinity;
                values.add(as_columns(chunk.deviations, q.dim()), chunk.log_weights);
              });
  Integral plain;
  values.move_into(plain);
  if (!plain.posterior.has_draws()) return;
  integral.posterior = std::move(plain.posterior);
  integral.unknowns = std::move(plain.unknowns);
  integral.findings.add(doubt::kNormalSummary);
}

}  // namespace cuelbo::detail
