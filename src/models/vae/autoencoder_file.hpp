#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>

namespace cuelbo::detail {

struct Autoencoder;

/// The "network" of a saved fit.
nlohmann::ordered_json describe_network(const Autoencoder& network);
std::shared_ptr<const Autoencoder> read_network(const nlohmann::ordered_json& json);

}  // namespace cuelbo::detail
