#include "estimate/tally.hpp"

namespace cuelbo::detail {
namespace {

constexpr Index kSlotValues = 2048;

}  // namespace

// Each scramble has a slot of its own. Otherwise slots only share out the work.
GroupTally::GroupTally(Workspace& workspace, const Plan& plan, Sampling sampling)
    : workspace_(workspace),
      plan_(plan),
      sampling_(sampling),
      slot_count_(sampling == Sampling::rqmc ? plan.groups / plan.unit_groups
                                             : kernels::ceil_div(plan.span_groups, kSlotValues)),
      slots_(workspace.totals<kernels::Moments>(slot_count_)),
      pair_means_(sampling == Sampling::antithetic ? workspace.per_draw(plan.span_groups / 2)
                                                   : nullptr) {}

void GroupTally::add(const double* values, kernels::Share span) {
  Backend& backend = workspace_.backend();
  if (sampling_ == Sampling::rqmc) {
    backend.run(
        kernels::Tally{{slot_count_, plan_.unit_groups}, values, span.count, span.first, slots_});
    return;
  }
  const Index units = span.count / plan_.unit_groups;
  if (sampling_ == Sampling::antithetic) {
    backend.run(kernels::AverageRuns{{units, 2}, values, pair_means_});
    values = pair_means_;
  }
  backend.run(kernels::Tally{
      {slot_count_, kernels::ceil_div(units, slot_count_)}, values, units, 0, slots_});
}

kernels::Moments GroupTally::units() const {
  return merge_slots(workspace_.fetch(slots_, slot_count_).data(), slot_count_,
                     sampling_ == Sampling::rqmc);
}

Estimate GroupTally::result() const { return summarise_units(units(), plan_.samples()); }

void GroupTally::finish(kernels::FinishEstimate stage) const {
  stage.slots = slots_;
  stage.slot_count = slot_count_;
  stage.slot_is_unit = sampling_ == Sampling::rqmc;
  workspace_.backend().run(stage);
}

Estimate summarise_units(const kernels::Moments& units, Index samples) {
  const kernels::Figure figure = summarise(units);
  return {figure.value, figure.standard_error, figure.reliable != 0, samples, {}};
}

}  // namespace cuelbo::detail
