// The checks that follow from the table of options, which is in option_table.cpp.
#pragma once

#include <string_view>
#include <vector>

#include "cuelbo/fit.hpp"

namespace cuelbo::detail {

/// Refuses a member of one of the public option structs that is outside its range. A limit that
/// depends on the data or the method is checked where those are known.
template <class Options>
void check_options(Options options);

/// Refuses a k or a parameter that is outside the range for this kind of bound.
void check_bound(const Bound& bound);

/// The options of a fit that only some fitters take. Every fitter takes the rest.
enum class OptionGroup {
  family,  ///< family and family_size
  start,
  bound,
  optimiser,
  minibatches,  ///< batch_rows
  predict,
  training,  ///< rate, round_steps, warm_up, checkpoint and checkpoint_seconds
  encoder,   ///< gradient and validation
};

/// Refuses an option that is set, if it belongs to a group that is not `taken`. The message is
/// "`subject` takes no OPTION".
void refuse_other_options(FitOptions options, const std::vector<OptionGroup>& taken,
                          std::string_view subject);

}  // namespace cuelbo::detail
