#include "launch.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <thread>

#ifdef CUELBO_WITH_MPI
#include <cuelbo/mpi.hpp>
#endif

namespace cuelbo::cli {
namespace {

/// Starting MPI takes a third of a second, so a lone process does without.
bool has_launcher() {
  return std::ranges::any_of(std::array{"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_SIZE"},
                             [](const char* name) { return std::getenv(name) != nullptr; });
}

/// This process's place among those on its node.
struct Seat {
  int rank = 0;
  int size = 1;
};

Seat join([[maybe_unused]] Cluster& cluster) {
#ifdef CUELBO_WITH_MPI
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  cluster = mpi::cluster(MPI_COMM_WORLD);
  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  const Cluster neighbours = mpi::cluster(node);
  MPI_Comm_free(&node);
  return {neighbours.rank, neighbours.size};
#else
  throw InputError(
      "this copy of cuelbo was built without MPI; give --no-mpi to run each process alone");
#endif
}

std::vector<int> own_gpus(std::vector<int> all, const Seat& seat) {
  const std::vector<DeviceInfo> found = all.empty() ? devices() : std::vector<DeviceInfo>();
  for (const DeviceInfo& info : found) {
    if (info.device == Device::cuda && info.usable) all.push_back(info.gpu);
  }
  std::vector<int> own;
  for (std::size_t i = all.empty() ? 0 : static_cast<std::size_t>(seat.rank) % all.size();
       i < all.size(); i += static_cast<std::size_t>(seat.size)) {
    own.push_back(all[i]);
  }
  return own;
}

}  // namespace

Launch::Launch(ContextOptions options, bool shares, std::vector<int> gpus, bool use_mpi)
    : joined_(shares && use_mpi && has_launcher()) {
  if (options.device == Device::cpu && !gpus.empty())
    throw InputError("--gpus does not go with --device cpu");
  if (std::ranges::any_of(gpus, [](int gpu) { return gpu < 0; }))
    throw InputError("--gpus counts from 0");
  const Seat seat = joined_ ? join(sharing_.cluster) : Seat{};
  if (seat.size > 1 && options.threads == 0 && std::getenv("OMP_NUM_THREADS") == nullptr) {
    cpu_set_t bound;
    const int allowed = sched_getaffinity(0, sizeof bound, &bound) == 0 ? CPU_COUNT(&bound) : 1;
    options.threads =
        std::clamp(static_cast<int>(std::thread::hardware_concurrency()) / seat.size, 1, allowed);
  }
  if (shares && options.device != Device::cpu) gpus = own_gpus(std::move(gpus), seat);
  if (gpus.empty()) gpus.push_back(-1);
  for (const int gpu : gpus) {
    options.gpu = gpu;
    Context& made = contexts_.emplace_back(options);
    if (contexts_.size() > 1) sharing_.contexts.push_back(&made);
  }
}

void Launch::finish() const {
#ifdef CUELBO_WITH_MPI
  if (joined_) MPI_Finalize();
#endif
}

}  // namespace cuelbo::cli
