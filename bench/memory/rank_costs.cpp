// What each rank spends on a sweep of 2^20 linear models. The ranks are threads, so it needs no
// cluster, and it measures no network.
//
// Usage: cuelbo_rank_costs RANKS [--checkpoint FILE | --csv FILE]

#include <ctime>
#include <iostream>

#include "memory/peak.hpp"
#include "memory/sweep_table.hpp"
#include "support/thread_cluster.hpp"

namespace {

using namespace cuelbo;

struct RankCosts {
  double seconds = 0;  ///< Of its thread's CPU time, outside the exchanges.
  std::size_t exchanges = 0;
  std::size_t bytes = 0;  ///< That the exchanges returned.
};

double thread_seconds() {
  timespec now{};
  if (clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now) != 0) throw Error("cannot read the CPU time");
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

RankCosts sweep_as(const Cluster& cluster, const Table& table, SweepOptions options) {
  RankCosts costs;
  options.sharing.cluster = {cluster.rank, cluster.size, [&](const std::string& own) {
                               costs.seconds += thread_seconds();
                               std::vector<std::string> all = cluster.all_gather(own);
                               ++costs.exchanges;
                               for (const std::string& each : all) costs.bytes += each.size();
                               costs.seconds -= thread_seconds();
                               return all;
                             }};
  Context context({.device = Device::cpu, .threads = 1});
  costs.seconds -= thread_seconds();
  sweep_subsets(context, table, {.call = "gaussian(y ~ .)"}, options);
  costs.seconds += thread_seconds();
  return costs;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const int ranks = words.empty() ? 0 : std::stoi(words[0]);
  const std::string flag = words.size() == 3 ? words[1] : "";
  SweepOptions options;
  if (flag == "--checkpoint") {
    options.checkpoint = words[2];
  } else if (flag == "--csv") {
    options.csv = words[2];
  } else if (words.size() != 1) {
    throw InputError("give the number of ranks, and perhaps --checkpoint FILE or --csv FILE");
  }
  if (ranks < 1) throw InputError("there must be at least one rank");
  const Table table = bench::sweep_table(20);
  std::vector<RankCosts> costs(static_cast<std::size_t>(ranks));
  for (const std::string& failure : test::on_ranks(ranks, [&](const Cluster& cluster) {
         costs[static_cast<std::size_t>(cluster.rank)] = sweep_as(cluster, table, options);
         return "";
       })) {
    if (!failure.empty()) throw Error(failure);
  }
  double total = 0;
  for (const RankCosts& own : costs) total += own.seconds;
  std::cout << "A rank's CPU time: " << total / ranks << " s on average, and at most "
            << std::ranges::max(costs, {}, &RankCosts::seconds).seconds << " s\n"
            << "It received " << static_cast<double>(costs[0].bytes) / 1e6 << " MB in "
            << costs[0].exchanges << " exchanges\n"
            << "Peak resident memory, over the number of ranks: " << bench::peak_megabytes() / ranks
            << " MB\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
