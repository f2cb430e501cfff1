#include "infer/evidence/proposal_draws.hpp"

#include <algorithm>

#include "cuelbo/error.hpp"
#include "estimate/faults.hpp"
#include "estimate/importance.hpp"
#include "families/scale.hpp"

namespace cuelbo::detail {

ProposalDraws::ProposalDraws(Session& session, const Model& model, const Distribution& proposal,
                             const EstimateOptions& options, Purpose purpose)
    : session_(session),
      model_(model),
      proposal_(proposal),
      request_{options},
      purpose_(purpose),
      units_(proposal.is_discrete() ? Vector::Ones(proposal.dim())
                                    : Scale(proposal).matrix().row_norms()),
      values_(model, proposal.centre(), options.seed),
      scratch_(session.backend()),
      sums_(Vector::Zero(proposal.dim())),
      squares_(sums_) {
  request_.options.gradient = Gradient::none;
  units_ = (units_.array() > 1e-300 && units_.array() < 1e300).select(units_, 1);
}

void ProposalDraws::make_room(Index total) {
  Backend& backend = session_.backend();
  const Backend::InDouble precision(backend);
  const Buffer old = std::exchange(
      log_weights_, backend.allocate(to_size(Workspace::stride_for(total + kernels::kDrawPadding)) *
                                     sizeof(double)));
  if (count_ == 0) return;
  backend.run(kernels::ScaleRows{{count_, 1}, {}, {{old.get()}}, {{log_weights_.get()}}});
  // The old array must outlast that copy.
  static_cast<void>(scratch_.fetch(static_cast<double*>(log_weights_.get()), 1));
}

Evidence ProposalDraws::extend_to(Index total) {
  const Backend::Range range(session_.backend(), "cuelbo draws");
  make_room(total);
  auto* log_weights = static_cast<double*>(log_weights_.get());
  request_.options.samples = total - count_;
  request_.stream = stream_for(purpose_, round_++);
  DrawMaker maker(session_, model_, proposal_, request_,
                  make_recipe(request_.options, *model_.target(), proposal_));
  const Plan& plan = maker.plan();
  // Values that a model derives need its host code.
  const Index run = model_.target()->derives() ? 1 : Posterior::run_for(total, proposal_.dim());
  for (Index first = 0; first < plan.samples(); first += plan.capacity) {
    const Chunk chunk = maker.make(first, std::min(plan.samples() - first, plan.capacity), false,
                                   log_weights + count_);
    if (run == 1 ||
        !take_on_backend(chunk, run,
                         request_.side_bits(kThinningSeed, static_cast<std::uint32_t>(first))))
      take_on_host(chunk);
    count_ += chunk.draws;
  }
  scratch_.reset();
  Evidence evidence = summarise_weights(scratch_, log_weights, count_).evidence;
  // A user's posterior that is far from the proposal's shape often has a far, faint shelf too. Runs
  // on mixtures came out low by up to twice the error that their own weights showed.
  if (model_.target()->abilities().by_user) {
    const double efficiency = evidence.ess / static_cast<double>(count_);
    evidence.standard_error *= std::clamp(1 + 3 * (0.85 - efficiency), 1.0, 2.0);
  }
  return evidence;
}

bool ProposalDraws::take_on_backend(const Chunk& chunk, Index run, std::uint64_t seed) {
  constexpr Index kSlotDraws = 1024;
  Backend& backend = session_.backend();
  const Index dim = proposal_.dim();
  const Index slots = kernels::ceil_div(chunk.draws, kSlotDraws);
  const Index runs = kernels::ceil_div(chunk.draws, run);
  std::vector<kernels::OffsetRule> rules(to_size(dim));
  for (Index i = 0; i < dim; ++i) rules[to_size(i)] = {values_.is_relative(i), 1 / units_[i]};

  scratch_.reset();
  auto* peaks = scratch_.array<double>(slots + 1);
  auto* weights = scratch_.per_draw(chunk.draws);
  auto* chosen = scratch_.array<kernels::ChosenDraw>(runs);
  auto* sums = scratch_.array<kernels::DrawSums>(slots * dim);
  const kernels::Batch kept = scratch_.batch(dim, runs);
  const kernels::OffsetRule* placed = scratch_.copy_of<kernels::OffsetRule>(rules);
  backend.run(kernels::FindPeaks{{{slots, kSlotDraws}, chunk.log_weights, chunk.draws}, peaks});
  backend.run(kernels::FindPeaks{{{1, slots}, peaks, slots}, peaks + slots});
  backend.run(kernels::ChooseDraws{
      {{runs, run}, chunk.log_weights, chunk.draws}, peaks + slots, seed, weights, chosen});
  backend.run(kernels::GatherChosen{{runs, dim}, chosen, chunk.deviation, kept});
  backend.run(kernels::SumDraws{
      {slots * dim, kSlotDraws}, chunk.draws, dim, chunk.deviation, weights, placed, sums});
  backend.expect(peaks + slots, sizeof(double));
  backend.expect(sums, to_size(slots * dim) * sizeof *sums);
  backend.expect(kept.values.data, to_size(dim * kept.stride) * backend.real_bytes());

  std::vector<double> log_weights;
  for (const kernels::ChosenDraw& draw : scratch_.fetch(chosen, runs))
    log_weights.push_back(draw.log_weight);
  if (as_vector(log_weights).hasNaN()) return false;
  OffsetSums all{.peak = scratch_.fetch(peaks + slots, 1)[0],
                 .units = units_,
                 .sums = Vector::Zero(dim),
                 .squares = Vector::Zero(dim)};
  for (Index item = 0; const kernels::DrawSums& own : scratch_.fetch(sums, slots * dim)) {
    const Index i = item++ % dim;
    all.sums[i] += own.offsets;
    all.squares[i] += own.squared_offsets;
    sums_[i] += own.deviations;
    squares_[i] += own.squared_deviations;
  }
  values_.add(as_columns(scratch_.fetch(kept, dim, runs), dim), log_weights, &all);
  return true;
}

void ProposalDraws::take_on_host(const Chunk& chunk) {
  const Index dim = proposal_.dim();
  WeightedDraws draws{.deviations = scratch_.fetch(chunk.deviation, dim, chunk.draws),
                      .log_weights = scratch_.fetch(chunk.log_weights, chunk.draws),
                      .gradients = {},
                      .tuned_gradients = {}};
  if (!as_vector(draws.log_weights).allFinite()) {
    zero_weights_ += std::ranges::count(draws.log_weights, -kernels::kInfinity);
    if (fault_.empty()) fault_ = find_fault(model_, proposal_.centre(), draws, count_);
    if (!fault_.empty() && !model_.target()->abilities().by_user) throw Error(fault_);
    faults_ += silence_faults(draws.log_weights);
    session_.backend().upload(chunk.log_weights, draws.log_weights.data(),
                              draws.log_weights.size() * sizeof(double));
  }
  const auto deviations = as_columns(draws.deviations, dim);
  const Matrix in_units = units_.cwiseInverse().asDiagonal() * deviations;
  sums_ += in_units.rowwise().sum();
  squares_ += in_units.rowwise().squaredNorm();
  values_.add(deviations, draws.log_weights);
}

std::vector<double> ProposalDraws::log_weights() const {
  return scratch_.fetch(static_cast<double*>(log_weights_.get()), count_);
}

Integral ProposalDraws::finish(const Evidence& evidence, std::optional<double> variance) {
  Integral integral{.evidence = evidence};
  values_.move_into(integral);
  if (variance) {
    const auto count = static_cast<double>(count_);
    const Eigen::ArrayXd means = sums_.array() / count / std::sqrt(*variance);
    integral.posterior.control(means, squares_.array() / count / *variance - means.square());
  }
  if (faults_ > 0) {
    integral.evidence.reliable = false;
    integral.findings.add(doubt::kFailedDraws,
                          {{"failed", faults_}, {"draws", count_}, {"fault", fault_}});
  }
  // Far out in the proposal's tails, any model's density may underflow.
  if (model_.target()->abilities().by_user && zero_weights_ > count_ / 1000)
    integral.findings.add(doubt::kNoDensity);
  return integral;
}

}  // namespace cuelbo::detail
