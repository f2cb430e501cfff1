#include "models/gp/process_rows.hpp"

#include "models/gp/process_bands.hpp"
#include "models/gp/process_ladder.hpp"

namespace cuelbo::detail {
namespace {

/// The places in a saved process's "settings".
enum ProcessSetting : std::uint8_t {
  kCorrelation,
  kHasTrials,
  kIntegrates,
  kInducing,
  kRung,
  kLevel,
  kInterceptSd,
  kProcessSettings
};

Index whole_setting(double value, Index most) {
  Predictive::require_sound(value >= 0 && value <= static_cast<double>(most));
  return static_cast<Index>(value);
}

ProcessData restore_data(const Predictive& kept, std::span<const double> settings, Index inputs) {
  ProcessData data;
  Regression& r = data.rows;
  r.likelihood = kept.likelihood.value();
  r.kernel = &r.traits().kernel_for(settings[kHasTrials] != 0);
  r.shift = kept.array("shift");
  r.rows = r.observations = size_of(r.shift);
  Predictive::require_sound(r.rows > 0 && inputs > 0);
  r.observed = kept.array("observed", 2 * r.shift.size());
  r.counts = kept.array("counts");
  r.repeats = kept.array("repeats", r.counts.size());
  data.kind = static_cast<kernels::Correlation>(whole_setting(settings[kCorrelation], 3));
  data.inputs = as_rows(kept.array("inputs", to_size(r.rows * inputs)), r.rows);
  data.intercept_sd = settings[kInterceptSd];
  data.centred = -as_vector(r.shift);
  return data;
}

}  // namespace

Predictive keep_process(const ProcessSpec& spec, std::span<const Hyperparameters> draws,
                        Index rung) {
  const Regression& r = spec.data.rows;
  std::vector<double> settings(kProcessSettings);
  settings[kCorrelation] = static_cast<double>(spec.data.kind);
  settings[kHasTrials] = r.kernel == &r.traits().kernel ? 0 : 1;
  settings[kIntegrates] = spec.space.dim() > 0 ? 1 : 0;
  settings[kInducing] = static_cast<double>(spec.inducing.value_or(0));
  settings[kRung] = static_cast<double>(rung);
  settings[kLevel] = spec.level;
  settings[kInterceptSd] = spec.data.intercept_sd;
  std::vector<double> values;
  for (const Hyperparameters& h : draws) {
    values.insert(values.end(), h.lengths.begin(), h.lengths.end());
    values.push_back(h.signal_sd);
    values.insert(values.end(), h.extras.items, h.extras.items + r.extras());
  }
  return {.kind = "gp",
          .likelihood = r.likelihood,
          .arrays = {{"settings", settings},
                     {"hyperparameters", values},
                     {"inputs", flatten(spec.data.inputs)},
                     {"shift", r.shift},
                     {"observed", r.observed},
                     {"counts", r.counts},
                     {"repeats", r.repeats}}};
}

RowDraws draw_process_rows(Session& session, const Fit& fit, const TableData& table,
                           const Rows& rows, std::uint64_t seed) {
  constexpr Index kDraws = 2048;
  const Predictive& kept = *fit.predictive;
  const Design& design = *fit.model.design;
  const Index inputs = size_of(design.columns);
  const std::vector<double>& settings = kept.array("settings", kProcessSettings);
  const ProcessData data = restore_data(kept, settings, inputs);
  const Index extras = data.rows.extras();
  const auto values = as_columns(kept.array("hyperparameters"), inputs + 1 + extras);
  Predictive::require_sound(values.cols() > 0);
  // Each draw costs a fit and a prediction of every row, so many rows get fewer.
  const Index count =
      std::min(values.cols(), std::max<Index>((1 << 17) / size_of(rows.kept()), 32));
  std::vector<Hyperparameters> chosen;
  for (Index i = 0; i < count; ++i) {
    const auto own = values.col((2 * i + 1) * values.cols() / (2 * count));
    chosen.push_back({.lengths = own.head(inputs), .signal_sd = own[inputs]});
    std::copy_n(own.data() + inputs + 1, extras, chosen.back().extras.items);
  }

  const Backend::InDouble precision(session.backend());
  const Index inducing = whole_setting(settings[kInducing], kMostInducing);
  ProcessLadder ladder(session, data, inducing > 0 ? std::optional(inducing) : std::nullopt,
                       settings[kIntegrates] != 0);
  Process& process = ladder.use(whole_setting(settings[kRung], ladder.top()));
  const Hyperparameters& middle = chosen[to_size(count / 2)];
  count > 1 ? process.anchor(middle) : static_cast<void>(process.fit(middle));
  const std::vector<double> encoded = design.encode(table, rows);
  const auto bands = std::make_shared<const ProcessBands>(
      process, chosen, count > 1, as_columns(encoded, inputs).cwiseMax(-1e100).cwiseMin(1e100));

  // Each draw of the hyperparameters gets normals from across their whole range.
  Vector normals = stratified_normals(kDraws, seed);
  std::ranges::sort(normals);
  const auto part_of = [count](Index draw) { return (draw + draw / count * 13) % count; };
  RowDraws draws{.weights = Vector::Constant(kDraws, 1.0 / kDraws),
                 .ess = kDraws,
                 .extras = Matrix::NullaryExpr(extras, kDraws, [&](Index k, Index draw) {
                   return chosen[to_size(part_of(draw))].extras[static_cast<int>(k)];
                 })};
  draws.predictors = [=, level = settings[kLevel],
                      offset = design.offset(table, rows)](Index row) -> Vector {
    const double shift = level + (offset.empty() ? 0 : offset[to_size(row)]);
    const Vector sds = bands->variances().row(row).cwiseSqrt();
    return Vector::NullaryExpr(kDraws, [&](Index draw) {
      return shift + bands->means()(row, part_of(draw)) + sds[part_of(draw)] * normals[draw];
    });
  };
  return draws;
}

}  // namespace cuelbo::detail
