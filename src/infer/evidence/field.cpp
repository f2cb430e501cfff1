// The evidence of a latent field: population Monte Carlo over its few unknowns.
#include <bit>

#include "estimate/importance.hpp"
#include "infer/common/bounds.hpp"
#include "infer/evidence/importance.hpp"
#include "infer/evidence/methods.hpp"
#include "infer/evidence/population.hpp"

namespace cuelbo::detail {
namespace {

/// Weighs points a batch at a time, and keeps the slack of each.
struct FieldWeights {
  using Use = std::function<void(Index first, SampledField::Weighed&)>;

  const Job& job;
  SampledField& field;
  Random& random;
  std::vector<double> slacks{};

  Vector operator()(Matrix points, const Use& use = {}) {
    constexpr double kFarthest = 200;  // in logs, beyond which squares would leave a double's range
    const Vector& mode = field.modes[0].mean;
    const Eigen::ArrayXd distances = (points.colwise() - mode).cwiseAbs().colwise().maxCoeff();
    for (Index i = 0; i < points.cols(); ++i) {
      if (!(distances[i] < kFarthest)) points.col(i) = mode;
    }
    const auto batch = static_cast<Index>(std::clamp(2e8 / field.cost(), 16.0, 1024.0));
    Vector joints(points.cols());
    for (Index first = 0; first < points.cols(); first += batch) {
      const Index count = std::min(batch, points.cols() - first);
      SampledField::Weighed own = field.weigh(points.middleCols(first, count), random);
      for (Index i = 0; i < count; ++i) {
        const bool has_density =
            distances[first + i] < kFarthest && std::isfinite(own.log_joints[i]);
        if (!has_density) own.log_joints[i] = -kernels::kInfinity;
        slacks.push_back(has_density ? own.slacks[i] : 0);
      }
      joints.segment(first, count) = own.log_joints;
      if (use) use(first, own);
      job.session.advance(count);
    }
    return joints;
  }
};

/// Gathers weighed draws, as offsets from one at the mode.
class FieldPosterior {
 public:
  FieldPosterior(const Job& job, SampledField& field, Integral& integral) : integral_(integral) {
    constexpr Index kMostNumbers = 1 << 22;
    Random random(job.options.seed, Purpose::start);
    origin_ = field.weigh(field.modes[0].mean, random);
    const Index size = origin_.unknowns.rows();
    std::optional<Index> most;
    if (size > 0) most = std::bit_floor(to_size(std::clamp<Index>(kMostNumbers / size, 128, 2048)));
    const auto about = [&](std::vector<std::string> names, Matrix& origin) {
      origin = origin.array().isFinite().select(origin, 0);
      return Posterior(std::move(names), origin, Vector::Ones(origin.size()), job.options.seed,
                       most);
    };
    integral.posterior = about(field.reported(), origin_.values);
    if (size > 0)
      integral.unknowns = about(std::vector<std::string>(to_size(size)), origin_.unknowns);
  }

  void add(const SampledField::Weighed& draws, std::span<const double> log_weights) {
    integral_.posterior.add(draws.values.colwise() - origin_.values.col(0), log_weights);
    if (origin_.unknowns.size() > 0)
      integral_.unknowns.add(draws.unknowns.colwise() - origin_.unknowns.col(0), log_weights);
  }

 private:
  Integral& integral_;
  SampledField::Weighed origin_;
};

/// The budget follows the cost of a draw, which is thousands of times that of a regression's.
Budget field_budget(SampledField& field, const FitOptions& options) {
  Budget budget(field.cost(), options);
  budget.most = options.max_samples.value_or(
      static_cast<Index>(strictness(options) * std::clamp(1e10 / field.cost(), 0x1p9, 0x1p16)));
  budget.first = budget.quick(std::min<Index>(budget.most, 4096));
  budget.most_in_doubt = options.max_samples.value_or(4 * budget.most);
  return budget;
}

/// q can reach where the density is tiny, or where rounding leaves none, and a few such draws would
/// swamp the mean. The ELBO is then that of q cut off there, which is a bound too.
Estimate elbo_of(std::vector<double> of_q) {
  if (as_vector(of_q).allFinite()) {
    if (const Estimate whole = bound_of_weights(of_q, 1); whole.reliable) return whole;
  }
  std::vector<double> sorted = of_q;
  std::ranges::sort(sorted, std::greater());
  const double median = sorted[sorted.size() / 2];
  const double least = median - 3 - 6 * (sorted[sorted.size() / 4] - median);
  if (!std::isfinite(least)) return {.value = -kernels::kInfinity, .gradient = {}};
  const auto cut =
      static_cast<double>(std::erase_if(of_q, [least](double own) { return own < least; }));
  const auto kept = static_cast<double>(of_q.size());
  Estimate elbo = bound_of_weights(of_q, 1);
  elbo.value += std::log(kept / (kept + cut));
  elbo.standard_error = std::hypot(elbo.standard_error, std::sqrt(cut / kept / (kept + cut)));
  return elbo;
}

/// `of_q` are the log weights against the proposal's normals alone, at draws of those.
Bounds bounds_of(const std::vector<double>& of_q, const std::vector<double>& log_weights,
                 const FitOptions& options) {
  const Index k = std::min(options.k, size_of(log_weights) / kLeastGroups);
  const Estimate weighted = bound_of_weights(log_weights, k);
  Bounds bounds;
  const Estimate elbo = elbo_of(of_q);
  bounds.set_elbo(std::isfinite(elbo.value) ? elbo : weighted);
  if (k > 1) bounds.iw_bound = weighted;
  bounds.k = k;
  return bounds;
}

std::optional<Integral> integrate_field(const Job& job, Fitted& fitted) {
  constexpr int kMostRounds = 6;
  auto* offer = dynamic_cast<SampledField*>(fitted.latents.get());
  if (offer == nullptr) return {};
  SampledField& field = *offer;
  DefensiveMixture proposal(field.modes, field.prior_reach());
  Random random(job.options.seed, Purpose::evidence);
  // The posterior reaches beyond its mode, where the field may need a finer level.
  for (int rounds = kMostRounds;; rounds = 1) {
    field.anchor();
    const Budget own = field_budget(field, job.options);
    FieldWeights pilot{.job = job, .field = field, .random = random};
    const Vector weights = adapt_to_pilots(
        proposal, std::ref(pilot), std::clamp<Index>(own.most / 10, 96, 1024), rounds, random);
    const double slack = weights.dot(as_vector(pilot.slacks));
    // A finer level means fewer draws, so it is not worth a gain that their error would hide.
    const double hidden = std::min(1 / std::sqrt(own.most), kHarmlessSlack / 2);
    if (slack <= std::max(hidden, kSmallSlack) || !field.refine()) break;
  }

  const Budget budget = field_budget(field, job.options).within(job.session, 0.8);
  FieldWeights weigh{.job = job, .field = field, .random = random};
  std::vector<double> log_weights;
  std::vector<double> of_q;
  Integral integral;
  FieldPosterior posterior(job, field, integral);
  integral.evidence = sample_in_rounds(budget, budget.first, log_weights, [&](Index count) {
    std::vector<Index> places;
    const Matrix points = proposal.draw(count, random, &places);
    const Vector densities = proposal.log_density(points);
    const Vector joints = weigh(points, [&](Index first, const SampledField::Weighed& draws) {
      const std::vector<double> own =
          flatten(draws.log_joints - densities.segment(first, draws.log_joints.size()));
      log_weights.insert(log_weights.end(), own.begin(), own.end());
      posterior.add(draws, own);
    });
    const Vector against_q = joints - proposal.log_q(points);
    for (const Index place : places) of_q.push_back(against_q[place]);
  });
  fitted.bounds = bounds_of(of_q, log_weights, job.options);
  integral.slack = normalise_logs(as_vector(log_weights)).dot(as_vector(weigh.slacks));
  return integral;
}

}  // namespace

const EvidenceMethod kPopulationSampling{
    .name = Evidence::Method::importance, .integrate = integrate_field, .makes_bounds = true};

}  // namespace cuelbo::detail
