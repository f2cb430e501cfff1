#include "infer/evidence/population.hpp"

#include "estimate/faults.hpp"
#include "infer/evidence/density_draws.hpp"
#include "infer/evidence/importance.hpp"
#include "infer/evidence/reported_values.hpp"

namespace cuelbo::detail {

Vector adapt_to_pilots(DefensiveMixture& proposal, const LogJoints& log_joints, Index each,
                       int most_rounds, Random& random) {
  constexpr double kGoodEfficiency = 0.65;
  Matrix points(proposal.dim(), 0);
  std::vector<double> joints;
  std::vector<DefensiveMixture> used;
  for (int round = 1;; ++round) {
    const Matrix fresh = used.emplace_back(proposal).draw(each, random);
    points.conservativeResize(Eigen::NoChange, round * each);
    points.rightCols(each) = fresh;
    for (const double joint : log_joints(fresh)) joints.push_back(joint);
    Matrix densities(round, points.cols());
    for (Index i = 0; const DefensiveMixture& own : used)
      densities.row(i++) = own.log_density(points);
    const Vector log_weights = Vector::NullaryExpr(
        points.cols(), [&](Index i) { return joints[to_size(i)] - log_sum_exp(densities.col(i)); });
    if (!std::isfinite(log_weights.maxCoeff())) return Vector::Zero(points.cols());
    proposal = proposal.adapted(points, log_weights);
    Vector weights = normalise_logs(log_weights);
    const double worth = 1 / weights.squaredNorm();
    const bool hopeless = round > 1 && worth < 0.01 * static_cast<double>(points.cols());
    if (round == most_rounds || hopeless ||
        worth > kGoodEfficiency * static_cast<double>(points.cols()))
      return weights;
  }
}

std::optional<Integral> sample_population(const Job& job, const Located& located,
                                          DefensiveMixture proposal,
                                          const std::function<Completed(const Matrix&)>& complete,
                                          double cost) {
  constexpr Index kLeastPilot = 96;
  constexpr Index kBatchNumbers = 1 << 20;
  const double cost_of_one = std::exchange(cost, cost + proposal.cost());
  Budget budget(cost, job.options);
  budget.most = job.options.max_samples.value_or(
      static_cast<Index>(std::clamp(work_allowed(job.options) / 3 / cost, 320.0, 0x1p18)));
  budget.first = std::min<Index>(budget.most, 8192);
  budget.most_in_doubt = std::min(budget.most, 8 * budget.first);
  budget = budget.within(
      job.session, 0.5 * work_of(located.model) / std::max(cost_of_one, work_of(located.model)));
  const Index batch = std::clamp<Index>(kBatchNumbers / located.mean.size(), 1, 4096);

  Random random(job.options.seed, Purpose::adapt);
  const auto log_joints = [&](const Matrix& points) {
    Vector all(points.cols());
    for (Index first = 0; first < all.size(); first += batch) {
      const Index count = std::min(batch, all.size() - first);
      all.segment(first, count) = complete(points.middleCols(first, count)).log_joints;
    }
    silence_faults({all.data(), to_size(all.size())});
    return all;
  };
  if (const Index each = std::min<Index>(budget.most / 16, 2048); 2 * each >= kLeastPilot)
    adapt_to_pilots(proposal, log_joints, std::max(each, kLeastPilot), 4, random);

  Vector centre;
  std::optional<ReportedValues> values;
  std::vector<double> log_weights;
  Index failures = 0;  // among the draws of the normals, as the wide parts go anywhere
  Integral integral;
  const auto extend = [&](Index count) {
    for (; count > 0; count -= batch) {
      std::vector<Index> of_q;
      const Matrix points = proposal.draw(std::min(count, batch), random, &of_q);
      const Completed draws = complete(points);
      failures += draws.log_joints(of_q).array().isNaN().count();
      std::vector<double> own = flatten(draws.log_joints - proposal.log_density(points));
      silence_faults(own);
      if (!values) {
        // The fit may be far from the posterior, and moments about it would then have no digits.
        centre = draws.unknowns.col(std::ranges::max_element(own) - own.begin());
        if (!centre.allFinite()) centre = located.mean;
        values.emplace(located.model, std::span(centre.data(), to_size(centre.size())),
                       job.options.seed);
      }
      values->add(draws.unknowns.colwise() - centre, own);
      log_weights.insert(log_weights.end(), own.begin(), own.end());
    }
  };
  Evidence& evidence = integral.evidence;
  evidence = sample_in_rounds(budget, budget.first, log_weights, extend);
  // An error this large is usually one lucky draw, whose pull as many draws again will halve.
  constexpr double kLargeError = 0.06;
  const FitOptions& options = job.options;
  if (evidence.reliable && evidence.standard_error > std::max(kLargeError, options.target_error) &&
      !options.max_samples && !options.max_evaluations && !options.max_seconds)
    evidence = sample_in_rounds(budget, 2 * evidence.samples, log_weights, extend);
  if (failures > integral.evidence.samples / 1000) return {};
  values.value().move_into(integral);
  return integral;
}

}  // namespace cuelbo::detail
