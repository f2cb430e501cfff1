#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>

namespace cuelbo::detail {

struct Autoencoder;
struct Design;

/// The "network" of a saved fit.
nlohmann::ordered_json describe_network(const Autoencoder& network, const Design& design);
std::shared_ptr<const Autoencoder> read_network(const nlohmann::ordered_json& json,
                                                const Design& design);

/// Format 1 has no design, but a network's columns hold all that a vae's needs.
Design design_of_network(const nlohmann::ordered_json& json);

}  // namespace cuelbo::detail
