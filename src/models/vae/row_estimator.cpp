#include "models/vae/row_estimator.hpp"

#include <algorithm>
#include <numeric>

#include "estimate/draws.hpp"
#include "infer/fitters/training.hpp"

namespace cuelbo::detail {
namespace {

constexpr Index kRefiningDraws = 8;
constexpr Index kRefiningSteps = 120;
/// Adam's first rate for a mean, in q's own sds. A log sd's is a fifth of it. Both fall to 0.
constexpr double kRefiningRate = 0.4;

Index decoder_units(const Autoencoder& network) {
  const std::vector<Index> widths = network.decoder_widths();
  return std::reduce(widths.begin(), widths.end());
}

}  // namespace

RowEstimator::RowEstimator(Session& session, const Autoencoder& network,
                           const RowEstimateOptions& options)
    : session_(session),
      network_(network),
      options_(options),
      chunk_(2 * session.backend().chunk_draws(decoder_units(network))),
      block_(chunk_ / kRefiningDraws),
      memory_(session.backend()),
      block_memory_(session.backend()),
      weights_(memory_, network.shapes()),
      pass_(session.backend(), network, block_,
            std::max({chunk_, options.bound_draws, options.score_draws}), options.refine),
      summaries_(memory_.array<kernels::RowSummary>(block_)),
      codes_(memory_.batch(network.latent, block_)),
      moments_(memory_, std::vector<Shape>(4, {network.latent, block_})) {
  weights_.put(network.weights);
}

RowEstimates RowEstimator::estimate(const Eigen::Ref<const RowMatrix>& encoded, Index first_row) {
  const Index latent = network_.latent;
  const Index columns = network_.columns();
  const Index scored = options_.score_draws > 0 ? encoded.rows() : 0;
  RowEstimates a{{},
                 {},
                 {},
                 Matrix(2 * latent, encoded.rows()),
                 Matrix(latent, scored),
                 Matrix(columns, scored)};
  for (Index first = 0; first < encoded.rows(); first += block_) {
    const Index rows = std::min(block_, encoded.rows() - first);
    const RowMatrix block = encoded.middleRows(first, rows);
    Matrix constants(columns, rows);
    for (Index j = 0; const Feature& f : network_.features) {
      if (!has_noise(f.output) && !is_binary(f.output)) {
        constants.row(j) =
            block.col(j).unaryExpr([&](double count) { return constant_of(f, count); });
      } else {
        constants.row(j).setConstant(constant_of(f, 0));
      }
      ++j;
    }
    const Vector totals = constants.colwise().sum();
    const auto noise = [&](Purpose purpose, int round = 0) {
      return RowNoise{options_.seed, stream_for(purpose, round), first_row + first};
    };
    block_memory_.reset();
    pass_.encode(weights_, place_rows(block_memory_, block), 0, rows);
    a.q.middleCols(first, rows) =
        as_columns(memory_.fetch(pass_.q(), 2 * latent, rows), 2 * latent);
    summarise(totals, noise(Purpose::elbo), options_.bound_draws, false, a.encoded);
    if (options_.refine) {
      refine(rows, noise(Purpose::optimise));
      summarise(totals, noise(Purpose::elbo, 1), options_.bound_draws, false, a.refined);
    }
    if (scored > 0) {
      summarise(totals, noise(Purpose::evidence), options_.score_draws, true, a.scored);
      a.codes.middleCols(first, rows) = as_columns(memory_.fetch(codes_, latent, rows), latent);
      a.surprisals.middleCols(first, rows) =
          -constants -
          as_columns(memory_.fetch(pass_.explain(weights_, codes_), columns, rows), columns);
    }
    session_.advance(rows);
  }
  return a;
}

void RowEstimator::summarise(const Eigen::Ref<const Vector>& constants, const RowNoise& noise,
                             Index k, bool scoring, RowSummaries& out) {
  if (k == 0) return;
  // A q that maximises the ELBO is too narrow to sample from. This costs about a quarter of the
  // draws.
  const double log_widening = scoring ? std::log1p(0.5 / std::sqrt(network_.latent)) : 0;
  const Index rows = constants.size();
  const Index step = std::max<Index>(chunk_ / k, 1);
  for (Index first = 0; first < rows; first += step) {
    session_.advance(0);
    const Backend::Range range(session_.backend(), "cuelbo score", /*holds=*/true);
    pass_.draw(weights_, {first, std::min(step, rows - first)}, k, noise, 1, kernels::Keep::nothing,
               log_widening);
    pass_.summarise(summaries_, scoring ? codes_ : kernels::Batch{});
  }
  for (Index i = 0; kernels::RowSummary row : memory_.fetch(summaries_, rows)) {
    row.mean += constants[i];
    row.log_mean_weight += constants[i++];
    if (!std::isfinite(row.log_mean_weight + row.mean))
      throw Error("the network's density of a row is not finite; use f64, or train it again");
    out.push_back(row);
  }
}

/// Classical variational Bayes, with all the rows' q as one batch of parameters.
void RowEstimator::refine(Index rows, RowNoise noise) {
  Backend& backend = session_.backend();
  const Index latent = network_.latent;
  const auto log_sds = [&](const kernels::Batch& both) {
    return both.from_row(latent, backend.real_bytes());
  };
  const RowObjective elbo{kRefiningDraws, 1, kernels::Rule::path_only};
  backend.zero(moments_.whole().values.data,
               to_size(moments_.cells().rows * moments_.cells().draws) * backend.real_bytes());
  for (Index step = 0; step < kRefiningSteps; ++step, ++noise.stream) {
    const Backend::Range range(backend, "cuelbo refine", /*holds=*/true);
    pass_.draw(weights_, {0, rows}, elbo.k, noise, 1, kernels::Keep::slopes);
    const kernels::Batch slopes = pass_.differentiate(weights_, elbo, nullptr);
    const double left = 1 - static_cast<double>(step) / kRefiningSteps;
    const double rate = corrected_rate(kRefiningRate * left * left, step);
    const kernels::Batch q = pass_.q();
    backend.run_neural({kernels::AdamStep{
        {rows, latent}, q, slopes, moments_[0], moments_[1], rate, {}, 0, log_sds(q)}});
    backend.run_neural({kernels::AdamStep{
        {rows, latent}, log_sds(q), log_sds(slopes), moments_[2], moments_[3], rate / 5}});
  }
}

void GapTotals::add(const RowEstimates& estimates, const RowEstimateOptions& options) {
  for (const auto& row : estimates.encoded) encoded_ += mean_log_weight(row, options.bound_draws);
  for (const auto& row : estimates.refined) refined_ += mean_log_weight(row, options.bound_draws);
  for (const auto& row : estimates.scored) scored_ += log_mean_weight(row, options.score_draws);
  rows_ += static_cast<double>(estimates.scored.size());
  refines_ = options.refine;
}

std::vector<Figure> GapTotals::figures(const std::string& prefix) const {
  const auto part = [&](const char* name, const RowFigure& total, const RowFigure& less = {}) {
    return Figure{prefix + name, (total.value - less.value) / rows_,
                  std::sqrt(total.variance + less.variance) / rows_};
  };
  if (!refines_) return {part("log_likelihood", scored_)};
  return {part("elbo", encoded_), part("refined_elbo", refined_), part("log_likelihood", scored_),
          part("amortisation_gap", refined_, encoded_),
          part("approximation_gap", scored_, refined_)};
}

}  // namespace cuelbo::detail
