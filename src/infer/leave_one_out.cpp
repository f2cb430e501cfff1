// log p(y_i | the other rows), by Pareto-smoothed importance sampling from the whole posterior
// (Vehtari, Gelman and Gabry 2017). Where a row moves the posterior too far for that, the model is
// fitted without it, and the figure is the difference of the two log evidences.
#include "infer/leave_one_out.hpp"

#include <numeric>

#include "core/findings.hpp"
#include "core/pointwise.hpp"
#include "data/table_data.hpp"
#include "estimate/draws.hpp"
#include "estimate/importance.hpp"
#include "infer/evidence/student_proposal.hpp"
#include "infer/fit.hpp"
#include "infer/summary.hpp"

namespace cuelbo::detail {
namespace {

struct WholePosterior {
  Matrix unknowns;
  Vector weights;
};

Index affordable_draws(const Pointwise& rows, double most) {
  constexpr double kMostTerms = 1e8;
  const double terms = rows.terms_per_row() * static_cast<double>(rows.observed().response.size());
  return static_cast<Index>(std::clamp(kMostTerms / terms, 512.0, most));
}

/// The error of the sum falls only with the draws, so it makes more than a fit keeps, if it can.
WholePosterior draw_whole_posterior(Session& session, const Model& model, const Fit& fit,
                                    Index count, std::uint64_t seed) {
  constexpr std::size_t kMostUnknowns = 200;
  WholePosterior kept{unknowns_of(fit), as_vector(fit.sample->weights)};
  if (count < kept.weights.size())
    return {kept.unknowns.leftCols(count),
            kept.weights.head(count) / kept.weights.head(count).sum()};
  if (count < 2 * kept.weights.size() || fit.log_evidence.method != Evidence::Method::importance ||
      model.target()->density() == nullptr || model.dim() > kMostUnknowns)
    return kept;

  const Distribution proposal =
      adapt_proposal(session, model, Normal::from(fit.q.distribution()), Budget(model, {}), seed);
  std::vector<double> deviations;
  std::vector<double> logs;
  visit_draws(session, model, proposal,
              {{.gradient = Gradient::none, .samples = count, .seed = seed},
               stream_for(Purpose::leave_one_out)},
              [&](const WeightedDraws& chunk) {
                deviations.insert(deviations.end(), chunk.deviations.begin(),
                                  chunk.deviations.end());
                logs.insert(logs.end(), chunk.log_weights.begin(), chunk.log_weights.end());
              });
  // A draw of no weight may have no finite terms either.
  const double least = as_vector(logs).maxCoeff() - 40;
  std::vector<Index> live(logs.size());
  std::iota(live.begin(), live.end(), 0);
  std::erase_if(live, [&](Index i) { return !(logs[to_size(i)] > least); });
  if (live.empty()) return kept;
  WholePosterior fresh{as_columns(deviations, proposal.dim())(Eigen::all, live).colwise() +
                           as_vector(proposal.centre()),
                       normalise_logs(as_vector(logs)(live))};
  return fresh.weights.squaredNorm() < kept.weights.squaredNorm() ? fresh : kept;
}

struct HeldOutRow {
  double value = 0;
  double in_sample = 0;  ///< The same under the whole posterior.
  double pareto_k = 0;
  double worth = 1;  ///< Its weights' effective size, as a share of the whole posterior's.
  bool refitted = false;

  /// k-hat describes a tail's shape, and so cries wolf where the weights are nearly equal.
  [[nodiscard]] bool is_influential() const {
    return !(worth > 0.25) || (pareto_k > 0.6 && worth < 0.6);
  }
};

/// Returns the Monte Carlo error of the sum over the rows that are not influential.
double weigh_rows(Session& session, const Pointwise& rows, const WholePosterior& whole,
                  std::vector<HeldOutRow>& all) {
  constexpr Index kJobs = 16;
  const Vector log_weights = whole.weights.array().log();
  // Each draw's part in that sum. Jobs keep their own, so that no order depends on the threads.
  Matrix pulls = Matrix::Zero(whole.weights.size(), kJobs);
  session.begin("leaving each row out", rows.blocks());
  for (Index first = 0; first < rows.blocks(); first += kJobs) {
    const Index count = std::min(kJobs, rows.blocks() - first);
    session.backend().side_by_side(count, [&](Index job) {
      rows.visit(first + job, whole.unknowns, [&](Index row, const Vector& logs) {
        HeldOutRow& own = all[to_size(row)];
        if (!logs.allFinite()) {
          own = {.value = -kernels::kInfinity, .pareto_k = kernels::kInfinity, .worth = 0};
          return;
        }
        Vector ratios = log_weights - logs;
        own.pareto_k = smooth_log_weights({ratios.data(), to_size(ratios.size())}).value_or(0);
        const double total = log_sum_exp(ratios);
        const Vector weights = (ratios.array() - total).exp();
        own.value = log_sum_exp(ratios + logs) - total;
        own.in_sample = log_sum_exp(log_weights + logs);
        own.worth = whole.weights.squaredNorm() / weights.squaredNorm();
        if (!own.is_influential())
          pulls.col(job) += rows.observed().count_of(row) * (weights - whole.weights);
      });
    });
    session.advance(count);
  }
  return pulls.rowwise().sum().norm();
}

std::optional<Evidence> evidence_of(Session& session, const std::optional<Model>& model,
                                    const FitOptions& options) {
  if (!model) return {};
  try {
    const Evidence found = fit_on(session, *model, options).log_evidence;
    return found.reliable ? std::optional(found) : std::nullopt;
  } catch (const InputError&) {
    // Without the row, the rest may be fitted exactly.
    return {};
  }
}

/// Refits as many of the influential rows as it can afford, the worst first. Returns their error.
double refit_rows(Session& session, const Model& model, const Fit& fit, std::vector<Index> wanted,
                  std::uint64_t seed, std::vector<HeldOutRow>& all) {
  const Pointwise& rows = *model.target()->pointwise();
  const bool is_easy = fit.log_evidence.method == Evidence::Method::importance;
  const double work = model.target()->fit_workload({}).operations;
  const double most = is_easy ? std::clamp(2e11 / work, 8.0, 1024.0) : 16;
  wanted.resize(std::min(wanted.size(), static_cast<std::size_t>(most)));
  // The whole evidence is in every difference, so its error adds up.
  Evidence whole = fit.log_evidence;
  if (is_easy && wanted.size() > 8) {
    whole = evidence_of(session, model, {.seed = ~seed, .k = 1, .target_error = 0.0006})
                .value_or(whole);
  }
  double variance = 0;
  double count = 0;
  for (const Index row : wanted) {
    const std::optional<Evidence> rest = evidence_of(
        session, rows.without_row(row), {.seed = ++seed, .k = 1, .target_error = 0.005});
    if (!rest) continue;
    all[to_size(row)].value = whole.value - rest->value;
    all[to_size(row)].refitted = true;
    variance += std::pow(rows.observed().count_of(row) * rest->standard_error, 2);
    count += rows.observed().count_of(row);
  }
  return std::hypot(std::sqrt(variance), count * whole.standard_error);
}

/// Of a sum of independent values like these, each of which occurs so many times.
double error_of_sum(const Vector& values, const Vector& counts) {
  const double n = counts.sum();
  const double squares = counts.dot((values.array() - counts.dot(values) / n).square().matrix());
  return n > 1 ? std::sqrt(squares * n / (n - 1)) : 0;
}

}  // namespace

void add_leave_one_out(Session& session, const Model& model, std::uint64_t seed, bool refits,
                       Fit& fit) {
  const Pointwise& rows = pointwise_of(model, "loo");
  const ObservedRows& seen = rows.observed();
  const Index first = affordable_draws(rows, 16384);
  WholePosterior whole = draw_whole_posterior(session, model, fit, first, seed);
  std::vector<HeldOutRow> all(seen.response.size());
  double error = weigh_rows(session, rows, whole, all);
  constexpr double kWantedError = 0.04;
  const Index more = affordable_draws(rows, 65536);
  if (refits && error > kWantedError && more >= 2 * first) {
    whole = draw_whole_posterior(session, model, fit, more, seed);
    error = weigh_rows(session, rows, whole, all);
  }

  std::vector<Index> influential(all.size());
  std::iota(influential.begin(), influential.end(), 0);
  std::erase_if(influential, [&](Index row) { return !all[to_size(row)].is_influential(); });
  std::ranges::stable_sort(influential, {}, [&](Index row) { return all[to_size(row)].worth; });
  if (refits && fit.log_evidence.reliable)
    error = std::hypot(error, refit_rows(session, model, fit, influential, seed, all));

  const auto column = [&](const auto& of) {
    return Vector::NullaryExpr(size_of(all),
                               [&](Index row) -> double { return of(row, all[to_size(row)]); })
        .eval();
  };
  const Vector values = column([](Index, const HeldOutRow& own) { return own.value; });
  const Vector gains =
      column([](Index, const HeldOutRow& own) { return own.in_sample - own.value; });
  const Vector refitted = column([](Index, const HeldOutRow& own) { return own.refitted; });
  const Vector counts = column([&](Index row, const HeldOutRow&) { return seen.count_of(row); });
  LeaveOneOut loo{.value = counts.dot(values),
                  .standard_error = error_of_sum(values, counts),
                  .monte_carlo_error = error,
                  .effective_parameters = counts.dot(gains),
                  .refits = std::llround(refitted.sum())};
  std::ranges::stable_sort(influential, std::greater(), [&](Index row) { return gains[row]; });
  for (const Index row : influential) loo.influential.push_back(seen.number_of(row));
  fit.tables.push_back(
      {"loo", Table()
                  .add_numbers("row", flatten(column([&](Index row, const HeldOutRow&) {
                                 return static_cast<double>(seen.number_of(row));
                               })))
                  .add_numbers("loo", flatten(values))
                  .add_numbers("influence", flatten(gains))
                  .add_numbers("pareto_k", flatten(column([](Index, const HeldOutRow& own) {
                                 return own.pareto_k;
                               })))
                  .add_numbers("refitted", flatten(refitted))});
  if (!seen.weights.empty()) fit.tables.back().table.add_numbers("count", flatten(counts));

  Findings findings;
  if (!fit.draws_reliable || 1 / whole.weights.squaredNorm() < kLeastEffectiveDraws) {
    findings.add(doubt::kLooFromPoorDraws);
  } else if (loo.refits < size_of(influential)) {
    findings.add(doubt::kLooUnmended, {{"rows", size_of(influential) - loo.refits}});
  }
  const Verdict verdict = findings.judge();
  loo.reliable = verdict.evidence;
  fit.findings.insert(fit.findings.end(), verdict.findings.begin(), verdict.findings.end());
  fit.warnings.insert(fit.warnings.end(), verdict.warnings.begin(), verdict.warnings.end());
  fit.loo = std::move(loo);
}

void compare_leave_one_out(Comparison& comparison) {
  const auto values_of = [](const ComparedModel& model) {
    return as_vector(model.fit.table("loo").numbers("loo"));
  };
  const ComparedModel& best = *std::ranges::max_element(
      comparison.models, {}, [](const ComparedModel& own) { return own.fit.loo.value().value; });
  comparison.loo_agrees = best.rank == 1;
  for (ComparedModel& model : comparison.models) {
    if (values_of(model).size() != values_of(best).size())
      throw InputError("loo needs models that divide the observations into the same rows");
    const Vector differences = values_of(model) - values_of(best);
    const Table& rows = model.fit.table("loo");
    const Vector counts = rows.data().find("count") == nullptr
                              ? Vector::Ones(differences.size()).eval()
                              : as_vector(rows.numbers("count")).eval();
    model.loo_difference = Figure{{}, counts.dot(differences), error_of_sum(differences, counts)};
  }
}

}  // namespace cuelbo::detail
