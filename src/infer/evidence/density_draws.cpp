#include "infer/evidence/density_draws.hpp"

#include <algorithm>

#include "cuelbo/error.hpp"
#include "estimate/faults.hpp"
#include "families/scale.hpp"
#include "infer/evidence/importance.hpp"

namespace cuelbo::detail {
namespace {

/// The plain sums of a t's deviations and of their squares, whose true means are known.
struct ControlVariates {
  Vector sums;
  Vector squares;

  void apply(const Distribution& t, Index draws, Posterior& posterior) const {
    const auto degrees = static_cast<double>(t.size());
    const auto count = static_cast<double>(draws);
    const Eigen::ArrayXd sds = Scale(t).matrix().row_norms() * std::sqrt(degrees / (degrees - 2));
    const Eigen::ArrayXd means = sums.array() / count / sds;
    posterior.control(means, squares.array() / count / sds / sds - means.square());
  }
};

}  // namespace

ReportedValues::ReportedValues(const Model& model, std::span<const double> centre,
                               std::uint64_t seed)
    : model_(model), centre_(as_vector(centre)), origin_(constrain(centre_)) {
  if (model.target()->derives()) origin_ = origin_.array().isFinite().select(origin_, 0);
  Vector scale = Vector::Ones(origin_.size());
  for (Index i = 0; i < scale.size(); ++i) {
    if (is_relative(i)) scale[i] = origin_[i];
  }
  posterior_ = Posterior(model.reported(), origin_, scale, seed);
  if (!model.target()->abilities().log_concave)
    unknowns_.emplace(std::vector<std::string>(centre.size()), centre_,
                      Vector::Ones(centre_.size()), seed);
}

void ReportedValues::move_into(Integral& integral) {
  integral.posterior = std::move(posterior_);
  if (unknowns_) integral.unknowns = std::move(*unknowns_);
}

// Where it can, it never adds the centre, which would cost digits.
void ReportedValues::add(Matrix deviations, std::span<const double> log_weights) {
  if (unknowns_) unknowns_->add(deviations, log_weights);
  if (model_.target()->derives())
    deviations = constrain(deviations.colwise() + centre_).colwise() - origin_;
  for (Index i = 0; i < deviations.rows(); ++i) {
    // The cap only keeps draws of no weight from overflowing.
    if (is_relative(i)) deviations.row(i) = deviations.row(i).array().min(100).expm1();
  }
  posterior_.add(std::move(deviations), log_weights);
}

Matrix ReportedValues::constrain(const Matrix& points) const {
  const std::vector<double> values =
      model_.target()->constrain({points.data(), to_size(points.size())}, model_.tuned());
  return as_columns(values, size_of(values) / points.cols());
}

bool ReportedValues::is_relative(Index i) const {
  return !model_.target()->derives() && model_.info().parameters[to_size(i)].positive;
}

Integral sample_density(Session& session, const Model& model, const Distribution& proposal,
                        const Budget& budget, std::uint64_t seed) {
  ReportedValues values(model, proposal.centre(), seed);
  ControlVariates plain{.sums = Vector::Zero(proposal.dim()),
                        .squares = Vector::Zero(proposal.dim())};
  std::vector<double> log_weights;
  const bool by_user = model.target()->abilities().by_user;
  std::string fault;
  Index faults = 0;
  Index zero_weights = 0;
  const auto take = [&](WeightedDraws& chunk) {
    if (!as_vector(chunk.log_weights).allFinite()) {
      zero_weights += std::ranges::count(chunk.log_weights, -kernels::kInfinity);
      if (fault.empty()) fault = find_fault(model, proposal.centre(), chunk, size_of(log_weights));
      if (!fault.empty() && !by_user) throw Error(fault);
      faults += silence_faults(chunk.log_weights);
    }
    const auto deviations = as_columns(chunk.deviations, proposal.dim());
    plain.sums += deviations.rowwise().sum();
    plain.squares += deviations.rowwise().squaredNorm();
    values.add(deviations, chunk.log_weights);
    log_weights.insert(log_weights.end(), chunk.log_weights.begin(), chunk.log_weights.end());
  };
  // A quick look suffices only where the known moments of a t can sharpen the summary.
  const bool controlled =
      proposal.family() == Family::student && proposal.size() >= 16 && !model.target()->derives();
  int round = 0;
  Integral integral;
  Evidence& evidence = integral.evidence;
  evidence = sample_in_rounds(
      budget, controlled ? budget.quick(8192) : budget.first, log_weights, [&](Index count) {
        log_weights.reserve(log_weights.size() + to_size(count));
        visit_draws(session, model, proposal,
                    {{.gradient = Gradient::none, .samples = count, .seed = seed},
                     stream_for(Purpose::evidence, round++)},
                    take);
      });
  if (!std::isfinite(evidence.value)) {
    throw Error(fault.empty()
                    ? "the log evidence is not finite: the model's density is 0 at every draw"
                    : fault);
  }
  values.move_into(integral);
  if (controlled && are_nearly_equal(evidence))
    plain.apply(proposal, evidence.samples, integral.posterior);
  if (faults > 0) {
    evidence.reliable = false;
    integral.findings.add(doubt::kFailedDraws,
                          {{"failed", faults}, {"draws", evidence.samples}, {"fault", fault}});
  }
  // Far out in the proposal's tails, any model's density may underflow.
  if (by_user && zero_weights > evidence.samples / 1000) integral.findings.add(doubt::kNoDensity);
  return integral;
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
  integral.findings.add(doubt::kNormalSummary);
}

}  // namespace cuelbo::detail
