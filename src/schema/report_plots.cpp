#include "schema/report_plots.hpp"

#include <algorithm>

#include "data/table_data.hpp"
#include "models/common/time_order.hpp"

namespace cuelbo::schema {
namespace {

using json::Json;

constexpr std::size_t kMostPoints = 4096;

/// Of the columns that passed through, which lie before `first_result`, one that tells the time.
std::optional<std::string> time_column(const Table& table, std::string_view first_result) {
  for (const auto& column : table.data().columns) {
    if (column->name == first_result) break;
    if (detail::may_tell_time(*column)) return column->name;
  }
  return std::nullopt;
}

Json values_of(const Table& table, const std::string& column, std::size_t stride = 1) {
  Json values = Json::array();
  const auto keep = [&](const auto& all) {
    for (std::size_t i = 0; i < all.size(); i += stride) values.push_back(all[i]);
  };
  table.is_text(column) ? keep(table.text(column)) : keep(table.numbers(column));
  return values;
}

Json path_of(const Table& table, const std::string& first_result) {
  const std::size_t stride = (table.rows() + kMostPoints - 1) / kMostPoints;
  Json series{{"of", first_result}, {"stride", stride}, {"rows", values_of(table, "row", stride)}};
  const std::vector<std::string> names = table.column_names();
  for (auto name = std::ranges::find(names, first_result); name != names.end(); ++name)
    series["columns"][*name] = values_of(table, *name, stride);
  if (const auto label = time_column(table, first_result))
    series.update({{"label", *label}, {"labels", values_of(table, *label, stride)}});
  return series;
}

}  // namespace

Json plots_of(const Fit& fit) {
  Json plots = Json::object();
  if (fit.network) plots["trace_per_row"] = true;
  for (const NamedTable& own : fit.tables) {
    if (!own.series.empty()) plots["series"] = path_of(own.table, own.series);
    if (own.name != "temperatures" && own.name != "modes") continue;
    for (const std::string& column : own.table.column_names())
      plots[own.name][column] = values_of(own.table, column);
  }
  return plots;
}

Json plots_of(const Predictions& predictions) {
  Json plots = Json::object();
  if (!predictions.table.data().names.contains("y_low")) return plots;
  const std::size_t stride = (predictions.table.rows() + kMostPoints - 1) / kMostPoints;
  for (const std::string& column : predictions.table.column_names())
    plots["predicted"][column] = values_of(predictions.table, column, stride);
  return plots;
}

Json plots_of(Context& context, const Model& model, const Fit& fit, std::uint64_t seed) {
  Json plots = plots_of(fit);
  if (fit.q.dim() == 0 || fit.k < 2 || fit.iw_bound.samples == 0) return plots;
  const EstimateOptions options{.bound = Bound::importance_weighted(fit.k),
                                .gradient = Gradient::none,
                                .samples = fit.iw_bound.samples,
                                .seed = seed,
                                .curve = true};
  try {
    const Model tuned = fit.tuned.empty() ? model : model.with_tuned(fit.tuned);
    plots["curve"] =
        json::describe(options.bound, estimate(context, tuned, fit.q, options))["curve"];
  } catch (const InputError&) {
    // `estimate` refuses a model whose q is more than `fit.q`. Its page has the fit's two bounds.
    return plots;
  }
  return plots;
}

void ScorePeaks::add(const Table& part) {
  label_ = time_column(part, "score");
  const Json labels = values_of(part, label_.value_or("row"));
  const std::vector<double>& rows = part.numbers("row");
  const std::vector<double>& scores = part.numbers("score");
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (rows_ == kMostPoints * stride_) {
      for (std::size_t j = 0; j < kMostPoints / 2; ++j)
        peaks_[j] = std::ranges::max(peaks_[2 * j], peaks_[2 * j + 1], {}, &Peak::score);
      peaks_.resize(kMostPoints / 2);
      stride_ *= 2;
    }
    if (rows_++ % stride_ == 0) {
      peaks_.push_back({rows[i], scores[i], labels[i]});
    } else if (scores[i] > peaks_.back().score) {
      peaks_.back() = {rows[i], scores[i], labels[i]};
    }
  }
}

Json ScorePeaks::plots() const {
  Json series{{"stride", stride_}, {"rows", Json::array()}};
  if (label_) series["label"] = *label_;
  for (const Peak& peak : peaks_) {
    series["rows"].push_back(peak.row);
    series["labels"].push_back(peak.label);
    series["columns"]["score"].push_back(peak.score);
  }
  return {{"series", series}};
}

}  // namespace cuelbo::schema
