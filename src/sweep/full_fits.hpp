// The models of a sweep that its kernels cannot fit, or leave in doubt.
#pragma once

#include "core/session.hpp"
#include "sweep/score.hpp"
#include "sweep/space.hpp"

namespace cuelbo::detail {

struct TaggedKey {
  std::uint64_t tag;
  Key key;
};

/// Returns their records, in any order. A small fit cannot keep many cores busy, so on the CPU each
/// takes one. That changes no bit of its result.
std::string fit_in_full(Session& session, const Space& space, const std::vector<TaggedKey>& models,
                        Effort effort, const SweepOptions& options);

}  // namespace cuelbo::detail
