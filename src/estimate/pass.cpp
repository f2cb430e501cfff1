#include "estimate/pass.hpp"

#include <algorithm>

namespace cuelbo::detail {

Pass::Pass(Session& session, const Model& model, const Distribution& q, const Request& request)
    : q_(q),
      recipe_(make_recipe(request.options, *model.target(), q)),
      control_(recipe_.options.gradient == Gradient::linearised
                   ? std::make_optional<LinearControl>(session, model, q, request)
                   : std::nullopt),
      maker_(session, model, q, request, recipe_),
      plan_(maker_.plan()),
      workspace_(session.workspace()),
      log_weights_(workspace_.per_draw(plan_.span_groups * plan_.k)),
      tally_(workspace_, plan_, recipe_.options.sampling),
      side_(workspace_, plan_, recipe_),
      weigh_(recipe_.weigh) {
  prepare_weighing(request);
  if (control_) control_->start(workspace_, plan_.capacity);
  for (Index index = 0; index < plan_.spans(); ++index) run_span(plan_.span(index));
}

void Pass::prepare_weighing(const Request& request) {
  const Index draws = plan_.span_groups * plan_.k;
  weigh_.width = weigh_.run_stride = plan_.k;
  weigh_.log_weights = log_weights_;
  weigh_.values = workspace_.per_draw(plan_.span_groups);
  weigh_.baseline = request.baseline.value_or(0) / recipe_.multiplier;
  if (!recipe_.gradient()) return;
  if (!recipe_.has_path() || chooses(q_)) weigh_.out.score = workspace_.per_draw(draws);
  if (weigh_.objective == kernels::Objective::thermodynamic) {
    weigh_.out.path = workspace_.per_draw(draws);
  } else if (recipe_.has_path() && plan_.k > 1) {
    weigh_.out.path = log_weights_;
  }
  if (recipe_.tuned == 0) return;
  tuned_sums_.emplace(workspace_, recipe_.tuned, plan_.capacity);
  if (plan_.k == 1) return;
  weigh_.out.weight = workspace_.per_draw(draws);
  tuned_coefficients_ = workspace_.batch(kernels::kCoefficientRows, plan_.capacity);
}

void Pass::run_span(kernels::Share span) {
  // A group larger than a chunk is made twice: once for its weights, and again for its gradient.
  const bool one_pass = plan_.span_groups * plan_.k <= plan_.capacity;
  const bool differentiate = recipe_.differentiates_model();
  const Index first = span.first * plan_.k;
  const Index draws = span.count * plan_.k;
  const auto size_at = [&](Index done) { return std::min(draws - done, plan_.capacity); };
  Chunk chunk;
  for (Index done = 0; done < draws; done += plan_.capacity) {
    chunk = maker_.make(first + done, size_at(done), differentiate && one_pass, log_weights_ + done,
                        side_.log_likelihoods(done));
  }
  side_.add(log_weights_, span);
  const bool weighs = plan_.k > 1 || weigh_.out.score != nullptr || weigh_.out.path != nullptr;
  weigh_.items = span.count;
  if (weighs) workspace_.backend().run(weigh_);
  tally_.add(weighs ? weigh_.values : log_weights_, span);
  side_.add_values(weighs ? weigh_.values : log_weights_, span);
  for (Index done = 0; recipe_.gradient() && done < draws; done += plan_.capacity) {
    if (!one_pass) chunk = maker_.make(first + done, size_at(done), differentiate);
    accumulate(chunk, done);
  }
}

void Pass::accumulate(const Chunk& chunk, Index first) {
  const auto own = [first](double* all) { return all == nullptr ? nullptr : all + first; };
  maker_.sampler().accumulate(chunk, {own(weigh_.out.path), own(weigh_.out.score)});
  if (control_) control_->add(chunk);
  if (weigh_.out.weight != nullptr) {
    workspace_.backend().run(kernels::WeighGradient{{chunk.draws, recipe_.tuned},
                                                    kernels::Rule::total,
                                                    {own(weigh_.out.weight)},
                                                    tuned_coefficients_,
                                                    chunk.tuned_gradient});
  }
  if (tuned_sums_) tuned_sums_->add(chunk.draws, chunk.tuned_gradient);
}

GradientTerms Pass::gradient_terms() const {
  return [this](const AddTerm& add) {
    maker_.sampler().gradient(plan_.groups, recipe_.multiplier, add);
  };
}

Estimate Pass::result() const {
  workspace_.expect_totals();
  Estimate estimate = tally_.result();
  estimate.meaning = recipe_.meaning;
  estimate.biased = recipe_.relaxed();
  side_.finish(estimate);
  estimate.value *= recipe_.multiplier;
  estimate.standard_error *= recipe_.multiplier;
  if (!recipe_.gradient()) return estimate;

  estimate.gradient = add_up(gradient_terms(), size_of(q_.parameters()));
  const double per_draw = recipe_.multiplier / static_cast<double>(plan_.samples());
  if (control_)
    add_dense_gradient(q_, control_->excess(plan_.samples()), -per_draw, estimate.gradient);
  if (recipe_.options.gradient == Gradient::local) {
    add_dense_gradient(q_, maker_.evaluator().local_gradient(), per_draw, estimate.gradient);
  }
  if (tuned_sums_) estimate.tuned_gradient = tuned_sums_->total();
  for (double& slope : estimate.tuned_gradient) slope *= per_draw * static_cast<double>(plan_.k);
  return estimate;
}

void Pass::finish(kernels::Figure* figure, double* gradient, std::uint64_t* round) const {
  const Index size = recipe_.gradient() ? size_of(q_.parameters()) : 0;
  if (size > 0) add_up(gradient_terms(), size, workspace_, gradient);
  kernels::FinishEstimate stage{{1, size}, gradient};
  stage.multiplier = recipe_.multiplier;
  stage.figure = figure;
  stage.round = round;
  tally_.finish(stage);
}

}  // namespace cuelbo::detail
