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

void remove_constant_columns(Design& design, std::vector<double>& values,
                             std::vector<Moments>& moments, std::vector<std::string>& warnings) {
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
  if (dropped.empty()) return;
  warnings.push_back(describe_dropped(dropped));
  keep_columns(values, width, kept);
  keep_columns(design.columns, width, kept);
  keep_columns(moments, width, kept);
}

}  // namespace

void standardize(Design& design, std::vector<double>& values, std::vector<Moments>& moments,
                 std::vector<std::string>& warnings) {
  if (design.has_intercept()) remove_constant_columns(design, values, moments, warnings);
  const std::size_t width = design.columns.size();
  const std::size_t rows = values.size() / width;
  const auto n = static_cast<double>(rows);
  for (std::size_t j = 0; j < width; ++j) {
    if (moments[j].sd == 0) continue;
    DesignColumn& column = design.columns[j];
    column.centre = design.has_intercept() ? moments[j].mean : 0;
    column.scale = moments[j].sd;
    const double mean = (moments[j].mean - column.centre) / column.scale;
    moments[j] = {.mean = mean, .sd = 1, .rms = std::hypot(mean, std::sqrt((n - 1) / n))};
  }
  design.rescale(values);
}

}  // namespace cuelbo::detail
