#include "formula/standardize.hpp"

#include <fmt/core.h>

#include <cmath>
#include <cstddef>
#include <utility>

#include "base/text.hpp"
#include "cuelbo/error.hpp"

namespace cuelbo::detail {
namespace {

std::string describe_dropped(const std::vector<std::string>& names) {
  constexpr std::size_t kListed = 5;
  std::string list = in_quotes(names[0]);
  for (std::size_t i = 1; i < names.size() && i < kListed; ++i) list += ", " + in_quotes(names[i]);
  if (names.size() > kListed) list += fmt::format(" and {} more", names.size() - kListed);
  return fmt::format("dropped {}: no row has that combination, so the column is all zeros", list);
}

/// Keeps the `kept` entries of each row of `width`, in place.
template <class T>
void keep_columns(std::vector<T>& values, std::size_t width, const std::vector<std::size_t>& kept) {
  std::size_t next = 0;
  for (std::size_t start = 0; start < values.size(); start += width) {
    for (const std::size_t j : kept) std::swap(values[next++], values[start + j]);
  }
  values.resize(next);
}

/// Returns the places of the columns that stay.
std::vector<std::size_t> remove_constant_columns(Design& design, std::vector<double>& values,
                                                 std::vector<Moments>& moments,
                                                 std::vector<std::string>& warnings) {
  const std::size_t width = design.columns.size();
  std::vector<std::size_t> kept = {0};
  std::vector<std::string> dropped;
  for (std::size_t j = 1; j < width; ++j) {
    const DesignColumn& column = design.columns[j];
    if (moments[j].sd > 0) {
      kept.push_back(j);
    } else if (design.terms[static_cast<std::size_t>(column.term)].size() > 1 &&
               moments[j].rms == 0) {
      dropped.push_back(column.name);
    } else {
      throw InputError(fmt::format(
          "the predictor {} is constant: it is {:.15g} in every row used, so it cannot be "
          "standardised; remove it, or set standardize=false",
          in_quotes(column.name), moments[j].mean));
    }
  }
  if (dropped.empty()) return kept;
  warnings.push_back(describe_dropped(dropped));
  keep_columns(values, width, kept);
  keep_columns(design.columns, width, kept);
  keep_columns(moments, width, kept);
  return kept;
}

void choose_scales(Design& design, std::size_t rows, std::vector<Moments>& moments) {
  const auto n = static_cast<double>(rows);
  for (std::size_t j = 0; j < moments.size(); ++j) {
    if (moments[j].sd == 0) continue;
    DesignColumn& column = design.columns[j];
    column.centre = design.has_intercept() ? moments[j].mean : 0;
    column.scale = moments[j].sd;
    const double mean = (moments[j].mean - column.centre) / column.scale;
    moments[j] = {.mean = mean, .sd = 1, .rms = std::hypot(mean, std::sqrt((n - 1) / n))};
  }
}

}  // namespace

void require_finite_ranges(const Design& design, const std::vector<Moments>& moments) {
  for (std::size_t j = 0; j < moments.size(); ++j) {
    if (std::isfinite(moments[j].sd)) continue;
    throw InputError(
        fmt::format("the range of the predictor {} is too large to represent; rescale it",
                    in_quotes(design.columns[j].name)));
  }
}

void standardize(Design& design, std::vector<double>& values, std::vector<Moments>& moments,
                 std::vector<std::string>& warnings) {
  if (design.has_intercept()) remove_constant_columns(design, values, moments, warnings);
  choose_scales(design, values.size() / design.columns.size(), moments);
  design.rescale(values);
}

void standardize(Design& design, CodedMatrix& values, std::vector<Moments>& moments,
                 std::vector<std::string>& warnings) {
  if (design.has_intercept()) {
    std::vector<std::int32_t> moved(design.columns.size(), CodedMatrix::kNone);
    for (std::int32_t next = 0;
         const std::size_t j : remove_constant_columns(design, values.common, moments, warnings))
      moved[j] = next++;
    for (std::int32_t& place : values.places) {
      if (place != CodedMatrix::kNone) place = moved[static_cast<std::size_t>(place)];
    }
  }
  choose_scales(design, values.rows(), moments);
  design.rescale(values.common);
  std::vector<std::size_t> entries(design.columns.size());
  for (std::size_t e = 0; e < values.places.size(); ++e) {
    if (values.places[e] == CodedMatrix::kNone) continue;
    const auto j = static_cast<std::size_t>(values.places[e]);
    values.values[e] = (values.values[e] - design.columns[j].centre) / design.columns[j].scale;
    ++entries[j];
  }
  // No row has the common value of such a column, which may be huge and would only cancel.
  for (std::size_t j = 0; j < entries.size(); ++j) {
    if (entries[j] == values.rows()) values.common[j] = 0;
  }
}

}  // namespace cuelbo::detail
