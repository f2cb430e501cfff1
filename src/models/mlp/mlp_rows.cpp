#include "models/mlp/mlp_rows.hpp"

#include "models/mlp/mlp_predictions.hpp"

namespace cuelbo::detail {
namespace {

BayesianNetwork restore_network(const Fit& fit) {
  const Predictive& kept = *fit.predictive;
  BayesianNetwork network{{size_of(fit.model.design->columns) - 1}, kept.likelihood, {}};
  const std::vector<double>& hidden = kept.array("hidden");
  Predictive::require_sound(size_of(hidden) <= kMostHiddenLayers && network.widths[0] >= 0 &&
                            kept.likelihood.has_value() == kept.classes.empty());
  for (const double width : hidden) {
    Predictive::require_sound(width >= 1 && width <= kMostUnits);
    network.widths.push_back(static_cast<Index>(width));
  }
  network.widths.push_back(std::max<Index>(size_of(kept.classes), 1));
  return network;
}

/// A saved network on a back end.
struct RestoredPerceptron {
  RestoredPerceptron(Session& session, const Fit& fit)
      : network(restore_network(fit)),
        values(fit.predictive->array("weights", to_size(2 * count_weights(network.matrices())))),
        memory(session.backend()),
        weights(memory, network.shapes()) {
    const Predictive& kept = *fit.predictive;
    const std::vector<double>& units = kept.array("units", 2);
    response = {
        .output = kept.likelihood, .centre = units[0], .scale = units[1], .classes = kept.classes};
    weights.put(values);
  }

  BayesianNetwork network;
  const std::vector<double>& values;
  Workspace memory;
  Weights weights;
  ResponseCoding response;
};

}  // namespace

Predictive keep_perceptron(const BayesianNetwork& network, const ResponseCoding& response,
                           std::vector<double> weights) {
  Predictive kept{.kind = "mlp", .likelihood = response.output, .classes = response.classes};
  kept.arrays["hidden"].assign(network.widths.begin() + 1, network.widths.end() - 1);
  kept.arrays["units"] = {response.centre, response.scale};
  kept.arrays["weights"] = std::move(weights);
  return kept;
}

RowDraws draw_perceptron_rows(Session& session, const Fit& fit, const TableData& table,
                              const Rows& rows, std::uint64_t seed) {
  const RestoredPerceptron own(session, fit);
  const Index count = size_of(rows.kept());
  const Index draws = count > 1024 ? 512 : 2048;
  Matrix outputs(draws, count);
  RowDraws all{.weights = Vector::Constant(draws, 1 / static_cast<double>(draws)),
               .ess = static_cast<double>(draws),
               .extras = {}};
  visit_outputs(
      session, own.network, own.weights, encode_inputs(*fit.model.design, table, rows), draws, seed,
      [&](Index row, const Outputs& values, const Outputs& log_extras) {
        outputs.col(row) =
            (own.response.centre + own.response.scale * values.row(0).array()).transpose();
        if (row == 0) all.extras = log_extras.array().exp();
      });
  if (has_noise(own.response.output)) all.extras.row(0) *= own.response.scale;
  all.predictors = [outputs = std::move(outputs)](Index row) -> Vector { return outputs.col(row); };
  return all;
}

Table classify_rows(Session& session, const Fit& fit, const TableData& table, const Rows& rows,
                    std::uint64_t seed) {
  const RestoredPerceptron own(session, fit);
  return predict_rows(session, own.network, own.weights, own.response,
                      encode_inputs(*fit.model.design, table, rows), {.seed = seed});
}

}  // namespace cuelbo::detail
