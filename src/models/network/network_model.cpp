#include "models/network/network_model.hpp"

#include <fmt/format.h>

namespace cuelbo::detail {

std::string_view output_name(Output output) {
  return !output ? "categorical" : output == Likelihood::logistic ? "bernoulli" : name_of(*output);
}

std::vector<Output> all_outputs() {
  std::vector<Output> all(kLikelihoodNames.size() + 1);
  for (std::size_t i = 0; i < kLikelihoodNames.size(); ++i) all[i] = static_cast<Likelihood>(i);
  return all;
}

std::optional<Output> read_output(const Source& source, const std::vector<Output>& choices) {
  std::vector<std::string_view> names(choices.size());
  std::ranges::transform(choices, names.begin(), output_name);
  const std::optional<std::size_t> chosen = source.choice("output", names);
  if (!chosen) return std::nullopt;
  return std::make_optional(choices[*chosen]);
}

std::vector<Index> read_hidden(const Source& source, std::vector<Index> otherwise) {
  if (!source.has("hidden")) return otherwise;
  const std::vector<double>& given = source.formula.call.settings.find("hidden")->second.numbers;
  if (given == std::vector<double>{0}) return {};
  const auto is_width = [](double x) { return x >= 1 && x <= kMostUnits && x == std::floor(x); };
  if (given.empty() || size_of(given) > kMostHiddenLayers ||
      !std::ranges::all_of(given, is_width)) {
    source.fail("hidden",
                fmt::format("hidden must be 0, or up to {} widths from 1 to {}, as in c(64, 32)",
                            kMostHiddenLayers, kMostUnits));
  }
  return {given.begin(), given.end()};
}

void check_outcomes(Output output, NamedValues values, const Rows& rows) {
  if (output && !is_binary(output)) check_support(*output, values, {}, rows);
  for (std::size_t i = 0; is_binary(output) && i < values.values.size(); ++i) {
    if (values.values[i] == 0 || values.values[i] == 1) continue;
    rows.fail(values.name, i,
              fmt::format("{} is not allowed: a {} output is 0 or 1", values.values[i],
                          output_name(output)));
  }
}

kernels::Observation observe(Output output, double value) {
  return output ? traits_of(*output).observe(value) : kernels::Observation{.row = {value, 0}};
}

double level_of(Likelihood output, double mean, Index rows) {
  const LikelihoodTraits& traits = traits_of(output);
  // Half a count, so that zeros have a level.
  const double half = traits.support.whole ? 0.5 / static_cast<double>(rows) : 0;
  if (traits.link == Link::logit) return std::log((mean + half) / (1 - mean + half));
  return traits.link == Link::log ? std::log(mean + half) : 0;
}

}  // namespace cuelbo::detail
