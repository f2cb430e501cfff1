// It needs only the public API, so that a benchmark can use it too.
#pragma once

#include <algorithm>
#include <barrier>
#include <future>

#include "cuelbo/error.hpp"
#include "cuelbo/sharing.hpp"

namespace cuelbo::test {

/// Runs `work` as each rank of a cluster of threads, and returns its results or error messages.
inline std::vector<std::string> on_ranks(int size,
                                         const std::function<std::string(const Cluster&)>& work) {
  std::vector<std::string> shared(static_cast<std::size_t>(size));
  std::barrier meeting(size);
  std::vector<std::future<std::string>> ranks;
  ranks.reserve(shared.size());
  for (int rank = 0; rank < size; ++rank) {
    ranks.push_back(std::async(std::launch::async, [&, rank] {
      try {
        return work({rank, size, [&](const std::string& own) {
                       shared[static_cast<std::size_t>(rank)] = own;
                       meeting.arrive_and_wait();
                       std::vector<std::string> all = shared;
                       meeting.arrive_and_wait();
                       return all;
                     }});
      } catch (const Error& error) {
        return std::string(error.what());
      }
    }));
  }
  std::vector<std::string> results(ranks.size());
  std::ranges::transform(ranks, results.begin(), [](auto& rank) { return rank.get(); });
  return results;
}

}  // namespace cuelbo::test
