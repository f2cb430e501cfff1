// The library inside a program that uses OpenMP. CTest runs it with OMP_PROC_BIND set.
#include <gmock/gmock.h>
#include <omp.h>
#include <sched.h>

#include <cuelbo/cuelbo.hpp>
#include <filesystem>
#include <set>

namespace cuelbo::test {
namespace {

std::set<pid_t> running_threads() {
  std::set<pid_t> ids;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task"))
    ids.insert(std::stoi(task.path().filename()));
  return ids;
}

std::vector<double> gradient_on(int threads) {
  static const Model model =
      make_model(read_table(CUELBO_DATA_DIR "/pima.csv"), "logistic(type ~ glu + bmi)");
  Context context({.device = Device::cpu, .threads = threads});
  return estimate(context, model, Approximation::mean_field(3)).gradient;
}

TEST(OpenMpHost, ACallInsideARegionStartsNoThreadsAndGivesTheSameBits) {
  const std::vector<double> truth = gradient_on(1);
  std::vector<std::vector<double>> results(3);
#pragma omp parallel for num_threads(3)
  for (std::size_t i = 0; i < 3; ++i) results[i] = gradient_on(1);
  const std::set<pid_t> before = running_threads();
#pragma omp parallel for num_threads(3)
  for (std::size_t i = 0; i < 3; ++i) results[i] = gradient_on(4);
  EXPECT_THAT(results, testing::Each(truth));
  EXPECT_EQ(running_threads(), before);
}

TEST(OpenMpHost, ItsThreadCountIsTheDefault) {
  omp_set_num_threads(7);
  EXPECT_THAT(devices()[0].detail, testing::EndsWith(" 7 threads"));
}

TEST(OpenMpHost, WorkersAreNotBoundToTheCallersCore) {
  if (omp_get_num_places() < 2) GTEST_SKIP() << "it needs OMP_PROC_BIND and two cores";
  gradient_on(1);
  const std::set<pid_t> before = running_threads();
  gradient_on(3);
  std::vector<int> cores_of_workers;
  for (const pid_t id : running_threads()) {
    cpu_set_t cores;
    if (!before.contains(id) && sched_getaffinity(id, sizeof cores, &cores) == 0)
      cores_of_workers.push_back(CPU_COUNT(&cores));
  }
  EXPECT_THAT(cores_of_workers, testing::ElementsAre(omp_get_num_procs(), omp_get_num_procs()));
}

}  // namespace
}  // namespace cuelbo::test
