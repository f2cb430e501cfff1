// Any change to these keys must keep old files loading.
#include "models/vae/autoencoder_file.hpp"

#include "base/require.hpp"
#include "base/stored_json.hpp"
#include "formula/expression_parser.hpp"
#include "models/vae/network.hpp"

namespace cuelbo::detail {
namespace {

Feature read_feature(const nlohmann::ordered_json& json, const DesignColumn& column) {
  const std::vector<Output> outputs = decoder_outputs();
  const auto output = std::ranges::find(outputs, json.at("output").get<std::string>(), output_name);
  const Feature f{.output = output == outputs.end() ? Likelihood{} : output->value(),
                  .level = json.at("level"),
                  .least_noise = json.at("least_noise"),
                  .log_scale = std::log(column.scale),
                  .typical = json.at("typical")};
  if (output == outputs.end() || !std::isfinite(f.log_scale) || f.least_noise < 0)
    throw InputError("a column of its network is damaged");
  return f;
}

}  // namespace

nlohmann::ordered_json describe_network(const Autoencoder& network, const Design& design) {
  nlohmann::ordered_json columns = nlohmann::ordered_json::array();
  for (const Feature& f : network.features) {
    const DesignColumn& column = design.columns[columns.size()];
    columns.push_back({{"name", column.name},
                       {"output", output_name(f.output)},
                       {"centre", column.centre},
                       {"scale", column.scale},
                       {"level", f.level},
                       {"least_noise", f.least_noise},
                       {"typical", f.typical}});
  }
  return {{"columns", columns},
          {"hidden", network.hidden},
          {"latent", network.latent},
          {"shared_noise", network.shared_noise},
          {"weights", network.weights},
          {"ordinary_scores", network.ordinary[0]},
          {"ordinary_refined_scores", network.ordinary[1]}};
}

std::shared_ptr<const Autoencoder> read_network(const nlohmann::ordered_json& json,
                                                const Design& design) {
  auto network = std::make_shared<Autoencoder>();
  const std::size_t columns = json.at("columns").size();
  if (design.columns.size() != columns || design.predictors.size() != columns)
    throw InputError("its network and its design differ in their columns");
  for (std::size_t j = 0; j < columns; ++j)
    network->features.push_back(read_feature(json.at("columns").at(j), design.columns[j]));
  for (const auto& width : json.at("hidden")) {
    network->hidden.push_back(as_count(width, "hidden width"));
    require_between<Index>("a hidden width", network->hidden.back(), 1, kMostUnits);
  }
  network->latent = read_count(json, "latent");
  require_between<Index>("latent", network->latent, 1, kMostLatents);
  network->shared_noise = json.at("shared_noise");
  json.at("weights").get_to(network->weights);
  json.at("ordinary_scores").get_to(network->ordinary[0]);
  json.at("ordinary_refined_scores").get_to(network->ordinary[1]);
  const auto is_sample = [](const std::vector<double>& scores) {
    return !scores.empty() && std::ranges::is_sorted(scores);
  };
  if (network->features.empty() || size_of(network->hidden) > kMostHiddenLayers ||
      size_of(network->weights) != count_weights(network->shapes()) ||
      !std::ranges::all_of(network->ordinary, is_sample)) {
    throw InputError("its network is damaged");
  }
  return network;
}

Design design_of_network(const nlohmann::ordered_json& json) {
  Design design;
  for (const auto& column : json.at("columns")) {
    const std::string name = column.at("name");
    const auto j = static_cast<std::uint32_t>(design.columns.size());
    design.predictors.push_back({.expression = parse_expression(name)});
    design.predictors.back().yes_no = column.at("output") == output_name(Likelihood::logistic);
    design.terms.push_back({Contrast{.predictor = j}});
    design.columns.push_back({.name = name,
                              .term = static_cast<int>(j),
                              .centre = column.at("centre"),
                              .scale = column.at("scale")});
  }
  return design;
}

}  // namespace cuelbo::detail
