#include "neural/mlp_data.hpp"

#include <fmt/format.h>

#include "io/text.hpp"

#include "models/level_warnings.hpp"
#include "models/limits.hpp"

namespace cuelbo::detail {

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
    std::map<std::string_view, Index> known;
    for (const std::string& level : input.levels) known.emplace(level, size_of(known));
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const auto found = known.find(factor.at(i));
      if (found == known.end())
        rows.fail(
            label_of(input.expression), i,
            fmt::format("the level {} was not among the fitted rows", in_quotes(factor.at(i))));
      if (found->second > 0) encoded(static_cast<Index>(i), column + found->second - 1) = 1;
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
