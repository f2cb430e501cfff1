#include "estimate/tally.hpp"

#include <cmath>

#include "estimate/rounding.hpp"

namespace cuelbo::detail {
namespace {

constexpr Index kSlotValues = 2048;

bool error_is_reliable(const kernels::Moments& units) {
  constexpr double kLeastUnits = 8;
  constexpr double kLeastContributors = 3;
  constexpr double kRounding = 1e-6;
  if (units.count < kLeastUnits) return false;
  if (units.squares <= units.count * kRounding * kRounding) return true;
  // How many units, in effect, make up the variance. A normal sample has a third of its size.
  const double contributors = units.squares / units.fourths * units.squares;
  return contributors >= std::min(kLeastContributors, units.count / kLeastUnits + 1);
}

}  // namespace

// Each scramble has a slot of its own. Otherwise slots only share out the work.
GroupTally::GroupTally(Workspace& workspace, const Plan& plan, Sampling sampling)
    : workspace_(workspace),
      plan_(plan),
      sampling_(sampling),
      slot_count_(sampling == Sampling::rqmc ? plan.groups / plan.unit_groups
                                             : kernels::ceil_div(plan.span_groups, kSlotValues)),
      slots_(workspace.zeros<kernels::Moments>(slot_count_)),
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

Estimate GroupTally::result() const {
  kernels::Moments units;
  for (const kernels::Moments& slot : workspace_.fetch(slots_, slot_count_)) {
    units = merge(units, sampling_ == Sampling::rqmc ? kernels::Moments{1, slot.mean} : slot);
  }
  return summarise_units(units, plan_.samples());
}

Estimate summarise_units(const kernels::Moments& units, Index samples) {
  const double error = units.count > 1 ? std::sqrt(units.squares / (units.count - 1) / units.count)
                                       : kernels::kInfinity;
  return allow_for_rounding(Estimate{units.mean, error, error_is_reliable(units), samples, {}});
}

}  // namespace cuelbo::detail
