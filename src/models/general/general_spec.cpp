// A general regression's design and priors.
#include <fmt/format.h>

#include "base/limits.hpp"
#include "formula/standardize.hpp"
#include "models/general/general_graph.hpp"
#include "models/general/general_response.hpp"
#include "models/regression/prior_widening.hpp"
#include "models/regression/row_terms.hpp"

namespace cuelbo::detail {
namespace {

/// How many times wider than the defaults the coefficients' vague priors are.
constexpr double kVagueFactor = 4;

/// The rows as often as their weights say, or in proportion if those are not a few whole numbers.
std::vector<Index> repeated_rows(const ObservedRows& seen) {
  constexpr double kMostRows = 1 << 20;
  const auto rows = static_cast<double>(seen.response.size());
  const Vector weights = seen.weights.empty() ? Vector::Ones(size_of(seen.response)).eval()
                                              : as_vector(seen.weights).eval();
  const double stretch = std::clamp(weights.sum(), rows, std::max(rows, kMostRows)) / weights.sum();
  std::vector<Index> all;
  double passed = -0.5;
  for (Index row = 0; row < weights.size(); ++row) {
    for (passed += stretch * weights[row]; static_cast<double>(all.size()) < passed;)
      all.push_back(row);
  }
  return all;
}

/// A plain regression with the same default priors.
RegressionSpec plain_twin(const GeneralRegression& r, const std::vector<Moments>& moments,
                          bool adapts) {
  const std::vector<Index> rows = repeated_rows(r.rows.seen);
  ObservedRows seen = r.rows.seen.pick(rows);
  RegressionSpec twin;
  twin.likelihood = r.rows.law->form.likelihood;
  twin.intercept = r.design.has_intercept();
  twin.response = std::move(seen.response);
  twin.trials = std::move(seen.trials);
  if (!r.rows.offset.empty()) twin.offset = flatten(as_vector(r.rows.offset)(rows));
  set_usual_priors(twin, moments, adapts && r.design.classes.empty(), r.design.columns[0].name);
  return twin;
}

/// A coefficient or a cut, with its default prior.
struct Location {
  DesignColumn column;
  std::string term;
  double mean = 0;
  double sd = 1;

  [[nodiscard]] Prior normal(double factor = 1) const {
    return make_prior("normal", {mean, factor * sd});
  }
};

std::vector<Location> list_locations(const Design& design, const RegressionSpec& twin) {
  std::vector<Location> all;
  for (std::size_t output = 0; output < design.outputs(); ++output) {
    for (std::size_t j = design.ordered ? 1 : 0; j < design.columns.size(); ++j) {
      Location own{design.columns[j], design.name_of_term(j), twin.prior_mean[j], twin.prior_sd[j]};
      if (!design.classes.empty() && !design.ordered)
        own.column.name = design.classes[output + 1] + ":" + own.column.name;
      all.push_back(std::move(own));
    }
  }
  for (std::size_t k = 0; k < design.cuts(); ++k) {
    const std::string name = design.classes[k] + "|" + design.classes[k + 1];
    all.push_back({DesignColumn{.name = name}, "cuts", 0, twin.prior_sd[0]});
  }
  return all;
}

/// As for a plain regression. The cuts keep one width among them.
void widen_locations(const GeneralRegression& r, std::vector<Location>& locations) {
  const std::vector<Index> rows = pilot_rows(r.used.size(), to_size(r.rows.dim()));
  const GeneralRows pilot = r.rows.pick(rows);
  if (!has_ample_rows(pilot)) return;
  Priors wide;
  for (const Location& own : locations) wide.push_back({"", own.normal(kWideFactor).density});
  for (const ResponseLaw::NamedExtra& extra : r.rows.law->extras)
    wide.push_back({"", vague_prior(extra, r.scale).density});
  Normal found;
  try {
    found = find_mode(pilot, wide);
  } catch (const InputError&) {
    return;  // an exact fit, which is for the fit of all the rows to refuse
  }
  const Vector estimates = with_cuts(found.mean, *pilot.law, pilot.coefficients());
  const std::size_t first_cut = locations.size() - r.design.cuts();
  for (std::size_t j = 0; j < locations.size(); ++j) {
    const double distance = std::abs(estimates[static_cast<Index>(j)] - locations[j].mean);
    const double error = found.factor.row(static_cast<Index>(std::min(j, first_cut))).norm();
    if (!contradicts(distance, error, locations[j].sd)) continue;
    for (std::size_t i = std::min(j, first_cut); i < (j < first_cut ? j + 1 : locations.size());
         ++i)
      locations[i].sd = distance;
  }
}

void choose_priors(GeneralRegression& r, const std::vector<Moments>& moments, bool adapts) {
  const RegressionSpec twin = plain_twin(r, moments, adapts);
  r.scale = response_scale(twin);
  std::vector<Location> locations = list_locations(r.design, twin);
  if (adapts) widen_locations(r, locations);
  for (const Location& own : locations) {
    r.add_unknown({.name = own.column.name,
                   .prior = "",
                   .centre = own.column.centre,
                   .scale = own.column.scale},
                  own.term, r.chooser.stated_for(own.column).value_or(own.normal()),
                  own.normal(kVagueFactor));
  }
  // Widening unlike priors would change how likely their order is.
  const auto cuts = std::span(r.info.parameters).last(r.design.cuts());
  if (!cuts.empty() && std::ranges::count(cuts, cuts[0].prior, &Parameter::prior) < size_of(cuts)) {
    for (NamedDensity& own : std::span(r.priors).last(cuts.size())) own.has_width = false;
  }
  if (cuts.size() > 1) r.info.priors.emplace_back("the cuts' priors are restricted to their order");
  for (const ResponseLaw::NamedExtra& extra : r.rows.law->extras) {
    r.add_unknown({.name = extra.name, .prior = ""}, extra.name,
                  r.chooser.choose(extra, r.scale, extra.support), vague_prior(extra, r.scale));
  }
}

}  // namespace

void GeneralRegression::add_unknown(Parameter parameter, std::string term, const Prior& prior,
                                    const Prior& vague) {
  parameter.prior = prior.text;
  parameter.positive = prior.support == kAboveZero;
  info.parameters.push_back(std::move(parameter));
  vague_priors.push_back({term, vague.density, vague.support});
  priors.push_back({std::move(term), prior.density, prior.support, std::isinf(prior.support.high)});
}

void GeneralRegression::finish() {
  chooser.given.refuse_unknown();
  info.design = std::make_shared<const Design>(design);
}

GeneralRegression specify_general(const Source& source) {
  const ModelCall& call = source.formula.call;
  GeneralResponse response = read_response(source);
  GeneralRegression r{.info = ModelInfo{call.text, std::move(response.observations), {}, {}},
                      .rows = GeneralRows{make_law(response.form), std::move(response.seen)},
                      .design = Design(),
                      .used = std::move(response.used),
                      .chooser = PriorChooser{call.prior_scale, GivenPriors(call.priors)}};
  Terms terms = source.formula.terms;
  terms.intercept = terms.intercept || response.form.ordered;
  Design& design = r.design =
      learn_regression_design(call, terms, source.table, r.used, r.info.warnings);
  design.classes = std::move(response.classes);
  design.ordered = response.form.ordered;
  if (design.outputs() > 1 && !design.offsets.empty())
    throw InputError("multinomial takes no offset, since each class would need its own");
  if (const std::size_t count = design.columns.size() * design.outputs();
      count > kMaxFittedUnknowns) {
    throw InputError(fmt::format("this model takes up to {} coefficients, but {} has {}",
                                 kMaxFittedUnknowns, call.text, count));
  }

  GeneralRows& rows = r.rows;
  if (!rows.seen.censored.empty() && std::ranges::min(rows.seen.censored) == 1)
    r.info.warnings.emplace_back("every row is censored, so only the priors limit the response");
  rows.offset = design.offset(source.table, r.used);
  rows.design = design.encode(source.table, r.used);
  std::vector<Moments> moments =
      column_moments(rows.design, design.columns.size(), rows.seen.weights);
  require_finite_ranges(design, moments);
  if (call.standardize) standardize(design, rows.design, moments, r.info.warnings);
  rows.features = size_of(design.columns);
  if (design.ordered) put_cut_last(rows.design, rows.features);
  choose_priors(r, moments, call.adapt_priors && !call.prior_scale);
  return r;
}

}  // namespace cuelbo::detail
