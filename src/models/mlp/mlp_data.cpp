#include "models/mlp/mlp_data.hpp"

#include <fmt/format.h>

#include "base/memory_limit.hpp"
#include "base/text.hpp"

namespace cuelbo::detail {

Design learn_inputs(const Source& source, std::vector<std::string>& warnings) {
  static_cast<void>(source.plain_variables());  // refuses any other terms
  Design design = learn_design(source.formula.terms, source.table, source.rows, warnings);
  const std::size_t inputs = design.columns.size() - 1;
  // The first layer shows most networks that are too large, before the inputs take any memory.
  const std::vector<Index> hidden = read_hidden(source, {kDefaultHidden});
  count_weights(
      shapes_between(std::vector{static_cast<Index>(inputs), hidden.empty() ? 1 : hidden[0]}));
  // Training keeps a second copy of them.
  require_memory(2 * source.rows.size() * inputs,
                 fmt::format("training on {} rows of {} inputs", source.rows.size(), inputs));
  const std::vector<Moments> moments =
      column_moments(design.encode(source.table, source.rows), inputs + 1);
  for (std::size_t j = 1; j <= inputs; ++j) {
    DesignColumn& column = design.columns[j];
    if (std::isinf(moments[j].sd)) {
      throw InputError(
          fmt::format("the range of {} overflows; rescale it", in_quotes(column.name)));
    }
    column.centre = moments[j].mean;
    // A constant tells the network nothing.
    column.scale = moments[j].sd > 0 ? moments[j].sd : kernels::kInfinity;
  }
  return design;
}

RowMatrix encode_inputs(const Design& design, const TableData& table, const Rows& rows) {
  constexpr double kFarthest = 1e6;  // in sds, so that f32 can square what follows
  std::vector<double> values = design.encode(table, rows);
  for (double& value : values) value = std::clamp(value, -kFarthest, kFarthest);
  const Index inputs = size_of(design.columns) - 1;
  RowMatrix encoded = RowMatrix::Zero(size_of(rows.kept()), inputs + kResponseColumns);
  encoded.leftCols(inputs) = as_rows(values, inputs + 1).rightCols(inputs);
  return encoded;
}

ResponseCoding encode_response(const Source& source, RowMatrix& table, ModelInfo& info) {
  const ModelCall& call = source.formula.call;
  Variable response = evaluate_variable(call.response, source.table, source.rows);
  const bool binary =
      response.factor
          ? response.factor->levels.size() <= 2
          : std::ranges::all_of(response.numbers, [](double y) { return y == 0 || y == 1; });
  const Output usual = binary            ? Likelihood::logistic
                       : response.factor ? Output()
                                         : Likelihood::gaussian;
  ResponseCoding coding{.output = read_output(source, all_outputs()).value_or(usual)};
  std::vector<double> y;
  std::string success;
  if (!coding.output) {
    Factor factor = evaluate_factor(call.response, source.table, source.rows);
    if (factor.levels.size() < 2 || size_of(factor.levels) > kMostUnits) {
      throw InputError(fmt::format("{} has {} levels, and a categorical output takes 2 to {}",
                                   in_quotes(call.response_text), factor.levels.size(),
                                   kMostUnits));
    }
    y.assign(factor.codes.begin(), factor.codes.end());
    coding.classes = std::move(factor.levels);
  } else if (is_binary(coding.output)) {
    success = success_level(response);
    y = response_values(std::move(response), *coding.output, false, source.rows);
  } else {
    y = source.response();
  }
  check_outcomes(coding.output, {call.response_text, y}, source.rows);
  info = source.describe(!coding.output || traits_of(*coding.output).support.whole, y);
  info.observations.success = std::move(success);
  coding.norm = as_vector(y).norm();
  if (coding.output && has_noise(coding.output)) {
    const Moments moments =
        varying_moments(traits_of(*coding.output).transformed(y), call.response_text);
    coding.centre = moments.mean;
    coding.scale = moments.sd;
  } else if (coding.output && !is_binary(coding.output)) {
    coding.centre = level_of(*coding.output, as_vector(y).mean(), size_of(y));
  }
  for (Index i = 0; const double value : y) {
    const kernels::Observation seen = observe(coding.output, value);
    table.row(i++).tail(kResponseColumns) << (seen.anchor - coding.centre) / coding.scale,
        seen.row.first, seen.row.second;
    coding.constant += seen.constant - std::log(coding.scale);
  }
  return coding;
}

}  // namespace cuelbo::detail
