#include "infer/evidence/particles.hpp"

namespace cuelbo::detail {

Cloud::Cloud(Session& session, const Model& model, Frame frame, Index count, std::uint64_t seed)
    : session_(session),
      evaluator_(session.evaluator(model)),
      frame_(std::move(frame)),
      count_(count),
      dim_(frame_.origin.size()),
      seed_(seed),
      constant_(frame_.log_determinant() + kernels::kHalfLogTwoPi * static_cast<double>(dim_)),
      memory_(session.backend()),
      random_(seed, Purpose::annealing),
      steps_(memory_.reals(Workspace::stride_for(count))),
      scales_(memory_.reals(dim_)),
      log_uniforms_(memory_.per_draw(count)),
      results_(memory_.array<double>(2 * count)),
      sums_(memory_.array<double>(4 * dim_)),
      ancestors_(memory_.array<std::int32_t>(count)) {
  const bool gradient = model.target()->abilities().gradient;
  const auto batch = [&](bool wanted) {
    return wanted ? memory_.batch(dim_, count) : kernels::Batch{};
  };
  for (kernels::Particles* own : {&current_, &proposed_})
    *own = {.position = batch(true),
            .slope = batch(gradient),
            .log_densities = memory_.per_draw(count)};
  first_momentum_ = batch(true);
  momentum_ = batch(true);
  chunk_.draws = count;
  chunk_.deviation = batch(true);
  chunk_.gradient = batch(gradient);
  if (gradient) chunk_.tuned_gradient = memory_.batch(size_of(model.tuned()), count);
  const bool dense = frame_.factor.size() > 0;
  factor_ = memory_.reals(dense ? flatten(frame_.factor) : flatten(frame_.sds));
  transposed_ = dense ? memory_.reals(flatten(frame_.factor.transpose())) : factor_;
  evaluator_.prepare(memory_, {.centre = {frame_.origin.data(), to_size(dim_)},
                               .capacity = count,
                               .gradient = gradient,
                               .tuned = model.tuned()});
}

void Cloud::begin(int run) {
  run_ = run;
  drawn_ = 0;
  random_ = Random(seed_, Purpose::annealing, run);
  draw_noise(proposed_.position);
  evaluate_proposals();
  accept(0, nullptr);
}

void Cloud::draw_noise(const kernels::Batch& noise) {
  session_.backend().run(
      kernels::DrawNoise{{count_, dim_},
                         {.seed = seed_, .stream = stream_for(Purpose::annealing, run_)},
                         drawn_,
                         noise});
  drawn_ += count_;
}

void Cloud::evaluate_proposals() {
  Backend& backend = session_.backend();
  const auto multiply = [&](kernels::Reals by, bool lower, const kernels::Batch& in,
                            const kernels::Batch& out) {
    if (frame_.factor.size() > 0) {
      backend.run(kernels::Multiply{count_, dim_, dim_, by, lower, in, out});
    } else {
      backend.run(kernels::ScaleRows{{count_, dim_}, by, in, out});
    }
  };
  require_budget(session_, count_);
  multiply(factor_, true, proposed_.position, chunk_.deviation);
  chunk_.log_weights = proposed_.log_densities;
  backend.zero(chunk_.log_weights, to_size(Workspace::stride_for(count_)) * sizeof(double));
  {
    const Session::Busy busy(session_);
    evaluator_.evaluate(chunk_);
  }
  if (has_gradient()) multiply(transposed_, false, chunk_.gradient, proposed_.slope);
  session_.advance(count_);
}

void Cloud::accept(double beta, const kernels::Batch* first_momentum) {
  session_.backend().run(
      kernels::AcceptMoves{{count_, dim_},
                           beta,
                           steps_,
                           scales_,
                           first_momentum == nullptr ? nullptr : log_uniforms_,
                           first_momentum == nullptr ? momentum_ : *first_momentum,
                           momentum_,
                           proposed_,
                           current_,
                           results_,
                           results_ + count_});
  log_ratios_ = as_vector(memory_.fetch(results_ + count_, count_));
  for (double& ratio : log_ratios_)
    ratio = std::isfinite(ratio) ? ratio + constant_ : -kernels::kInfinity;
}

// Proposes each particle's position times a random factor. Local moves change a radius slowly in
// many dimensions, and would take far too long to reach heavy tails.
void Cloud::rescale(double beta) {
  Backend& backend = session_.backend();
  std::vector<double> stretches(to_size(Workspace::stride_for(count_)));
  std::vector<double> log_uniforms(to_size(count_));
  const auto dim = static_cast<double>(dim_);
  for (std::size_t i = 0; i < log_uniforms.size(); ++i) {
    const double log_factor = std::pow(dim, -0.5 * random_.uniform()) * (4 * random_.uniform() - 2);
    stretches[i] = std::expm1(log_factor);
    log_uniforms[i] = std::log(random_.uniform()) - dim * log_factor;  // with its Jacobian
  }
  memory_.put(steps_, stretches);
  memory_.put(scales_, std::vector(to_size(dim_), 1.0));
  backend.upload(log_uniforms_, log_uniforms.data(), log_uniforms.size() * sizeof(double));
  backend.run(kernels::Leapfrog{{count_, dim_},
                                beta,
                                0,
                                steps_,
                                scales_,
                                {.position = current_.position, .slope = {}},
                                current_.position,
                                momentum_,
                                proposed_.position});
  evaluate_proposals();
  // With no step and one momentum, there is no change of kinetic energy.
  backend.zero(steps_.data, stretches.size() * backend.real_bytes());
  accept(beta, &momentum_);
}

double Cloud::move(const Move& how) {
  Backend& backend = session_.backend();
  rescale(how.beta);
  memory_.put(scales_, how.scales);
  const Index proposals = has_gradient() ? 1 : how.leaps;
  std::vector<double> numbers(to_size(Workspace::stride_for(count_)));
  double accepted = 0;
  for (Index proposal = 0; proposal < proposals; ++proposal) {
    // Most steps are near the longest, and a few are far shorter, which lets particles into necks.
    for (double& step : numbers)
      step = how.step * std::exp(0.3 - 2 * std::pow(random_.uniform(), 2));
    memory_.put(steps_, numbers);
    for (double& log_uniform : numbers) log_uniform = std::log(random_.uniform());
    backend.upload(log_uniforms_, numbers.data(), to_size(count_) * sizeof(double));
    draw_noise(first_momentum_);
    for (Index leap = 0; leap < how.leaps / proposals; ++leap) {
      const bool first = leap == 0;
      backend.run(kernels::Leapfrog{{count_, dim_},
                                    how.beta,
                                    first ? 0.5 : 1,
                                    steps_,
                                    scales_,
                                    first ? current_ : proposed_,
                                    first ? first_momentum_ : momentum_,
                                    momentum_,
                                    proposed_.position});
      evaluate_proposals();
    }
    accept(how.beta, &first_momentum_);
    for (const double error : memory_.fetch(results_, count_))
      accepted += std::isfinite(error) ? std::exp(-std::max(error, 0.0)) : 0;
  }
  return accepted / static_cast<double>(count_ * proposals);
}

// One number for each particle comes to the host, where a running sum has one order on any device.
void Cloud::resample(const Vector& weights) {
  Backend& backend = session_.backend();
  std::vector<std::int32_t> ancestors;
  std::vector<double> ratios;
  double passed = random_.uniform();
  Index last = count_ - 1;
  while (last > 0 && weights[last] == 0) --last;
  for (Index i = 0; i <= last; ++i) {
    passed += weights[i] * static_cast<double>(count_);
    while (size_of(ancestors) < count_ &&
           (i == last || static_cast<double>(ancestors.size() + 1) <= passed)) {
      ancestors.push_back(static_cast<std::int32_t>(i));
      ratios.push_back(log_ratios_[i] - constant_);
    }
  }
  backend.upload(ancestors_, ancestors.data(), ancestors.size() * sizeof(std::int32_t));
  backend.upload(results_ + count_, ratios.data(), ratios.size() * sizeof(double));
  backend.run(kernels::CopyAncestors{{count_, dim_}, ancestors_, current_, proposed_});
  std::swap(current_, proposed_);
  log_ratios_ = as_vector(ratios).array() + constant_;
}

// Between the particles' sd, which spans all the modes, and the inverse size of their slopes, which
// gives the width of one.
std::vector<double> Cloud::scales(double beta) {
  Backend& backend = session_.backend();
  backend.zero(sums_, to_size(4 * dim_) * sizeof(double));
  const kernels::Batch& x = current_.position;
  const kernels::Batch& slope = current_.slope;
  for (double* sums = sums_; const auto& [left, right] :
                             {std::pair(x, kernels::Batch{}), {x, x}, {slope, x}, {slope, slope}}) {
    if (left) backend.run(kernels::RowSum{{dim_, count_}, count_, dim_, left, right, sums});
    sums += dim_;
  }
  const Matrix means =
      as_columns(memory_.fetch(sums_, 4 * dim_), dim_) / static_cast<double>(count_);
  std::vector<double> scales;
  for (const auto& own : means.rowwise()) {
    const double variance = std::max(own[1] - own[0] * own[0], 1e-12);
    const double force =
        beta * beta * own[3] - 2 * beta * (1 - beta) * own[2] + (1 - beta) * (1 - beta) * own[1];
    const bool has_force = has_gradient() && force * variance > 1 && std::isfinite(force);
    scales.push_back(has_force ? std::pow(variance / force, 0.25) : std::sqrt(variance));
  }
  return scales;
}

Vector Cloud::log_densities() const {
  return as_vector(memory_.fetch(current_.log_densities, count_));
}

Matrix Cloud::points() const {
  return frame_.place(as_columns(memory_.fetch(current_.position, dim_, count_), dim_));
}

}  // namespace cuelbo::detail
