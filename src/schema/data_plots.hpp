// The plots of a report that set a fit beside its data.
#pragma once

#include "schema/result_json.hpp"

namespace cuelbo::schema {

/// Those of these that the fit allows: "fitted", a curve along one column or else each row's fitted
/// value; "replicates", for a predictive check; and "influence". `table` holds the fitted rows.
CUELBO_API json::Json data_plots(Context& context, const Model* model, const Fit& fit,
                                 const Table* table, std::uint64_t seed);

}  // namespace cuelbo::schema
