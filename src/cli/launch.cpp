#include "cli/launch.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <limits>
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

struct Membership {
  Cluster world{};
  GpuShare node{};
  bool allows_threads = true;
};

#ifdef CUELBO_WITH_MPI
/// For failures alone, since the others may be inside a collective of the world's.
MPI_Comm failures = MPI_COMM_NULL;

Membership join() {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_dup(MPI_COMM_WORLD, &failures);
  Membership own{.world = mpi::cluster(MPI_COMM_WORLD),
                 .allows_threads = provided >= MPI_THREAD_FUNNELED};
  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_rank(node, &own.node.rank);
  MPI_Comm_size(node, &own.node.size);
  MPI_Comm_free(&node);
  return own;
}

void leave() {
  MPI_Comm_free(&failures);
  MPI_Finalize();
}
#else
Membership join() {
  throw InputError(
      "this copy of cuelbo was built without MPI; give --no-mpi to run each process alone");
}

void leave() {}
#endif

int share_of_cores(int processes) {
  cpu_set_t bound;
  const int allowed = sched_getaffinity(0, sizeof bound, &bound) == 0 ? CPU_COUNT(&bound) : 1;
  return std::clamp(static_cast<int>(std::thread::hardware_concurrency()) / processes, 1, allowed);
}

}  // namespace

Launch::Launch(ContextOptions options, bool shares, std::vector<int> gpus, bool use_mpi)
    : joined_(shares && use_mpi && has_launcher()) {
  Membership own = joined_ ? join() : Membership{};
  if (options.device == Device::cpu && !gpus.empty())
    throw InputError("--gpus does not go with --device cpu");
  sharing_.cluster = std::move(own.world);
  if (own.node.size > 1 && options.threads == 0 && std::getenv("OMP_NUM_THREADS") == nullptr)
    options.threads = share_of_cores(own.node.size);
  if (!own.allows_threads) {
    limitation_ = "This MPI allows no threads, so each rank uses one core or one GPU.";
    options.threads = 1;
    // As if there were a rank for every GPU, each of which would need a thread.
    own.node.size = std::numeric_limits<int>::max();
  }
  own.node.gpus = std::move(gpus);
  if (shares) options.share = std::move(own.node);
  context_.emplace(options);
}

void Launch::finish() const {
  if (joined_) leave();
}

void leave_after_failure([[maybe_unused]] int status) {
#ifdef CUELBO_WITH_MPI
  using namespace std::chrono_literals;
  if (failures == MPI_COMM_NULL) return;
  // Long enough for rank 0 to save its checkpoint, when all were stopped.
  const auto deadline = std::chrono::steady_clock::now() + 5s;
  MPI_Request all_failed = MPI_REQUEST_NULL;
  MPI_Ibarrier(failures, &all_failed);
  for (int done = 0; std::chrono::steady_clock::now() < deadline;
       std::this_thread::sleep_for(5ms)) {
    MPI_Test(&all_failed, &done, MPI_STATUS_IGNORE);
    if (done != 0) return leave();
  }
  // Open MPI often loses its own notice of this.
  std::cerr << "Stopping the other ranks with MPI_Abort.\n";
  MPI_Abort(MPI_COMM_WORLD, status);
#endif
}

}  // namespace cuelbo::cli
