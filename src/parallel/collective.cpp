#include "parallel/collective.hpp"

#include <fmt/format.h>

namespace cuelbo::detail {
namespace {

/// The last byte of what a process sends.
enum Outcome : char { kDone, kCancelled, kBadInput, kFailed };

std::string pack(const Need& need) { return static_cast<char>(need.device) + need.reason; }
Need unpack(const std::string& bytes) {
  return {static_cast<Device>(bytes.at(0)), bytes.substr(1)};
}

}  // namespace

std::vector<std::string> collective(const Cluster& cluster,
                                    const std::function<std::string()>& step) {
  if (cluster.rank < 0 || cluster.rank >= cluster.size || (cluster.size > 1 && !cluster.all_gather))
    throw InputError("a cluster needs a rank below its size, and its all_gather function");
  std::vector<std::string> all(1);
  if (cluster.size == 1) {
    all[0] = step();
    return all;
  }
  std::exception_ptr failure;
  const auto fail = [&](const char* message, Outcome outcome) {
    failure = std::current_exception();
    all[0] = std::string(message) + static_cast<char>(outcome);
  };
  try {
    all[0] = step() + static_cast<char>(kDone);
  } catch (const Cancelled& error) {
    fail(error.what(), kCancelled);
  } catch (const InputError& error) {
    fail(error.what(), kBadInput);
  } catch (const std::exception& error) {
    fail(error.what(), kFailed);
  } catch (...) {
    fail("an exception was thrown", kFailed);
  }
  all = cluster.all_gather(all[0]);
  if (failure) std::rethrow_exception(failure);
  for (std::size_t rank = 0; rank < to_size(cluster.size); ++rank) {
    const char outcome = all.at(rank).at(all[rank].size() - 1);
    all[rank].pop_back();
    if (outcome == kDone) continue;
    const std::string message = fmt::format("rank {}: {}", rank, all[rank]);
    if (outcome == kCancelled) throw Cancelled(message);
    if (outcome == kBadInput) throw InputError(message);
    throw Error(message);
  }
  return all;
}

Need agree_on_device(Context& context, const Sharing& sharing,
                     const std::function<Workload()>& describe) {
  const Cluster& cluster = sharing.cluster;
  Workload work;
  const std::string first = collective(cluster, [&] {
    work = describe();
    if (!sharing.contexts.empty()) work.need = {context.device(), "other contexts share the job"};
    return work.need ? pack(*work.need) : "";
  })[0];
  if (!first.empty()) work.need = unpack(first);
  work.operations /= cluster.size;
  const std::vector<std::string> chosen = collective(cluster, [&] {
    const Placement own = context.dispatcher().choose(work);
    return pack({own.device, own.reason});
  });
  for (std::size_t rank = 0; rank < chosen.size(); ++rank) {
    Need theirs = unpack(chosen[rank]);
    if (theirs.device != Device::cpu) continue;
    if (rank > 0) theirs.reason = fmt::format("on rank {}, {}", rank, theirs.reason);
    return theirs;
  }
  return unpack(chosen[0]);
}

}  // namespace cuelbo::detail
