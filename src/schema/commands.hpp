// The steps of commands that the program and Python share, beyond the library's own calls.
#pragma once

#include "schema/settings.hpp"

namespace cuelbo::schema {

/// Repeats the call if the settings name responses or groups, and otherwise tries its subsets.
CUELBO_API Sweep sweep_call(Context& context, const Table& table, const std::string& call,
                            Settings settings);

/// Refuses a sweep in which every model failed, with the first cause.
CUELBO_API void require_a_fitted_model(const Sweep& sweep);

/// Refuses a fit whose q is not over this model's unknowns. `source` names the fit in the message.
CUELBO_API void require_same_unknowns(const Fit& fit, const Model& model, std::string_view source);

/// Warnings on how the model has changed since it was fitted: its scaling, or its priors.
CUELBO_API std::vector<std::string> changes_since(const Fit& fit, const Model& model,
                                                  std::string_view source);

}  // namespace cuelbo::schema
