#include "models/mlp/bayesian_network.hpp"

namespace cuelbo::detail {

std::vector<Shape> BayesianNetwork::matrices() const {
  std::vector<Shape> all = shapes_between(widths);
  all.insert(all.end(), to_size(extras()), {1, 1});
  return all;
}

std::vector<Shape> BayesianNetwork::shapes() const {
  std::vector<Shape> all = matrices();
  for (const Shape& shape : matrices()) all.push_back(shape);
  return all;
}

BayesianNetwork::Priors BayesianNetwork::priors_at(std::span<const double> weights) const {
  const auto means = as_vector(weights.first(weights.size() / 2));
  const auto log_sds = as_vector(weights.last(weights.size() / 2));
  // The entropy, less the normal priors' own constants.
  Priors priors{{}, -log_sds.sum() - 0.5 * static_cast<double>(means.size())};
  Index first = 0;
  for (const Shape& shape : shapes_between(widths)) {
    // After the first layer each weight is Cauchy and narrow, so that a spare unit can fall silent.
    // Under one normal prior, its noise would drown the others.
    const bool is_first = first == 0;
    const double order = is_first ? 1 : 0.5;
    const double rate =
        is_first ? 1 / static_cast<double>(std::max<Index>(shape.rows - 1, 1)) : 1e-4;
    const double half_count = 0.5 * static_cast<double>(shape.columns);
    for (Index row = 0; row < shape.rows; ++row, first += shape.columns) {
      const double half_squares =
          0.5 * (means.segment(first, shape.columns).squaredNorm() +
                 (2 * log_sds.segment(first, shape.columns)).array().exp().sum());
      const double precision = priors.precisions.emplace_back(
          prior_sd ? std::pow(*prior_sd, -2) : (order + half_count) / (rate + half_squares));
      priors.kl += prior_sd ? precision * half_squares - half_count * std::log(precision)
                            : (order + half_count) * std::log(rate + half_squares) -
                                  order * std::log(rate) + kernels::log_gamma(order) -
                                  kernels::log_gamma(order + half_count);
    }
  }
  for (Index k = 0; k < extras(); ++k, ++first) {
    priors.precisions.push_back(0);
    priors.kl -= extra_priors[k].expected(means[first], std::exp(2 * log_sds[first])).value +
                 kernels::kHalfLogTwoPi;
  }
  return priors;
}

BayesianPass::BayesianPass(Backend& backend, const BayesianNetwork& network, const RowMatrix& table,
                           Index capacity)
    : network_(network),
      memory_(backend),
      matrices_(network.matrices()),
      variances_(memory_, matrices_),
      table_(place_rows(memory_, table)),
      observed_(memory_.batch(kResponseColumns, capacity)),
      noise_(memory_.batch(std::ranges::max(network.widths), capacity)),
      scratch_(memory_.batch(capacity, std::ranges::max(network.widths)).values),
      values_(memory_.per_draw(capacity)),
      nothing_(make_units(0, capacity)) {
  for (const Index width : network.widths) units_.push_back(make_units(width, capacity));
  for (Index k = 0; k < network.extras(); ++k) units_.push_back(make_units(1, capacity));
}

BayesianPass::Units BayesianPass::make_units(Index width, Index capacity) {
  return {batch_with_ones(memory_, width, capacity), batch_with_ones(memory_, width, capacity),
          memory_.batch(width + 1, capacity), memory_.batch(width + 1, capacity),
          memory_.batch(width + 1, capacity)};
}

void BayesianPass::forward(const Weights& weights, const Index* picks, Index count,
                           const kernels::NoiseSource& noise, Index first) {
  Backend& backend = memory_.backend();
  const Index matrices = size_of(matrices_);
  const Index layers = network_.layers();
  const kernels::CellStage inputs{draws_ = count, network_.widths[0]};
  if (inputs.rows > 0) {
    backend.run_neural({kernels::Transpose{inputs, table_, units_[0].values, 0, picks}});
    backend.run_neural({kernels::Square{inputs, units_[0].values, units_[0].squares}});
  }
  backend.run_neural({kernels::Transpose{
      {count, kResponseColumns}, from_column(backend, table_, inputs.rows), observed_, 0, picks}});
  backend.run_neural({kernels::Square{variances_.cells(),
                                      {weights[matrices].values, kernels::kDrawPadding},
                                      variances_.whole(),
                                      true}});
  kernels::NoiseSource own = noise;
  for (Index i = 0; i < matrices; ++i, ++own.stream) {
    const Layer layer{backend, matrices_[to_size(i)], count};
    const Units& out = after(i);
    layer.forward(weights[i], before(i).values, out.values);
    layer.forward(variances_[i], before(i).squares, out.variances);
    backend.run(kernels::DrawNoise{{count, layer.shape.columns}, own, first, noise_});
    backend.run_neural({kernels::SampleUnits{{count, layer.shape.columns},
                                             out.values,
                                             out.variances,
                                             noise_,
                                             i + 1 < layers ? out.squares : kernels::Batch{}}});
  }
  const Units& last = after(layers - 1);
  kernels::OutputLikelihood stage;
  stage.draws = count;
  stage.rows = network_.widths.back();
  stage.categorical = !network_.output;
  if (network_.output) stage.kernel = traits_of(*network_.output).kernel.compiled;
  stage.observed = observed_;
  stage.outputs = last.values;
  stage.slopes = last.slopes;
  for (Index k = 0; k < network_.extras(); ++k) {
    stage.log_extras[k] = after(layers + k).values;
    stage.extra_slopes[k] = after(layers + k).slopes;
  }
  stage.values = values_;
  backend.run_neural({stage});
}

Vector BayesianPass::log_likelihoods() const { return as_vector(memory_.fetch(values_, draws_)); }

Matrix BayesianPass::outputs() const {
  const Index count = network_.widths.back();
  return as_columns(memory_.fetch(after(network_.layers() - 1).values, count, draws_), count);
}

Matrix BayesianPass::log_extras() const {
  Matrix logs(network_.extras(), draws_);
  for (Index k = 0; k < logs.rows(); ++k)
    logs.row(k) = as_vector(memory_.fetch(after(network_.layers() + k).values, 1, draws_));
  return logs;
}

void BayesianPass::differentiate(const Weights& weights, double multiplier,
                                 const double* precisions, const Weights& gradient) {
  Backend& backend = memory_.backend();
  const Index matrices = size_of(matrices_);
  const Index layers = network_.layers();
  for (const Shape& shape : matrices_) precisions += shape.rows;
  for (Index i = matrices; i-- > 0;) {
    const Layer layer{backend, matrices_[to_size(i)], draws_};
    const Units& in = before(i);
    const Units& out = after(i);
    backend.run_neural({kernels::SampleUnitsBackward{{draws_, layer.shape.columns},
                                                     out.slopes,
                                                     out.variances,
                                                     i + 1 < layers ? out.values : kernels::Batch{},
                                                     out.square_slopes}});
    layer.differentiate(in.values, out.slopes, scratch_, gradient[i]);
    layer.differentiate(in.squares, out.variances, scratch_, gradient[matrices + i]);
    backend.run_neural({kernels::AddPrior{{layer.shape.columns, layer.shape.rows},
                                          multiplier,
                                          precisions -= layer.shape.rows,
                                          i >= layers,
                                          network_.extra_priors[std::max<Index>(i - layers, 0)],
                                          weights[i],
                                          variances_[i],
                                          gradient[i],
                                          gradient[matrices + i]}});
    if (i == 0 || i >= layers) continue;
    layer.backward(weights[i], out.slopes, in.slopes);
    layer.backward(variances_[i], out.variances, in.square_slopes);
  }
}

}  // namespace cuelbo::detail
