#include "models/vae/autoencoder_objective.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/require.hpp"
#include "cuelbo/names.hpp"
#include "estimate/draws.hpp"
#include "estimate/recipe.hpp"

namespace cuelbo::detail {

RowObjective choose_objective(const Target& target, const FitOptions& options) {
  using Kind = Bound::Kind;
  const Bound& bound = options.bound;
  if (bound.kind == Kind::cubo || bound.kind == Kind::piwae) {
    throw InputError(
        fmt::format("a vae cannot be trained on {}, which needs many groups for each row; use iw",
                    name(bound.kind)));
  }
  if (bound.kind == Kind::jackknife)
    throw InputError("the jackknife is no bound, and training would exploit its error; use iw");
  require_between<Index>("k", bound.k, 1, 4096);
  if (bound.kind == Kind::annealed) require_between("annealed's beta", bound.parameter, 1e-6, 1e6);
  const bool has_dreg = bound.kind != Kind::thermodynamic;
  const Gradient gradient =
      options.training.gradient.value_or(has_dreg ? Gradient::dreg : Gradient::reparam);
  if (gradient == Gradient::none || gradient > Gradient::vimco) {
    throw InputError(fmt::format(
        "a vae has no {} gradient; use reparam, stl, dreg, score, rloo or vimco", name(gradient)));
  }
  const Distribution q(Family::mean_field, 1, 0, {0, 0});
  const Recipe recipe = make_recipe({bound, gradient, 8 * bound.k}, target, q);
  // Adam does not mind the objective's scale, so only the two terms' ratio counts.
  return {recipe.options.bound.k, 1 / recipe.likelihood_weight, recipe.rule, recipe.weigh};
}

AutoencoderObjective::Half::Half(Workspace& memory, const Autoencoder& network, Index rows, Index k)
    : pass(memory.backend(), network, rows, rows * k, true), gradient(memory, network.shapes()) {}

AutoencoderObjective::AutoencoderObjective(Backend& backend, const Autoencoder& network,
                                           const RowMatrix& encoded,
                                           std::span<const Index> evaluated,
                                           const RowObjective& objective, const TrainingPlan& plan,
                                           std::uint64_t seed)
    : memory_(backend),
      objective_(objective),
      batch_rows_(plan.batch_rows),
      warm_up_(plan.warm_up),
      seed_(seed),
      evaluated_rows_(size_of(evaluated)),
      // More draws do not change an ELBO, and steady the verdict on a few rows.
      evaluated_draws_(objective.weigh.blend == 1 ? std::clamp<Index>(4096 / evaluated_rows_, 1, 16)
                                                  : objective.k),
      table_(place_rows(memory_, encoded)),
      evaluated_(memory_.copy_of(evaluated)),
      pass_(backend, network, batch_rows_, batch_rows_ * std::max(objective.k, evaluated_draws_),
            true) {
  const Index largest = std::ranges::max(network.shapes(), {}, &Shape::size).size();
  if (batch_rows_ > 1 && backend.halves_minibatch(batch_rows_ * objective.k, largest))
    half_ = std::make_unique<Half>(memory_, network, batch_rows_ / 2, objective.k);
  for (const Index row : evaluated) {
    for (Index j = 0; const Feature& f : network.features)
      constant_ += constant_of(f, encoded(row, j++)) / static_cast<double>(evaluated_rows_);
  }
}

void AutoencoderObjective::differentiate(const Weights& weights, const Index* picks, Index step,
                                         const Weights& gradient) {
  RowObjective now = objective_;
  now.beta *= kl_weight(step, warm_up_);
  const auto take = [&](AutoencoderPass& pass, Index first, Index rows, const Weights& into) {
    pass.encode(weights, table_, 0, rows, picks + first);
    pass.draw(weights, {0, rows}, now.k,
              {seed_, stream_for(Purpose::adam_step), step * batch_rows_ + first}, now.beta,
              kernels::Keep::slopes);
    pass.differentiate(weights, now, &into);
  };
  if (!half_) return take(pass_, 0, batch_rows_, gradient);

  Backend& backend = memory_.backend();
  const Index middle = kernels::ceil_div(batch_rows_, 2);
  backend.side_by_side(2, [&](Index half) {
    half == 0 ? take(pass_, 0, middle, gradient)
              : take(half_->pass, middle, batch_rows_ - middle, half_->gradient);
  });
  const kernels::CellStage cells = gradient.cells();
  backend.run(kernels::ScaleRows{
      {cells.draws, cells.rows}, {}, half_->gradient.whole(), gradient.whole(), gradient.whole()});
}

double AutoencoderObjective::evaluate(const Weights& weights) {
  double total = 0;
  for (Index first = 0; first < evaluated_rows_; first += batch_rows_) {
    const Index rows = std::min(batch_rows_, evaluated_rows_ - first);
    const Backend::Range range(memory_.backend(), "cuelbo validation", /*holds=*/true);
    pass_.encode(weights, table_, 0, rows, evaluated_ + first);
    pass_.draw(weights, {0, rows}, evaluated_draws_,
               {seed_, stream_for(Purpose::adam_check), first}, objective_.beta,
               kernels::Keep::nothing);
    total += as_vector(memory_.fetch(pass_.weigh(objective_), rows)).sum();
  }
  return total / static_cast<double>(evaluated_rows_) + constant_;
}

}  // namespace cuelbo::detail
