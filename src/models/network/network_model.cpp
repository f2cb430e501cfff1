#include "models/network/network_model.hpp"

#include <fmt/format.h>

namespace cuelbo::detail {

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
  if (output == Output::poisson) check_support(Likelihood::poisson, values, {}, rows);
  for (std::size_t i = 0; output == Output::bernoulli && i < values.values.size(); ++i) {
    if (values.values[i] == 0 || values.values[i] == 1) continue;
    rows.fail(values.name, i,
              fmt::format("{} is not allowed: a bernoulli output is 0 or 1", values.values[i]));
  }
}

kernels::Observation observe(Output output, double value) {
  switch (output) {
    case Output::gaussian:
      return kernels::Gaussian::observe(value, 1);
    case Output::student:
      return kernels::Student::observe(value, 1);
    case Output::bernoulli:
      return kernels::Logistic::observe(value, 1);
    case Output::poisson:
      return kernels::Poisson::observe(value, 1);
    case Output::categorical:
      break;
  }
  return {.row = {value, 0}};
}

double level_of(Output output, double mean, Index rows) {
  const double half = 0.5 / static_cast<double>(rows);  // of a count, so that zeros have a level
  if (output == Output::bernoulli) return std::log((mean + half) / (1 - mean + half));
  return output == Output::poisson ? std::log(mean + half) : 0;
}

}  // namespace cuelbo::detail
