#include "models/regression/assembly.hpp"

#include <utility>

#include "base/moments.hpp"
#include "formula/likelihood_traits.hpp"
#include "formula/response.hpp"
#include "formula/standardize.hpp"
#include "models/regression/g_prior.hpp"
#include "models/regression/priors.hpp"

namespace cuelbo::detail {

RegressionSpec assemble_regression(RawRegression raw, const Rows& rows) {
  check_support(raw.likelihood, {.name = raw.response_name, .values = raw.response},
                {.name = raw.trials_name, .values = raw.trials}, rows);

  Design& design = raw.design;
  std::vector<Moments> moments =
      raw.coded.empty()
          ? column_moments(raw.predictors, design.columns.size())
          : column_moments([&](const VisitRows& visit) { raw.coded.for_each_band(visit); },
                           design.columns.size());
  require_finite_ranges(design, moments);
  if (raw.standardize && raw.coded.empty())
    standardize(design, raw.predictors, moments, raw.warnings);
  if (raw.standardize && !raw.coded.empty()) standardize(design, raw.coded, moments, raw.warnings);

  RegressionSpec spec;
  spec.info.call = std::move(raw.call);
  spec.info.warnings = std::move(raw.warnings);
  spec.info.observations = {.response = std::move(raw.response_name),
                            .rows = rows.size(),
                            .dropped_rows = rows.dropped(),
                            .discrete = traits_of(raw.likelihood).support.whole,
                            .fingerprint = fingerprint(raw.response, rows),
                            .success = std::move(raw.success)};
  spec.likelihood = raw.likelihood;
  spec.features = design.columns.size();
  spec.response = std::move(raw.response);
  spec.offset = std::move(raw.offset);
  spec.trials = std::move(raw.trials);
  if (rows.size() > 0 && rows.kept().back() + 1 != rows.size()) spec.places = rows.kept();
  if (!spec.trials.empty() && !design.trials)
    design.trials = Expression{.kind = Expression::Kind::column, .name = raw.trials_name};
  spec.intercept = design.has_intercept();
  spec.design = std::move(raw.predictors);
  spec.coded = std::move(raw.coded);
  assign_priors(spec, design.columns, moments, raw.priors);
  for (const DesignColumn& column : design.columns) spec.terms.push_back(column.term);
  spec.info.design = std::make_shared<const Design>(std::move(design));
  if (raw.g_prior) declare_g_prior(spec);
  return spec;
}

}  // namespace cuelbo::detail
