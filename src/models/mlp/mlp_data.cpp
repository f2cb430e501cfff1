#include "models/mlp/mlp_data.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

#include "base/limits.hpp"
#include "base/memory_limit.hpp"
#include "base/text.hpp"
#include "data/cell.hpp"
#include "data/meaning.hpp"
#include "formula/level_warnings.hpp"

namespace cuelbo::detail {
namespace {

std::optional<double> number_of_level(std::string_view level) {
  if (const std::optional<bool> truth = boolean_of(level)) return *truth ? 1 : 0;
  const Cell cell = read_cell(level);
  return cell.kind == Cell::Kind::number ? std::optional(cell.value) : std::nullopt;
}

/// The place of each of `levels` among the `known`, or -1. New rows may spell a number or a boolean
/// in another way, which counts if neither they nor the fitted rows spell it in two.
std::vector<Index> match_levels(const std::vector<std::string>& levels,
                                const std::vector<std::string>& known) {
  std::map<std::string_view, Index> by_text;
  std::multimap<double, Index> by_number;
  for (Index j = 0; const std::string& level : known) {
    if (const std::optional<double> number = number_of_level(level)) by_number.emplace(*number, j);
    by_text.emplace(level, j++);
  }
  std::multiset<std::optional<double>> numbers;
  for (const std::string& level : levels) numbers.insert(number_of_level(level));
  std::vector<Index> places;
  for (const std::string& level : levels) {
    const auto found = by_text.find(level);
    const std::optional<double> number = number_of_level(level);
    const bool plain = number && by_number.count(*number) == 1 && numbers.count(number) == 1;
    places.push_back(found != by_text.end() ? found->second
                     : plain                ? by_number.find(*number)->second
                                            : -1);
  }
  return places;
}

}  // namespace

InputCoding::InputCoding(const Source& source) {
  for (const Expression& expression : source.plain_variables()) {
    const Variable variable = view_variable(expression, source.table, source.rows);
    const Input& input = inputs_.emplace_back(
        Input{expression, variable.factor ? variable.factor->levels : std::vector<std::string>()});
    if (!expression.is_call_of("factor")) warn_about_levels(variable, source.rows, warnings_);
    if (!variable.factor) names_.push_back(variable.label);
    for (std::size_t level = 1; level < input.levels.size(); ++level)
      names_.push_back(variable.label + input.levels[level]);
  }
  if (names_.size() > std::min(kMaxDesignColumns, kMaxDesignCells / source.rows.size())) {
    throw InputError(
        fmt::format("{} inputs in {} rows are too many; a text column has one for each level",
                    names_.size(), source.rows.size()));
  }
  // The first layer shows most networks that are too large, before the inputs take any memory.
  const std::vector<Index> hidden = read_hidden(source, {kDefaultHidden});
  count_weights(shapes_between(std::vector{size_of(names_), hidden.empty() ? 1 : hidden[0]}));
  // Training keeps a second copy of them.
  require_memory(
      2 * source.rows.size() * names_.size(),
      fmt::format("training on {} rows of {} inputs", source.rows.size(), names_.size()));
  const RowMatrix raw = encode(source.table, source.rows);
  scaling_ = column_moments({raw.data(), to_size(raw.size())}, to_size(raw.cols()));
  scaling_.resize(names_.size());
  for (std::size_t j = 0; j < names_.size(); ++j) {
    if (std::isinf(scaling_[j].sd))
      throw InputError(fmt::format("the range of {} overflows; rescale it", in_quotes(names_[j])));
    if (scaling_[j].sd == 0)
      scaling_[j].sd = kernels::kInfinity;  // a constant tells the network nothing
  }
}

std::vector<std::string> InputCoding::columns() const {
  std::vector<std::string> all;
  for (const Input& input : inputs_) collect_columns(input.expression, all);
  return all;
}

RowMatrix InputCoding::encode(const TableData& table, const Rows& rows) const {
  constexpr double kFarthest = 1e6;  // in sds, so that f32 can square what follows
  RowMatrix encoded = RowMatrix::Zero(size_of(rows.kept()), size_of(names_) + 2);
  for (Index column = 0; const Input& input : inputs_) {
    if (input.levels.empty()) {
      encoded.col(column++) = as_vector(evaluate_numbers(input.expression, table, rows));
      continue;
    }
    const Factor factor = evaluate_factor(input.expression, table, rows);
    const std::vector<Index> places = match_levels(factor.levels, input.levels);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const Index place = places[factor.codes[i]];
      if (place < 0)
        rows.fail(
            label_of(input.expression), i,
            fmt::format("the level {} was not among the fitted rows", in_quotes(factor.at(i))));
      if (place > 0) encoded(static_cast<Index>(i), column + place - 1) = 1;
    }
    column += size_of(input.levels) - 1;
  }
  for (Index j = 0; const Moments& m : scaling_) {
    encoded.col(j) = ((encoded.col(j).array() - m.mean) / m.sd).max(-kFarthest).min(kFarthest);
    ++j;
  }
  return encoded;
}

ResponseCoding encode_response(const Source& source, RowMatrix& table, ModelInfo& info) {
  const ModelCall& call = source.formula.call;
  Variable response = evaluate_variable(call.response, source.table, source.rows);
  const bool binary =
      response.factor
          ? response.factor->levels.size() <= 2
          : std::ranges::all_of(response.numbers, [](double y) { return y == 0 || y == 1; });
  const std::optional<std::size_t> chosen = source.choice("output", kOutputNames);
  ResponseCoding coding{chosen            ? static_cast<Output>(*chosen)
                        : binary          ? Output::bernoulli
                        : response.factor ? Output::categorical
                                          : Output::gaussian};
  std::vector<double> y;
  std::string success;
  if (coding.output == Output::categorical) {
    Factor factor = evaluate_factor(call.response, source.table, source.rows);
    if (factor.levels.size() < 2 || size_of(factor.levels) > kMostUnits) {
      throw InputError(fmt::format("{} has {} levels, and a categorical output takes 2 to {}",
                                   in_quotes(call.response_text), factor.levels.size(),
                                   kMostUnits));
    }
    y.assign(factor.codes.begin(), factor.codes.end());
    coding.classes = std::move(factor.levels);
  } else if (coding.output == Output::bernoulli) {
    success = success_level(response);
    y = response_values(std::move(response), Likelihood::logistic, false, source.rows);
  } else {
    y = source.response();
  }
  check_outcomes(coding.output, {call.response_text, y}, source.rows);
  info = source.describe(!has_noise(coding.output), y);
  info.observations.success = std::move(success);
  if (has_noise(coding.output)) {
    const Moments moments = varying_moments(y, call.response_text);
    coding.centre = moments.mean;
    coding.scale = moments.sd;
  } else if (coding.output == Output::poisson) {
    coding.centre = level_of(coding.output, as_vector(y).mean(), size_of(y));
  }
  for (Index i = 0; const double value : y) {
    const kernels::Observation seen = observe(coding.output, value);
    table.row(i++).tail(2) << (seen.anchor - coding.centre) / coding.scale, seen.row.first;
    coding.constant += seen.constant - std::log(coding.scale);
  }
  return coding;
}

}  // namespace cuelbo::detail
