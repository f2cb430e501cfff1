#include "parallel/worker_pool.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <set>

namespace cuelbo::detail {

WorkerPool::WorkerPool(Context& context, const Sharing& sharing, std::uint64_t identity)
    : reporter_(context.session()),
      cluster_(sharing.cluster),
      job_{identity, context.device(), context.precision()} {
  const std::vector<std::string> all = collective([&] {
    sessions_.push_back(reporter_.sibling());
    for (const Session* other : context.dispatcher().other_gpus())
      sessions_.push_back(other->sibling());
    std::set<const Context*> seen{&context};
    for (Context* other : sharing.contexts) {
      if (other == nullptr || !seen.insert(other).second || other->device() != context.device() ||
          other->precision() != context.precision()) {
        throw InputError(
            "contexts that share a job must be distinct, with one kind of device and one "
            "precision");
      }
      sessions_.push_back(other->session().sibling());
    }
    const std::uint64_t own[] = {job_.hash(), sessions_.size()};
    return std::string(bytes_of_one(own));
  });
  for (int rank = 0; rank < cluster_.size; ++rank) {
    const std::vector<std::uint64_t> theirs = take_all<std::uint64_t>(all.at(to_size(rank)));
    if (theirs.at(0) != job_.hash()) {
      throw InputError(
          fmt::format("rank {} has other data, options, device or precision than rank {}", rank,
                      cluster_.rank));
    }
    if (rank == cluster_.rank) first_worker_ = all_workers_;
    all_workers_ += static_cast<Index>(theirs.at(1));
  }
}

void WorkerPool::open_checkpoint(const std::filesystem::path& path, double seconds) {
  std::string records = std::move(
      collective([&] { return leads() && !path.empty() ? Checkpoint::read(path, job_) : ""; })[0]);
  collective([&] {
    checkpoint_ = Checkpoint(std::move(records), leads() ? path : "", job_, seconds);
    return "";
  });
}

std::string WorkerPool::run_share(const Work& work, const std::vector<Index>& items) const {
  const auto run_worker = [&](std::size_t worker) {
    // Neighbours cost about the same, so dealing them out in turn keeps the shares even.
    std::vector<Index> own;
    for (std::size_t i = to_size(first_worker_) + worker; i < items.size();
         i += to_size(all_workers_))
      own.push_back(items[i]);
    std::string records;
    if (!own.empty()) work.run(worker, own, records);
    return records;
  };
  const Session::Busy busy(reporter_);
  std::vector<std::future<std::string>> others;
  for (std::size_t worker = 1; worker < workers(); ++worker)
    others.push_back(std::async(std::launch::async, run_worker, worker));
  std::string records = run_worker(0);
  for (std::future<std::string>& other : others) records += other.get();
  return records;
}

Index WorkerPool::map(const Work& work) {
  using Clock = std::chrono::steady_clock;
  constexpr double kWaveSeconds = 0.25;
  const Index least = work.least_share * all_workers_;
  const Index most = std::max<Index>(std::min(all_workers_ << 16, Index{1} << 20), least);
  Index wave = least;
  Index resumed = 0;
  reporter_.begin(work.task, work.count);
  for (Index first = 0; first < work.count;) {
    std::vector<std::string_view> results;
    std::vector<Index> items;
    for (Index item = first; item < work.count && size_of(items) < wave && size_of(results) < most;
         ++item) {
      auto found = checkpoint_.has_records() ? checkpoint_.find(work.tag(item)) : std::nullopt;
      if (found && !work.is_sound(*found)) found.reset();
      results.push_back(found.value_or(""));
      if (!found) items.push_back(item);
    }
    resumed += size_of(results) - size_of(items);

    const std::vector<std::string> shares = collective([&] {
      const Clock::time_point start = Clock::now();
      std::string records = run_share(work, items);
      const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
      records.append(bytes_of_one(seconds));
      return records;
    });
    double slowest = 1e-6;
    for (std::string_view share : shares) {
      for_each_record(take_bytes(share, share.size() - sizeof slowest),
                      [&](std::uint64_t item, std::string_view result) {
                        results.at(item - to_size(first)) = result;
                        if (checkpoint_.saves())
                          checkpoint_.add(work.tag(static_cast<Index>(item)), result);
                      });
      slowest = std::max(slowest, take<double>(share));
    }
    for (const std::string_view result : results) work.use(first++, result);
    collective([&] {
      checkpoint_.save_if_due();
      reporter_.advance(size_of(results));
      return "";
    });
    const double growth = std::min(kWaveSeconds / slowest, 8.0);
    wave = std::clamp(static_cast<Index>(growth * static_cast<double>(items.size())), least, most);
  }
  return resumed;
}

}  // namespace cuelbo::detail
