#include <fmt/format.h>

#include "base/atomic_file.hpp"
#include "cuelbo/names.hpp"
#include "data/csv_fields.hpp"
#include "sweep/report.hpp"
#include "sweep/swept_rows.hpp"

namespace cuelbo::detail {

void write_csv(const std::filesystem::path& path, const ScoredModels& scored,
               const Ranking& ranking) {
  if (!scored.peers.any(scored.peers.leads() && !path.empty())) return;
  const SweptRows rows(scored, ranking, false);
  if (!scored.peers.leads()) return rows.visit_first(scored.count, {});
  write_atomically(path, [&](const Append& append) {
    append(
        "rank,model,group,terms,status,probability,probability_se,log_evidence,log_evidence_se,"
        "elbo,elbo_se,gap,samples,ess,pareto_k,too_close_to_next,failure,evidence_kind\n");
    rows.visit_first(scored.count, [&](const SweptModel& row) {
      const Evidence& e = row.log_evidence;
      const auto number = [](double x) { return number_field(true, x); };
      append(fmt::format(
          "{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{}\n", row.rank, text_field(row.call),
          text_field(row.group), text_field(fmt::format("{}", fmt::join(row.terms, " + "))),
          name(row.status), number_field(!std::isnan(row.probability), row.probability),
          number_field(!std::isnan(row.probability), row.probability_error), number(e.value),
          number(e.standard_error), number(row.elbo), number(row.elbo_error),
          number(e.value - row.elbo), e.samples, number_field(e.samples > 0, e.ess),
          number_field(e.pareto_k.has_value(), e.pareto_k.value_or(0)), row.too_close_to_next,
          text_field(row.failure), name(row.evidence_kind)));
    });
  });
}

}  // namespace cuelbo::detail
