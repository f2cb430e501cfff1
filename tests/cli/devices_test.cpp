#include <dlfcn.h>
#include <sched.h>
#include <sys/auxv.h>

#include "cli/program.hpp"
#include "support/platforms.hpp"

namespace cuelbo::test {
namespace {

using testing::HasSubstr;

class DevicesProgram : public Program {
 protected:
  /// Runs the program where the loader knows only the system's own folders.
  void forget_the_toolkit(const std::string& flags = "") {
    launcher_ = "env -u LD_LIBRARY_PATH " + loader_path() + " --inhibit-cache " + flags;
  }

  [[nodiscard]] Arguments compare_on(const std::string& device) const {
    return {"compare", pima_, kPimaSmall, kPimaLarge, "--device", device};
  }

 private:
  static std::string loader_path() {
    Dl_info loader{};
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    dladdr(reinterpret_cast<void*>(getauxval(AT_BASE)), &loader);
    return loader.dli_fname;
  }
};

TEST_F(DevicesProgram, ASmallJobNeverOpensTheGpuBackEnd) {
  launcher_ = "LD_DEBUG=files";
  for (const Arguments& command :
       {compare_on("auto"), Arguments{"sweep", pima_, kPimaSmall, "--device", "auto"}}) {
    const Result result = run(command);
    EXPECT_THAT(result.out, HasSubstr("Ran on the CPU (" + devices()[0].detail.substr(0, 4)));
    EXPECT_THAT(result.err, HasSubstr("file=libcuelbo.so"));
    EXPECT_THAT(result.err, testing::Not(HasSubstr("libcuelbo_cuda")));
  }
}

TEST_F(DevicesProgram, ThreadsFollowOmpNumThreadsOrElseTheAffinityMask) {
  const auto threads_under = [this](const std::string& setting) {
    launcher_ = "env " + setting + " taskset -c " + std::to_string(sched_getcpu());
    return json({"devices"})["devices"][0]["detail"].get<std::string>();
  };
  EXPECT_THAT(threads_under("OMP_NUM_THREADS=3"), HasSubstr(" 3 threads"));
  EXPECT_THAT(threads_under("OMP_NUM_THREADS=5,2"), HasSubstr(" 5 threads"));
  for (const char* unset : {"-u OMP_NUM_THREADS", "OMP_NUM_THREADS=many", "OMP_NUM_THREADS=-4"})
    EXPECT_THAT(threads_under(unset), testing::EndsWith(" 1 thread"));
}

TEST_F(DevicesProgram, EveryResultSaysWhereItRan) {
  const std::string weights = data_file("log_weights.csv");
  for (Arguments command :
       std::vector<Arguments>{{"fit", pima_, kPimaSmall, "--save", file("fit")},
                              {"compare", pima_, kPimaSmall, kPimaLarge},
                              {"sweep", pima_, kPimaSmall},
                              {"estimate", pima_, kPimaSmall, "--q", file("fit")},
                              {"variance", pima_, kPimaSmall, "--q", file("fit"), "--repeats", "8"},
                              {"weights", weights, "light"}}) {
    command.insert(command.end(), {"--device", "auto"});
    const auto result = json(command);
    EXPECT_EQ(result["device"], "cpu") << command[0];
    EXPECT_THAT(result["device_reason"], HasSubstr("too small")) << command[0];
  }
  EXPECT_EQ(load_fit(file("fit")).placement.device, Device::cpu);
}

#ifdef CUELBO_CUDA_MODULE
TEST_F(DevicesProgram, WithNoToolkitItRunsOnTheCpuAndSaysWhatIsMissing) {
  const std::filesystem::path program = environment("CUELBO_PROGRAM", CUELBO_PROGRAM);
  const auto module = weakly_canonical(program.parent_path() / "../lib" / CUELBO_CUDA_MODULE);
  forget_the_toolkit("--inhibit-rpath '" + module.string() + "'");
  launcher_ = "env -u LD_PRELOAD " + launcher_;
  if (run({"devices"}).out.find("libcudart") == std::string::npos)
    GTEST_SKIP() << "the CUDA runtime is in one of the system's own folders";
  EXPECT_THAT(run(compare_on("auto")).out, HasSubstr("-257.23"));
  expect_refusal(compare_on("cuda"), "cuelbo[cuda", 1);
}
#endif

TEST_F(DevicesProgram, TracedModelsCompileWhereTheLoaderDoesNotKnowTheToolkit_cuda) {
  require_gpu();
  if (IsSkipped() || HasFailure()) return;
  // A real driver is found through the loader's cache.
  if (environment("PTXSIM") != "1") GTEST_SKIP() << "it needs the simulator";
  forget_the_toolkit();
  const auto e = json({"estimate", data_file("two_outcomes.csv"), "discrete(joint ~ z)",
                       "--probabilities", "0.8,0.2", "--samples", "64", "--device", "cuda"});
  EXPECT_EQ(e["device"], "cuda");
  EXPECT_NEAR(e["bound"]["value"], std::log(0.4), 1e-12);
}

}  // namespace
}  // namespace cuelbo::test
