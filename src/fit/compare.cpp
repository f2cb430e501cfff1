#include "cuelbo/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <typeinfo>

#include "cuelbo/error.hpp"
#include "models/comparable.hpp"
#include "models/target.hpp"

namespace cuelbo {
namespace {

void rank(std::vector<ComparedModel>& models) {
  const auto value = [&](std::size_t i) { return models[i].fit.log_evidence.value; };
  const auto error = [&](std::size_t i) { return models[i].fit.log_evidence.standard_error; };
  std::vector<std::size_t> order(models.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), value);
  const std::size_t best = order.front();

  double total = 0;
  for (const std::size_t i : order) total += std::exp(value(i) - value(best));
  for (std::size_t place = 0; place < order.size(); ++place) {
    const std::size_t i = order[place];
    models[i].rank = place + 1;
    models[i].log_bayes_factor = value(i) - value(best);
    models[i].log_bayes_factor_error = i == best ? 0 : std::hypot(error(i), error(best));
    models[i].probability = std::exp(models[i].log_bayes_factor) / total;
  }
  for (std::size_t i = 0; i < models.size(); ++i) {
    double relative_error = 0;  // by the delta method
    for (std::size_t j = 0; j < models.size(); ++j) {
      const double sensitivity = (i == j ? 1 : 0) - models[j].probability;
      relative_error = std::hypot(relative_error, sensitivity * error(j));
      if (i != j && std::abs(value(i) - value(j)) <= 2 * std::hypot(error(i), error(j))) {
        models[i].too_close_to.push_back(j);
      }
    }
    models[i].probability_error = models[i].probability * relative_error;
  }
}

}  // namespace

Comparison compare(Context& context, const std::vector<Model>& models, const FitOptions& options) {
  if (models.empty()) throw InputError("there are no models to compare");
  for (const Model& model : models) detail::require_comparable(models.front().info(), model.info());

  Comparison comparison;
  FitOptions own = options;
  for (const Model& model : models) {
    try {
      comparison.models.push_back({fit(context, model, own)});
    } catch (const Error& error) {
      // What a user's code threw must arrive as it is.
      if (model.target()->abilities().calls_back) throw;
      if (std::string_view(error.what()).starts_with(model.info().call)) throw;
      const std::string message = fmt::format("{}: {}", model.info().call, error.what());
      if (typeid(error) == typeid(InputError)) throw InputError(message);
      if (typeid(error) == typeid(Error)) throw Error(message);
      throw;
    }
    ++own.seed;
  }
  rank(comparison.models);
  comparison.reliable = std::ranges::all_of(
      comparison.models, [](const ComparedModel& m) { return m.fit.log_evidence.reliable; });
  return comparison;
}

}  // namespace cuelbo
