#include "formula/design.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <ranges>
#include <utility>

#include "base/interrupt.hpp"
#include "base/limits.hpp"
#include "base/linear_algebra.hpp"
#include "base/memory_limit.hpp"
#include "base/text.hpp"
#include "cuelbo/error.hpp"
#include "data/factor_builder.hpp"
#include "data/label_columns.hpp"
#include "formula/bases.hpp"
#include "formula/group_design.hpp"
#include "formula/level_warnings.hpp"
#include "formula/levels.hpp"
#include "formula/variables.hpp"

namespace cuelbo::detail {
namespace {

using Contrasts = std::vector<Contrast>;

/// Remembers terms, to answer whether any of them contains a given set of variables.
class EarlierTerms {
 public:
  explicit EarlierTerms(std::size_t variables) : containing_(variables) {}

  void add(const Term& term) {
    for (const std::uint32_t variable : term) containing_[variable].push_back(&term);
  }

  [[nodiscard]] bool any_contains(const Term& part) const {
    if (part.empty()) return true;
    const std::uint32_t rarest =
        std::ranges::min(part, {}, [&](std::uint32_t v) { return containing_[v].size(); });
    // The latest terms are the only ones of a high enough degree, so the search starts there.
    const std::vector<const Term*>& candidates = containing_[rarest];
    return std::ranges::any_of(candidates | std::views::reverse, [&](const Term* term) {
      return std::ranges::includes(*term, part);
    });
  }

 private:
  std::vector<std::vector<const Term*>> containing_;
};

std::string column_name(const Design& design, const Contrasts& term, std::size_t place) {
  std::string name;
  for (const Contrast& contrast : term) {
    const Predictor& predictor = design.predictors[contrast.predictor];
    if (!name.empty()) name += ':';
    name += label_of(predictor.expression);
    if (!predictor.levels.empty())
      name += predictor.levels[place % design.width(contrast) + contrast.first_level];
    if (is_basis(predictor.expression) && design.width(contrast) > 1)
      name += std::to_string(place % design.width(contrast) + 1);
    place /= design.width(contrast);
  }
  return name;
}

/// A factor drops its reference level when the rest of its term is already in the model. With no
/// intercept, the first factor keeps every level to take the intercept's place. A boolean never
/// has a column for false.
Design lay_out(const Terms& terms, std::vector<Predictor> predictors,
               const std::vector<bool>& is_boolean) {
  Design design;
  design.predictors = std::move(predictors);
  design.offsets = terms.offsets;
  if (terms.intercept) design.columns.push_back({.name = "(Intercept)"});
  EarlierTerms earlier(design.predictors.size());
  bool has_baseline = terms.intercept;
  for (const Term& term : terms.terms) {
    const auto number = static_cast<int>(design.terms.size());
    Contrasts& contrasts = design.terms.emplace_back();
    std::size_t width = 1;
    for (const std::uint32_t index : term) {
      const Predictor& predictor = design.predictors[index];
      Contrast& contrast = contrasts.emplace_back(Contrast{.predictor = index});
      if (!predictor.levels.empty()) {
        Term rest = term;
        std::erase(rest, index);
        if (is_boolean[index] || (std::exchange(has_baseline, true) && earlier.any_contains(rest)))
          contrast.first_level = 1;
      }
      width *= design.width(contrast);
      if (design.columns.size() + width > kMaxDesignColumns) {
        throw InputError(fmt::format("the design passes the limit of {} columns at {}",
                                     kMaxDesignColumns, in_quotes(label_of(predictor.expression))));
      }
    }
    for (std::size_t place = 0; place < width; ++place) {
      design.columns.push_back(
          {.name = column_name(design, contrasts, place), .term = number, .place = place});
    }
    earlier.add(term);
  }
  return design;
}

/// A predictor in each row in use. The numbers of a whole column are the table's own, not a copy.
class PredictorValues {
 public:
  PredictorValues(const Predictor& predictor, const TableData& table, const Rows& rows) {
    const Column* column = column_of(predictor.expression, table);
    if (!predictor.levels.empty()) {
      codes_ = predictor.codes(table, rows);
    } else if (const Expression& call = predictor.expression; is_basis(call)) {
      copy_ = flatten(evaluate_basis(call, evaluate_numbers(call.operands[0], table, rows)));
      width_ = basis_width(call);
    } else if (column != nullptr && predictor.yes_no && is_flag(*column)) {
      for (const std::size_t row : rows.kept())
        copy_.push_back(truth_of(column->text.value().at(row)) == true ? 1 : 0);
    } else if (column != nullptr && rows.is_whole_table()) {
      whole_ = table.numbers(predictor.expression.name);
      rows.require_finite(predictor.expression.name, whole_);
    } else {
      copy_ = evaluate_numbers(predictor.expression, table, rows);
    }
  }

  [[nodiscard]] bool has_levels() const { return !codes_.empty(); }
  [[nodiscard]] std::uint32_t code(std::size_t row) const { return codes_[row]; }
  [[nodiscard]] std::size_t width() const { return width_; }
  [[nodiscard]] double number(std::size_t row, std::size_t column = 0) const {
    return whole_.empty() ? copy_[row * width_ + column] : whole_[row];
  }

 private:
  std::size_t width_ = 1;
  std::vector<std::uint32_t> codes_;
  std::vector<double> copy_;
  std::span<const double> whole_;
};

/// Calls `visit(row, column, value)` for the columns that may be other than zero. A term has one
/// such, unless it has a basis.
template <class Visit>
void visit_entries(const Design& design, const TableData& table, const Rows& rows,
                   const Visit& visit) {
  constexpr std::size_t kLeftOut = kMaxDesignColumns;
  std::vector<PredictorValues> read;
  read.reserve(design.predictors.size());
  for (const Predictor& predictor : design.predictors) read.emplace_back(predictor, table, rows);
  std::vector<std::vector<std::size_t>> column_at(design.terms.size());
  for (std::size_t j = 0; j < design.columns.size(); ++j) {
    const DesignColumn& column = design.columns[j];
    if (column.term < 0) continue;
    std::vector<std::size_t>& own = column_at[static_cast<std::size_t>(column.term)];
    own.resize(std::max(own.size(), column.place + 1), kLeftOut);
    own[column.place] = j;
  }

  // Each entry of a row, as a term and a choice among the columns of its bases.
  std::vector<std::pair<std::size_t, std::size_t>> entries;
  for (std::size_t term = 0; term < design.terms.size(); ++term) {
    std::size_t choices = 1;
    for (const Contrast& contrast : design.terms[term]) choices *= read[contrast.predictor].width();
    for (std::size_t choice = 0; choice < choices; ++choice) entries.emplace_back(term, choice);
  }

  for (std::size_t row = 0; row < rows.size(); ++row) {
    allow_interrupt(row);
    for (auto [term, choice] : entries) {
      double value = 1;
      std::size_t place = 0;
      std::size_t stride = 1;
      for (const Contrast& contrast : design.terms[term]) {
        const PredictorValues& values = read[contrast.predictor];
        if (values.width() > 1) {
          value *= values.number(row, choice % values.width());
          place += stride * (choice % values.width());
          stride *= values.width();
          choice /= values.width();
        } else if (!values.has_levels()) {
          value *= values.number(row);
        } else if (values.code(row) < contrast.first_level) {
          stride = 0;
        } else {
          place += stride * (values.code(row) - contrast.first_level);
          stride *= design.width(contrast);
        }
      }
      if (stride == 0) continue;
      if (place < column_at[term].size() && column_at[term][place] != kLeftOut) {
        if (!std::isfinite(value))
          rows.fail(design.columns[column_at[term][place]].name, row,
                    "the product is too large to represent");
        visit(row, column_at[term][place], value);
      } else if (value != 0) {
        rows.fail(column_name(design, design.terms[term], place), row,
                  "this combination was not among the fitted rows");
      }
    }
  }
}

/// Refuses a size past the limits, and returns the cells in a row.
std::size_t require_cells(const Design& design, std::size_t rows) {
  if (design.columns.empty())
    throw InputError("a model needs at least one coefficient: add a predictor or the intercept");
  // Each predictor is read whole, and an interaction may have several to a column.
  const std::size_t widest = std::max(design.columns.size(), design.predictors.size());
  if (rows > kMaxDesignCells / widest) {
    throw InputError(fmt::format("the design has {} rows of {} columns, and the limit is {} cells",
                                 rows, widest, kMaxDesignCells));
  }
  return widest;
}

/// Booleans are false and then true, however many spellings each has.
Factor levels_in_rows(const Expression& expression, const TableData& table, const Rows& rows) {
  return is_boolean(expression, table) ? factor_of_booleans(table.column(expression.name), rows)
                                       : evaluate_factor(expression, table, rows);
}

}  // namespace

std::vector<std::uint32_t> Predictor::codes(const TableData& table, const Rows& rows,
                                            bool allows_new) const {
  const Factor found = levels_in_rows(expression, table, rows);
  const std::vector<std::uint32_t> places = match_levels(found.levels, levels);
  std::vector<std::uint32_t> matched(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    matched[i] = places[found.codes[i]];
    if (matched[i] != Factor::kMissing || allows_new) continue;
    rows.fail(label_of(expression), i,
              fmt::format("the level {} was not among the fitted rows", in_quotes(found.at(i))));
  }
  return matched;
}

std::size_t Design::width(const Contrast& contrast) const {
  const Predictor& own = predictors[contrast.predictor];
  if (!own.levels.empty()) return own.levels.size() - contrast.first_level;
  return is_basis(own.expression) ? basis_width(own.expression) : 1;
}

std::string Design::name_of_term(std::size_t column) const {
  if (columns[column].term < 0) return columns[column].name;
  std::vector<std::string> labels;
  for (const Contrast& own : terms[static_cast<std::size_t>(columns[column].term)])
    labels.push_back(label_of(predictors[own.predictor].expression));
  return fmt::format("{}", fmt::join(labels, ":"));
}

std::vector<double> Design::trials_of(const TableData& table, const Rows& rows) const {
  if (!trials) return {};
  std::vector<std::string> names;
  collect_columns(*trials, names);
  if (!std::ranges::all_of(names, [&](const std::string& name) { return table.find(name); }))
    return {};
  std::vector<std::size_t> given = rows.kept();
  for (const Column* column : table.distinct_columns(names))
    std::erase_if(given, [&](std::size_t row) { return column->is_missing(row); });
  if (given.empty()) return {};
  const Rows own(table, given, {}, /*drop_missing=*/std::nullopt);
  const std::vector<double> counts = evaluate_numbers(*trials, table, own);
  std::vector<double> all(rows.size(), 1);
  for (std::size_t i = 0, next = 0; next < given.size(); ++i) {
    if (rows.kept()[i] != given[next]) continue;
    all[i] = counts[next];
    if (!(all[i] >= 0 && all[i] <= 0x1p53 && all[i] == std::floor(all[i])))
      own.fail(label_of(*trials), next, fmt::format("{} is not a count of trials", all[i]));
    ++next;
  }
  return all;
}

std::vector<std::string> Design::inputs(bool for_new_rows) const {
  std::vector<std::string> names;
  for (const Predictor& predictor : predictors) collect_columns(predictor.expression, names);
  for (const Expression& own : offsets) collect_columns(own, names);
  for (const GroupDesign& group : groups) {
    for (const Predictor& factor : group.factors) collect_columns(factor.expression, names);
    std::ranges::move(group.effects.inputs(), std::back_inserter(names));
  }
  if (trials && !(for_new_rows && trials_need_response)) collect_columns(*trials, names);
  std::set<std::string> seen;
  std::erase_if(names, [&](const std::string& name) { return !seen.insert(name).second; });
  return names;
}

std::set<const Column*> Design::find_inputs(const TableData& table) const {
  constexpr std::size_t kMostListed = 12;
  const std::vector<std::string> names = inputs(/*for_new_rows=*/true);
  std::vector<std::string> missing = names;
  std::erase_if(missing, [&](const std::string& name) { return table.find(name) != nullptr; });
  if (missing.empty()) return table.distinct_columns(names);

  const std::set<std::string_view> used(names.begin(), names.end());
  std::vector<std::string_view> spare;
  for (const auto& column : table.columns) {
    if (!used.contains(column->name)) spare.emplace_back(column->name);
  }
  const std::string hint = spare.empty() ? "" : suggest(missing[0], spare);
  const std::size_t count = missing.size();
  missing.resize(std::min(count, kMostListed));
  for (std::string& name : missing) name = in_quotes(name);
  throw InputError(fmt::format("{} lacks {} of the fit's columns: {}{}{}",
                               table.origin ? table.origin->file : "the table", count,
                               fmt::join(missing, ", "), count > kMostListed ? " and more" : "",
                               hint.ends_with('?') ? hint : ""));
}

Rows Design::new_rows(const TableData& table) const {
  static_cast<void>(find_inputs(table));
  return {table, inputs(/*for_new_rows=*/true), /*drop_missing=*/std::nullopt};
}

std::vector<double> Design::encode(const TableData& table, const Rows& rows) const {
  std::vector<double> values = allocate(rows.size());
  visit_entries(*this, table, rows, [&](std::size_t row, std::size_t column, double value) {
    values[row * columns.size() + column] = value;
  });
  rescale(values);
  return values;
}

bool Design::is_mostly_levels() const {
  constexpr std::size_t kLeastColumns = 64;
  constexpr std::size_t kLeastPerTerm = 8;
  return columns.size() > std::max(kLeastColumns, kLeastPerTerm * terms.size()) &&
         std::ranges::none_of(predictors, is_basis, &Predictor::expression);
}

CodedMatrix Design::encode_as_codes(const TableData& table, const Rows& rows) const {
  require_cells(*this, rows.size());
  CodedMatrix x{.common = std::vector<double>(columns.size()),
                .width = terms.size(),
                .places = std::vector(rows.size() * terms.size(), CodedMatrix::kNone),
                .values = std::vector<double>(rows.size() * terms.size())};
  if (has_intercept()) x.common[0] = 1;
  visit_entries(*this, table, rows, [&](std::size_t row, std::size_t column, double value) {
    const std::size_t entry = row * x.width + static_cast<std::size_t>(columns[column].term);
    x.places[entry] = static_cast<std::int32_t>(column);
    x.values[entry] = value;
  });
  return x;
}

std::vector<double> Design::offset(const TableData& table, const Rows& rows) const {
  std::vector<double> total(offsets.empty() ? 0 : rows.size());
  for (const Expression& own : offsets)
    std::ranges::transform(total, evaluate_numbers(own, table, rows), total.begin(), std::plus<>());
  rows.require_finite("offset", total);
  return total;
}

std::vector<double> Design::allocate(std::size_t rows) const {
  const std::size_t widest = require_cells(*this, rows);
  require_memory(rows * widest, fmt::format("a design of {} rows and {} columns", rows, widest));
  std::vector<double> values(rows * columns.size());
  for (std::size_t row = 0; has_intercept() && row < rows; ++row) values[row * columns.size()] = 1;
  return values;
}

void Design::rescale(std::span<double> values) const {
  const auto is_raw = [](const DesignColumn& c) { return c.centre == 0 && c.scale == 1; };
  if (std::ranges::all_of(columns, is_raw)) return;
  const auto width = static_cast<Eigen::Index>(columns.size());
  const auto of_columns = [&](double DesignColumn::* member) -> Eigen::ArrayXd {
    return Eigen::ArrayXd::NullaryExpr(
        width, [&](Eigen::Index j) { return columns[static_cast<std::size_t>(j)].*member; });
  };
  const Eigen::ArrayXd centres = of_columns(&DesignColumn::centre);
  const Eigen::ArrayXd scales = of_columns(&DesignColumn::scale);
  for (std::size_t row = 0; row * columns.size() < values.size(); ++row) {
    allow_interrupt(row);
    Eigen::Map<Eigen::ArrayXd> own(&values[row * columns.size()], width);
    own = (own - centres) / scales;
  }
}

Design learn_design(const Terms& terms, const TableData& table, const Rows& rows,
                    std::vector<std::string>& warnings) {
  std::vector<Predictor> predictors;
  std::vector<bool> booleans;
  for (const Expression& expression : terms.variables) {
    Predictor& predictor = predictors.emplace_back(Predictor{.expression = expression});
    learn_functions(predictor.expression, table, rows);
    booleans.push_back(is_boolean(expression, table));
    if (!booleans.back() && !is_factor(expression, table)) {
      require_plain_numbers(expression, table, rows);
      continue;
    }
    Factor factor = levels_in_rows(expression, table, rows);
    require_reference(expression, factor);
    if (!booleans.back() && !expression.makes_levels())
      warn_about_levels(label_of(expression), factor, rows, warnings);
    predictor.levels = std::move(factor.levels);
  }
  Design design = lay_out(terms, std::move(predictors), booleans);
  for (Expression& offset : design.offsets) learn_functions(offset, table, rows);
  for (const GroupTerm& term : terms.groups) {
    GroupDesign& group = design.groups.emplace_back();
    for (const Expression& factor : term.factors)
      group.factors.push_back({factor, levels_in_rows(factor, table, rows).levels});
    if (group.factors.size() > 1)
      group.combinations = combinations_in_rows(group.factors, table, rows);
    group.effects = learn_design(term.effects, table, rows, warnings);
    group.correlated = term.correlated;
  }
  return design;
}

Design numeric_design(const Terms& terms, const TableData* table, const Rows& rows) {
  std::vector<Predictor> predictors;
  predictors.reserve(terms.variables.size());
  for (const Expression& expression : terms.variables) {
    predictors.push_back({expression});
    if (table != nullptr) learn_functions(predictors.back().expression, *table, rows);
  }
  return lay_out(terms, std::move(predictors), {});
}

std::size_t count_live_columns(const Design& design, const TableData& table, const Rows& rows) {
  std::vector<bool> live(design.columns.size());
  if (design.has_intercept()) live[0] = true;
  visit_entries(
      design, table, rows,
      [&](std::size_t /*row*/, std::size_t column, double /*value*/) { live[column] = true; });
  return static_cast<std::size_t>(std::count(live.begin(), live.end(), true));
}

}  // namespace cuelbo::detail
