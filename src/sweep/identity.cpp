#include "sweep/identity.hpp"

#include <fmt/format.h>

#include "estimate/points.hpp"
#include "parallel/checkpoint.hpp"
#include "parallel/collective.hpp"

namespace cuelbo::detail {
namespace {

std::string as_written(std::string call, const TableData& /*table*/) { return call; }

/// A user's code and data cannot be hashed, so its density at a point stands for them.
void add_density(Hash& hash, Session& session, const Model& model) {
  std::vector<double> point(model.dim());
  for (std::size_t i = 0; i < point.size(); ++i) point[i] = 0.1 + 0.01 * static_cast<double>(i % 7);
  const std::optional<std::string> failure = failure_of([&] {
    hash.add_all(evaluate_points(session, model, point, std::vector<double>(point.size()), false)
                     .log_densities);
  });
  if (failure) hash.add_text(*failure);
}

std::uint64_t identity_without_priors(Session& session, const Space& space,
                                      const SweepOptions& options, const Respell& respell) {
  Hash hash = space.hash_inputs(respell);
  for (const Model& model : space.given_models()) {
    if (!options.checkpoint.empty() && regression_of(model) == nullptr)
      add_density(hash, *session.sibling(), model);
  }
  return hash.add(options.seed)
      .add_number(options.target_error)
      .add(options.model.drop_missing ? 1 : 0)
      .value();
}

/// Of every model, as a change to any would spoil a checkpoint. The processes share the building.
std::uint64_t hash_series(Session& session, const Space& space, const Cluster& cluster) {
  const std::vector<std::string> shares = collective(cluster, [&] {
    Session host(make_host_backend());
    std::uint64_t sum = 0;
    for (Index base = cluster.rank; base < static_cast<Index>(space.possible);
         base += cluster.size) {
      Hash hash = Hash().add(to_size(base));
      failure_of([&] {
        const Model model = space.model({.base = to_size(base)});
        add_description(hash, model);
        const bool on_device = model.target()->abilities().calls_back == Memory::device;
        if (regression_of(model) == nullptr)
          add_density(hash, on_device ? *session.sibling() : host, model);
      });
      sum += hash.value();
    }
    return std::string(bytes_of_one(sum));
  });
  std::uint64_t sum = 0;
  for (std::string_view share : shares) sum += take<std::uint64_t>(share);
  return sum;
}

/// Its inputs are set only if release 1.0.0 wrote it for this sweep. That release left the priors
/// out, and took dates, units and booleans as levels without factor().
CheckpointOrigin find_origin(Session& session, const Space& space, const SweepOptions& options) {
  if (std::error_code ignored; !std::filesystem::exists(options.checkpoint, ignored)) return {};
  const std::array earlier{identity_without_priors(session, space, options, as_written),
                           identity_without_priors(session, space, options, with_bare_levels)};
  return Checkpoint::origin(options.checkpoint, earlier);
}

}  // namespace

std::uint64_t identify(Session& session, const Space& space, const SweepOptions& options) {
  const Cluster& cluster = options.sharing.cluster;
  if (options.checkpoint.empty() && cluster.size == 1) return 0;
  const std::vector<std::string> earlier = collective(cluster, [&]() -> std::string {
    const CheckpointOrigin origin =
        cluster.rank == 0 ? find_origin(session, space, options) : CheckpointOrigin{};
    if (!origin.inputs) return "";
    const std::string advice = space.compare_priors().advice();
    if (advice.empty()) return std::string(bytes_of_one(*origin.inputs));
    throw InputError(fmt::format(
        "cannot resume from {}: it was made under the priors of cuelbo 1.0.0. It is left as it is. "
        "To resume it, {}; or name another file to start again",
        options.checkpoint.string(), advice));
  });
  // Each process computes its own, so that one with other inputs is still found out.
  const std::uint64_t own = identity_without_priors(session, space, options, as_written);
  if (space.is_on_demand && !options.checkpoint.empty())
    return Hash().add(own).add(hash_series(session, space, cluster)).value();
  if (earlier[0].empty()) return Hash().add(own).add(space.hash_priors().value()).value();
  return earlier[0] == bytes_of_one(own)
             ? own
             : identity_without_priors(session, space, options, with_bare_levels);
}

std::optional<Device> checkpoint_device(Precision precision, const Space& space,
                                        const SweepOptions& options) {
  if (options.checkpoint.empty()) return {};
  Session host(make_cpu_backend({.precision = precision, .threads = 1}));
  return find_origin(host, space, options).device;
}

}  // namespace cuelbo::detail
