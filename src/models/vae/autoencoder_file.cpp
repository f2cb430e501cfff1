// Any change to these keys must keep old files loading.
#include "models/vae/autoencoder_file.hpp"

#include "base/require.hpp"
#include "base/stored_json.hpp"
#include "models/vae/network.hpp"

namespace cuelbo::detail {
namespace {

Feature read_feature(const nlohmann::ordered_json& json) {
  Feature f{json.at("name"),   Expression{},     {{}, json.at("level"), json.at("least_noise")},
            json.at("centre"), json.at("scale"), json.at("typical")};
  f.expression = parse_model_call(fmt::format("vae({})", f.label)).predictors;
  const auto* output = std::ranges::find(kOutputNames, json.at("output").get<std::string>());
  f.form.output = static_cast<Output>(output - kOutputNames.begin());
  const bool is_variable = f.expression.kind == Expression::Kind::column ||
                           f.expression.kind == Expression::Kind::function;
  if (!is_variable || f.form.output >= Output::categorical || f.scale <= 0 ||
      f.form.least_noise < 0)
    throw InputError("a column of its network is damaged");
  return f;
}

}  // namespace

nlohmann::ordered_json describe_network(const Autoencoder& network) {
  nlohmann::ordered_json columns = nlohmann::ordered_json::array();
  for (const Feature& f : network.features) {
    columns.push_back({{"name", f.label},
                       {"output", name_of(f.form.output)},
                       {"centre", f.centre},
                       {"scale", f.scale},
                       {"level", f.form.level},
                       {"least_noise", f.form.least_noise},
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

std::shared_ptr<const Autoencoder> read_network(const nlohmann::ordered_json& json) {
  auto network = std::make_shared<Autoencoder>();
  for (const auto& column : json.at("columns")) network->features.push_back(read_feature(column));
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

}  // namespace cuelbo::detail
