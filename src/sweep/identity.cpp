#include "sweep/identity.hpp"

#include <fmt/format.h>

#include "core/known_data.hpp"
#include "estimate/points.hpp"
#include "parallel/checkpoint.hpp"
#include "parallel/collective.hpp"

namespace cuelbo::detail {
namespace {

std::string as_written(std::string call, const TableData& /*table*/) { return call; }

/// A user's code cannot be hashed, so its density near a point stands for it. That is 0 if empty.
void add_density(Hash& hash, Session& session, const Model& model, std::vector<double> point = {}) {
  point.resize(model.dim());
  for (std::size_t i = 0; i < point.size(); ++i)
    point[i] += 0.1 + 0.01 * static_cast<double>(i % 7);
  const std::optional<std::string> failure = failure_of([&] {
    hash.add_all(evaluate_points(session, model, point, std::vector<double>(point.size()), false)
                     .log_densities);
  });
  if (failure) hash.add_text(*failure);
}

std::uint64_t with_options(Hash hash, const SweepOptions& options) {
  return hash.add(options.seed)
      .add_number(options.target_error)
      .add(options.model.drop_missing ? 1 : 0)
      .value();
}

std::uint64_t first_release_identity(Session& session, const Space& space,
                                     const SweepOptions& options, const Respell& respell) {
  Hash hash = space.hash_inputs(respell);
  for (const Model& model : space.given_models()) {
    if (regression_of(model) == nullptr) add_density(hash, *session.sibling(), model);
  }
  return with_options(hash, options);
}

/// Of every model that the user gives, with the work shared among the processes.
std::uint64_t hash_given_models(Session& session, const Space& space, const Cluster& cluster) {
  std::uint64_t sum = 0;
  const std::vector<std::string> shares = collective(cluster, [&] {
    // A GPU would compile a kernel for each length of data.
    Session host(make_host_backend());
    for (Index base = cluster.rank; base < space.first_key_count(); base += cluster.size) {
      Hash hash = Hash().add(to_size(base));
      failure_of([&] {
        const Model model = space.model({.base = to_size(base)});
        add_description(hash, model);
        if (const auto* known = model.target()->offers<KnownData>()) known->add_data(hash);
        if (regression_of(model) != nullptr) return;
        const std::optional<Memory> memory = model.target()->abilities().calls_back;
        add_density(hash, memory == Memory::device ? *session.sibling() : host, model,
                    memory ? density_of(model).guess(host.backend()).mean : std::vector<double>());
      });
      sum += hash.value();
    }
    return std::string(bytes_of_one(std::exchange(sum, 0)));
  });
  for (std::string_view share : shares) sum += take<std::uint64_t>(share);
  return sum;
}

/// Its inputs are set only if release 1.0.0 wrote it for this sweep. That release left the priors
/// out, and took dates, units and booleans as levels without factor().
CheckpointOrigin find_origin(Session& session, const Space& space, const SweepOptions& options) {
  const CheckpointOrigin origin = Checkpoint::origin(options.checkpoint, {});
  if (!origin.is_first_release) return origin;
  const std::array earlier{first_release_identity(session, space, options, as_written),
                           first_release_identity(session, space, options, with_bare_levels)};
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
  if (!earlier[0].empty()) {
    const std::uint64_t own = first_release_identity(session, space, options, as_written);
    return earlier[0] == bytes_of_one(own)
               ? own
               : first_release_identity(session, space, options, with_bare_levels);
  }
  Hash hash = Hash()
                  .add(with_options(space.hash_inputs(as_written), options))
                  .add(space.hash_priors().value());
  if (space.is_given && !options.checkpoint.empty())
    hash.add(hash_given_models(session, space, cluster));
  return hash.value();
}

std::optional<Device> checkpoint_device(Precision precision, const Space& space,
                                        const SweepOptions& options) {
  if (options.checkpoint.empty()) return {};
  Session host(make_cpu_backend({.precision = precision, .threads = 1}));
  return find_origin(host, space, options).device;
}

}  // namespace cuelbo::detail
