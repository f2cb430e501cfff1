#include "infer/summary.hpp"

#include <fmt/format.h>

#include <numeric>

#include "base/interrupt.hpp"
#include "base/memory_limit.hpp"
#include "core/options.hpp"
#include "core/pointwise.hpp"
#include "core/target.hpp"
#include "cuelbo/posterior.hpp"
#include "estimate/importance.hpp"
#include "formula/design.hpp"
#include "infer/common/quantiles.hpp"

namespace cuelbo {
namespace detail {
namespace {

/// Undoes the standardising of columns, in values that the model reports. Each column is a draw.
/// It returns which have moved: the intercepts, or the cuts that stand in for them.
std::vector<bool> to_own_units(const ModelInfo& model, std::span<const std::string> names,
                               Matrix& values) {
  const std::size_t count = std::min(names.size(), model.parameters.size());
  const std::size_t features =
      model.design ? std::max<std::size_t>(model.design->columns.size(), 1) : count;
  const std::size_t cuts = model.design ? model.design->cuts() : 0;
  std::vector<bool> moved(names.size());
  for (std::size_t j = 0; j < count; ++j) {
    const Parameter& own = model.parameters[j];
    if (own.name != names[j]) break;
    const auto row = static_cast<Index>(j);
    if (own.scale != 1) values.row(row) /= own.scale;
    if (own.centre == 0) continue;
    const std::size_t first = cuts > 0 ? features - 1 : j - j % features;
    for (std::size_t i = first; i < std::min(first + std::max<std::size_t>(cuts, 1), count); ++i) {
      values.row(static_cast<Index>(i)) += (cuts > 0 ? own.centre : -own.centre) * values.row(row);
      moved[i] = true;
    }
  }
  return moved;
}

/// Systematic resampling, in a random order before and after.
std::vector<Index> choose_draws(const WeightedSample& sample, const DrawsOptions& options) {
  check_options(options);
  require_memory(to_size(options.count) * (sample.names.size() + 1),
                 fmt::format("{} draws", options.count));
  Random random(options.seed, Purpose::shuffle);
  std::vector<Index> order(sample.weights.size());
  std::iota(order.begin(), order.end(), 0);
  random.shuffle(std::span(order));
  std::vector<Index> chosen;
  const auto count = static_cast<double>(options.count);
  for (double passed = -random.uniform(); const Index i : order) {
    passed += sample.weights[to_size(i)] * count;
    while (static_cast<double>(chosen.size()) < std::min(passed, count)) chosen.push_back(i);
  }
  chosen.resize(to_size(options.count), order.back());
  random.shuffle(std::span(chosen));
  return chosen;
}

}  // namespace

void summarise_posterior(Fit& fit) {
  if (!fit.sample) return;
  const WeightedSample& sample = *fit.sample;
  const Vector weights = as_vector(sample.weights);
  const double own_ess = 1 / weights.squaredNorm();
  const Evidence& evidence = fit.log_evidence;
  const bool weighted = sample.origin == WeightedSample::Origin::weighted;
  fit.draws_ess = weighted && evidence.ess > 0 ? std::min(own_ess, evidence.ess) : own_ess;
  fit.draws_reliable = evidence.reliable && sample.origin != WeightedSample::Origin::approximate;

  Matrix draws = as_columns(sample.values, size_of(sample.names));
  // The moments of all the draws, which are more exact than those of the ones that are kept.
  Matrix moments = Matrix::Constant(draws.rows(), 2, kernels::kNotANumber);
  for (Index j = 0; const Marginal& own : fit.posterior) {
    while (j < draws.rows() && sample.names[to_size(j)] != own.name) ++j;
    if (j < draws.rows()) moments.row(j++) << own.mean, own.sd;
  }
  to_own_units(fit.model, sample.names, draws);
  const std::vector<bool> moved = to_own_units(fit.model, sample.names, moments);
  const double reach = sds_covering(fit.coverage);
  for (Index j = 0; j < draws.rows(); ++j) {
    if (std::isnan(moments(j, 0))) continue;
    allow_interrupt(to_size(j));
    DrawnQuantiles own(draws.row(j).transpose(), weights, fit.draws_ess);
    own.mean = moments(j, 0);
    if (!moved[to_size(j)]) own.sd = moments(j, 1);
    // A series may pass a limit that every draw respects.
    const double least = draws.row(j).minCoeff();
    const double floor = least >= 0 && own.sd > 0 && draws.row(j).maxCoeff() > 4 * least
                             ? least / 2
                             : -kernels::kInfinity;
    const bool positive =
        to_size(j) < fit.model.parameters.size() && fit.model.parameters[to_size(j)].positive;
    fit.summary.push_back({.name = sample.names[to_size(j)],
                           .mean = own.mean,
                           .sd = own.sd,
                           .low = positive ? std::max(own.at(-reach), floor) : own.at(-reach),
                           .median = own.at(0),
                           .high = own.at(reach)});
  }
}

const WeightedSample& sample_of(const Fit& fit) {
  if (fit.sample) return *fit.sample;
  throw InputError(
      fit.posterior.empty()
          ? fmt::format("{} has no parameters to draw; see the fit's tables", fit.model.call)
          : "this fit was saved in version 1 of the format, which kept no draws of the "
            "posterior; fit the model again");
}

Matrix unknowns_of(const Fit& fit) {
  const WeightedSample& sample = sample_of(fit);
  const std::vector<Parameter>& parameters = fit.model.parameters;
  const Index dim = size_of(parameters);
  if (!sample.unknowns.empty())
    return as_columns(sample.unknowns, size_of(sample.unknowns) / size_of(sample.weights));
  if (size_of(sample.names) != dim) throw InputError("the fit's draws are not of its unknowns");
  Matrix unknowns = as_columns(sample.values, dim);
  for (Index j = 0; j < dim; ++j) {
    if (parameters[to_size(j)].positive)
      unknowns.row(j) = unknowns.row(j).array().max(1e-300).log();
  }
  return unknowns;
}

const Pointwise& pointwise_of(const Model& model, std::string_view purpose) {
  if (const Pointwise* own = model.target()->pointwise()) return *own;
  throw InputError(fmt::format(
      "{} needs a regression, with or without groups, or a traced model that observes one value "
      "for each row and tunes nothing; {} is neither",
      purpose, model.info().call));
}

}  // namespace detail

PosteriorDraws posterior_draws(const Fit& fit, const DrawsOptions& options) {
  using namespace detail;
  const WeightedSample& sample = sample_of(fit);
  const std::vector<Index> chosen = choose_draws(sample, options);
  Matrix values = as_columns(sample.values, size_of(sample.names));
  to_own_units(fit.model, sample.names, values);
  PosteriorDraws draws{.table = {},
                       .ess = std::min(fit.draws_ess, static_cast<double>(options.count)),
                       .reliable = fit.draws_reliable};
  for (Index j = 0; const std::string& name : sample.names) {
    if (values.row(j).allFinite()) draws.table.add_numbers(name, flatten(values(j, chosen)));
    ++j;
  }
  return draws;
}

std::vector<double> observed_response(const Model& model) {
  const detail::Pointwise* rows = model.target()->pointwise();
  return rows == nullptr ? std::vector<double>() : rows->observed().response;
}

std::vector<double> pointwise_log_likelihood(const Model& model, const Fit& fit,
                                             const DrawsOptions& options) {
  using namespace detail;
  const Pointwise& rows = pointwise_of(model, "a pointwise log likelihood");
  if (model.dim() != fit.model.parameters.size() ||
      model.info().observations.fingerprint != fit.model.observations.fingerprint)
    throw InputError(fmt::format("this is not a fit of {} to these data", model.info().call));
  const std::vector<Index> chosen = choose_draws(sample_of(fit), options);
  const Matrix unknowns = unknowns_of(fit);
  const std::size_t size = rows.observed().response.size() * chosen.size();
  require_memory(size, "a log likelihood for each row and draw");
  std::vector<double> all(size);
  for (Index block = 0; block < rows.blocks(); ++block) {
    allow_interrupt();
    rows.visit(block, unknowns, [&](Index row, const Vector& logs) {
      for (Index at = row * options.count; const Index i : chosen) all[to_size(at++)] = logs[i];
    });
  }
  return all;
}

}  // namespace cuelbo
