#include "parallel/worker_pool.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <map>
#include <numeric>
#include <set>

namespace cuelbo::detail {

WorkerPool::WorkerPool(Context& context, const Sharing& sharing, std::uint64_t identity)
    : reporter_(context.session()),
      peers_(sharing.cluster),
      job_{identity, context.device(), context.precision()} {
  const std::vector<std::string> all = collective(sharing.cluster, [&] {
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
  for (std::size_t rank = 0; rank < all.size(); ++rank) {
    const std::vector<std::uint64_t> theirs = take_all<std::uint64_t>(all[rank]);
    if (theirs.at(0) != job_.hash()) {
      throw InputError(
          fmt::format("rank {} has other data, options, device or precision than rank {}", rank,
                      peers_.rank()));
    }
    first_workers_.push_back(all_workers() + static_cast<Index>(theirs.at(1)));
  }
}

void WorkerPool::open_checkpoint(const std::filesystem::path& path, double seconds) {
  if (peers_.leads() && !path.empty())
    checkpoint_ = Checkpoint(Checkpoint::read(path, job_), path, job_, seconds);
  saves_ = peers_.any(checkpoint_.saves());
  resumes_ = peers_.any(checkpoint_.has_records());
}

std::vector<Index> WorkerPool::deal(Index count) const {
  const Index all = all_workers();
  std::vector<Index> own;
  own.reserve(to_size(count / all + 1) * workers());
  const auto add = [&](Index from, Index to) {
    for (Index item = from; item < std::min(to, count); ++item) own.push_back(item);
  };
  // Neighbours cost about the same, so each round gives every worker one. Rounds start at scattered
  // workers, or one could get all the items that recur with some period.
  for (Index round = 0; round < count; round += all) {
    const auto turn = static_cast<Index>(Hash().add(to_size(round)).value() % to_size(all));
    const Index start = (first_workers_[peers_.rank()] + turn) % all;
    const Index end = start + size_of(sessions_);
    add(round, round + end - all);
    add(round + start, round + std::min(end, all));
  }
  return own;
}

Loan WorkerPool::even_out(Index count) {
  const std::vector<Index> counts = peers_.join(std::vector{count});
  const Index total = std::reduce(counts.begin(), counts.end());
  const auto due_before = [&](std::size_t rank) {
    return kernels::ceil_div(total * first_workers_[rank], all_workers());
  };
  Loan loan;
  for (std::size_t rank = 0; rank <= peers_.rank(); ++rank) {
    const Index excess = counts[rank] - (due_before(rank + 1) - due_before(rank));
    loan = {.lent = std::max<Index>(excess, 0),
            .first_borrowed = loan.first_borrowed + loan.borrowed,
            .borrowed = std::max<Index>(-excess, 0)};
  }
  return loan;
}

/// A record for each tag, which is empty if the checkpoint has none.
std::string WorkerPool::look_up(const std::vector<std::uint64_t>& tags) {
  const std::vector<std::string> asked = peers_.gather(std::string(bytes_of<std::uint64_t>(tags)));
  std::string answers;
  for (std::size_t rank = 0; peers_.leads() && rank < asked.size(); ++rank) {
    std::string found;
    for (const std::uint64_t tag : take_all<std::uint64_t>(asked[rank]))
      add_record(found, tag, checkpoint_.find(tag).value_or(""));
    add_record(answers, rank, found);
  }
  std::string own;
  for_each_record(peers_.gather(std::move(answers))[0],
                  [&](std::uint64_t rank, std::string_view found) {
                    if (rank == peers_.rank()) own = found;
                  });
  return own;
}

Index WorkerPool::recall(const Work& work, std::vector<Index>& items) {
  if (!resumes_) return 0;
  // Every process sees every answer, so few are asked for at once.
  const auto page = to_size(kernels::ceil_div(Index{1} << 14, all_workers())) * workers();
  std::vector<Index> missing;
  for (std::size_t next = 0; peers_.any(next < items.size());) {
    std::vector<std::uint64_t> tags;
    for (std::size_t i = next; i < std::min(next + page, items.size()); ++i)
      tags.push_back(work.tag(items[i]));
    for_each_record(look_up(tags), [&](std::uint64_t /*tag*/, std::string_view result) {
      const Index item = items[next++];
      work.is_sound(result) ? work.use(item, result) : missing.push_back(item);
    });
  }
  const Index found = size_of(items) - size_of(missing);
  items = std::move(missing);
  return peers_.sum(found);
}

std::string WorkerPool::run_share(const Work& work, std::span<const Index> items) const {
  const auto run_worker = [&](std::size_t worker) {
    std::vector<Index> own;
    for (std::size_t i = worker; i < items.size(); i += workers()) own.push_back(items[i]);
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

/// Gives a wave's records to whoever needs them.
void WorkerPool::pass_on(const Work& work, std::string_view records) {
  if (work.merge) {
    const std::vector<std::string> shares = peers_.gather(std::string(records));
    std::map<std::uint64_t, std::string_view> results;
    for (const std::string& share : shares)
      for_each_record(share, [&](auto item, std::string_view result) { results[item] = result; });
    for (const auto& [item, result] : results) work.merge(result);
    return;
  }
  std::string to_save;
  for_each_record(records, [&](std::uint64_t item, std::string_view result) {
    work.use(static_cast<Index>(item), result);
    if (saves_) add_record(to_save, work.tag(static_cast<Index>(item)), result);
  });
  if (!saves_) return;
  for (const std::string& share : peers_.gather(std::move(to_save))) {
    if (checkpoint_.saves()) checkpoint_.add(share);
  }
  checkpoint_.save_if_due();
}

void WorkerPool::map(const Work& work, std::span<const Index> items, Index recalled) {
  using Clock = std::chrono::steady_clock;
  constexpr double kWaveSeconds = 0.25;
  // A wave's records should fit a CPU's cache, unless its device needs more at once.
  const Index roomy = std::max(Index{1} << 14, 64 * work.least_share);
  const Index most = std::max(std::min(roomy, (Index{1} << 20) / all_workers()), work.least_share);
  Index left = peers_.sum(size_of(items));
  reporter_.begin(work.task, recalled + left);
  if (recalled > 0) reporter_.advance(recalled);
  for (Index each = work.least_share; left > 0;) {
    const std::span wave = items.first(std::min(to_size(each) * workers(), items.size()));
    items = items.subspan(wave.size());
    const Clock::time_point start = Clock::now();
    const std::string records = run_share(work, wave);
    const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    pass_on(work, records);

    const Index done = peers_.sum(size_of(wave));
    left -= done;
    reporter_.advance(done);
    // After the listener, so that no process starts a wave that another has cancelled.
    const double slowest = std::ranges::max(peers_.join(std::vector{std::max(seconds, 1e-6)}));
    const double growth = std::min(kWaveSeconds / slowest, 8.0);
    each =
        std::clamp(static_cast<Index>(growth * static_cast<double>(each)), work.least_share, most);
  }
}

}  // namespace cuelbo::detail
