// Many fits at once, whose evaluations go to a device, or to a user's callback, in shared batches.
#pragma once

#include "core/session.hpp"

namespace cuelbo::detail {

/// How many jobs are under way at once.
inline constexpr Index kLockstepJobs = 256;

/// Does each of `count` jobs on a thread of its own, in a session on the host whose back end has a
/// Relay. Once all of them are waiting for evaluations, the caller's thread makes those together,
/// with `session`. A job's results do not depend on its company.
void in_lockstep(Session& session, Index count, const std::function<void(Index, Session&)>& job);

}  // namespace cuelbo::detail
