#include "models/vae/autoencoder_pass.hpp"

namespace cuelbo::detail {

AutoencoderPass::AutoencoderPass(Backend& backend, const Autoencoder& network, Index rows,
                                 Index draws, bool differentiates)
    : backend_(backend),
      network_(network),
      memory_(backend),
      room_(rows + kernels::kDrawPadding),
      encoder_(memory_, network.encoder_widths(), 0, room_, differentiates),
      decoder_(memory_, network.decoder_widths(), network.layers(), draws, differentiates),
      outcomes_(memory_.batch(network.columns(), room_)),
      anchors_(memory_.batch(network.columns(), room_)),
      scales_(memory_.batch(3, network.columns())),
      noise_(memory_.batch(network.latent, draws)),
      divergences_(memory_.per_draw(draws)),
      log_weights_(memory_.per_draw(draws)),
      values_(memory_.per_draw(rows)),
      coefficients_{memory_.per_draw(draws), memory_.per_draw(draws), memory_.per_draw(draws)} {
  std::vector<kernels::OutputColumn> columns(network.features.size());
  std::ranges::transform(network.features, columns.begin(), [](const Feature& f) {
    return kernels::OutputColumn{
        .kernel = decoder_kernel(f.output).value(), .level = f.level, .least_noise = f.least_noise};
  });
  columns_ = memory_.copy_of<kernels::OutputColumn>(columns);
  if (!differentiates) return;
  noise_slopes_ = memory_.batch(network.noises(), draws);
  draw_gradient_ = memory_.batch(2 * network.latent, draws);
  row_gradient_ = memory_.batch(2 * network.latent, rows);
}

void AutoencoderPass::encode(const Weights& weights, const kernels::Batch& table, Index first,
                             Index count, const Index* picks) {
  encoded_ = count;
  const kernels::CellStage cells{count, network_.columns()};
  backend_.run_neural({kernels::Transpose{cells, table, outcomes_, first, picks}});
  backend_.run_neural(
      {kernels::EncodeInputs{cells, columns_, outcomes_, encoder_.inputs(), anchors_}});
  encoder_.forward(weights, count);
  backend_.run_neural({kernels::NoiseScales{{network_.columns(), 1},
                                            columns_,
                                            weights[2 * network_.layers()],
                                            network_.shared_noise,
                                            scales_}});
}

void AutoencoderPass::draw(const Weights& weights, kernels::Share rows, Index k,
                           const RowNoise& noise, double beta, kernels::Keep keep,
                           double log_widening) {
  drawn_ = rows;
  k_ = k;
  const kernels::DrawStage each{draws(), network_.latent};
  backend_.run(kernels::DrawNoise{each,
                                  {.seed = noise.seed, .stream = noise.stream},
                                  (noise.first_row + rows.first) * k,
                                  noise_});
  backend_.run_neural(
      {kernels::DrawLatents{each, k, from_column(backend_, q(), rows.first), log_widening, noise_,
                            decoder_.inputs(), divergences_}});
  decode(weights, beta, keep);
}

void AutoencoderPass::decode(const Weights& weights, double beta, kernels::Keep keep) {
  decoder_.forward(weights, draws());
  backend_.run_neural({kernels::WeighOutputs{{draws(), network_.columns()},
                                             k_,
                                             columns_,
                                             scales_,
                                             from_column(backend_, anchors_, drawn_.first),
                                             from_column(backend_, outcomes_, drawn_.first),
                                             decoder_.outputs(),
                                             divergences_,
                                             beta,
                                             log_weights_,
                                             keep,
                                             noise_slopes_,
                                             network_.shared_noise}});
}

const double* AutoencoderPass::weigh(const RowObjective& objective) {
  kernels::WeighGroups stage = objective.weigh;
  stage.items = stage.per_run = drawn_.count;
  stage.width = k_;
  stage.log_weights = log_weights_;
  stage.values = values_;
  stage.out = coefficients_;
  if (objective.rule == kernels::Rule::total || objective.rule == kernels::Rule::path_only)
    stage.out.score = nullptr;
  backend_.run(stage);
  return values_;
}

kernels::Batch AutoencoderPass::differentiate(const Weights& weights, const RowObjective& objective,
                                              const Weights* gradient) {
  const Index latent = network_.latent;
  kernels::Coefficients from;  // a lone draw's are all 1
  if (k_ > 1 || objective.rule == kernels::Rule::score) {
    weigh(objective);
    from = coefficients_;
    backend_.run_neural(
        {kernels::ScaleDraws{{draws(), network_.columns()}, from.weight, decoder_.outputs()}});
  }
  decoder_.backward(weights, decoder_.outputs(), draws(), gradient, /*to_inputs=*/true);
  backend_.run_neural({kernels::LatentGradient{{draws(), latent},
                                               k_,
                                               from_column(backend_, q(), drawn_.first),
                                               noise_,
                                               decoder_.inputs(),
                                               decoder_.pull(),
                                               objective.beta,
                                               objective.rule,
                                               from,
                                               k_ > 1 ? draw_gradient_ : row_gradient_}});
  if (k_ > 1) {
    backend_.run_neural({kernels::SumRuns{
        {2 * latent * drawn_.count, k_}, drawn_.count, draw_gradient_, row_gradient_}});
  }
  if (gradient == nullptr) return row_gradient_;
  encoder_.backward(weights, row_gradient_, encoded_, gradient, /*to_inputs=*/false);
  backend_.run_neural({kernels::SumRuns{{network_.noises(), draws()},
                                        1,
                                        noise_slopes_,
                                        {(*gradient)[2 * network_.layers()].values, 1},
                                        from.weight}});
  return row_gradient_;
}

void AutoencoderPass::summarise(kernels::RowSummary* summaries, const kernels::Batch& codes) {
  double* shares = coefficients_.weight;
  backend_.run_neural(
      {kernels::SummariseRows{{drawn_.count, k_}, log_weights_, shares, summaries + drawn_.first}});
  if (!codes) return;
  backend_.run_neural({kernels::SumRuns{{network_.latent * drawn_.count, k_},
                                        drawn_.count,
                                        decoder_.inputs(),
                                        from_column(backend_, codes, drawn_.first),
                                        shares}});
}

kernels::Batch AutoencoderPass::explain(const Weights& weights, const kernels::Batch& codes) {
  drawn_ = {0, encoded_};
  k_ = 1;
  backend_.run(kernels::ScaleRows{{encoded_, network_.latent}, {}, codes, decoder_.inputs()});
  decode(weights, 0, kernels::Keep::terms);
  return decoder_.outputs();
}

}  // namespace cuelbo::detail
