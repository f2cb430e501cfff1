// Steps that all the processes of a cluster take at once.
#pragma once

#include "core/dispatcher.hpp"
#include "cuelbo/sharing.hpp"

namespace cuelbo::detail {

/// Runs `step` here, and returns what it gave in each process. If it throws in one, this throws in
/// all, so that none is left waiting.
std::vector<std::string> collective(const Cluster& cluster,
                                    const std::function<std::string()>& step);

/// The one kind of device for everyone who shares a job, whose whole workload is `describe()`.
/// Rank 0's need, such as a checkpoint's, holds for all.
Need agree_on_device(Context& context, const Sharing& sharing,
                     const std::function<Workload()>& describe);

/// Dispatcher::run, for a job that may be shared.
template <class Job>
auto run_shared(Context& context, const Sharing& sharing, const std::function<Workload()>& describe,
                const Job& job) {
  if (sharing.cluster.size == 1 && sharing.contexts.empty())
    return context.dispatcher().run(describe, job);
  const Need agreed = agree_on_device(context, sharing, describe);
  return context.dispatcher().run([&] { return Workload{.need = agreed}; }, job);
}

}  // namespace cuelbo::detail
