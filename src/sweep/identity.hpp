// How processes and checkpoints know that they are of the same sweep.
#pragma once

#include "core/session.hpp"
#include "sweep/space.hpp"

namespace cuelbo::detail {

/// The sweep's JobIdentity::inputs. A checkpoint of release 1.0.0 keeps the one that it has, and is
/// refused unless the models have that release's priors. Every process must call it.
std::uint64_t identify(Session& session, const Space& space, const SweepOptions& options);

/// The kind of device that began the sweep's checkpoint, if there is one with records.
std::optional<Device> checkpoint_device(Precision precision, const Space& space,
                                        const SweepOptions& options);

}  // namespace cuelbo::detail
