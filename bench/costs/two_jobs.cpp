// How much longer a job takes while another process does the same on the same cores.
#include <sys/wait.h>
#include <unistd.h>

#include <cuelbo/cuelbo.hpp>
#include <functional>
#include <iostream>

#include "timing.hpp"

namespace {

using namespace cuelbo;

/// Until the last of the processes ends.
double time_processes(int processes, const std::function<void(Context&)>& job) {
  return bench::fastest_of(3, [&] {
    for (int i = 0; i < processes; ++i) {
      const pid_t child = fork();
      if (child < 0) throw Error("a process could not be started");
      if (child > 0) continue;
      Context context({.device = Device::cpu});
      job(context);
      _exit(0);
    }
    for (int status = 0; wait(&status) > 0;) {
      if (status != 0) throw Error("a job failed");
    }
  });
}

void report(const char* name, const std::function<void(Context&)>& job) {
  const double alone = time_processes(1, job);
  const double both = time_processes(2, job);
  std::cout << name << ": " << alone << " s alone, and " << both << " s for two at once, which is "
            << both / alone << " times as long\n"
            << std::flush;
}

}  // namespace

int main() try {
  std::cout.precision(3);
  const Table pima = read_table(CUELBO_DATA_DIR "/pima.csv");
  const Model logistic = make_model(pima, "logistic(type ~ .)");
  const Model vae = make_model(read_table(CUELBO_DATA_DIR "/digits.csv"), "vae(. - label)");
  const Approximation q = Approximation::mean_field(logistic.dim());
  report("5,000 estimates of 256 draws", [&](Context& context) {
    for (int i = 0; i < 5000; ++i) estimate(context, logistic, q, {.samples = 256});
  });
  report("20 logistic fits", [&](Context& context) {
    for (int i = 0; i < 20; ++i) fit(context, logistic);
  });
  report("Ten rounds of a vae",
         [&](Context& context) { fit(context, vae, {.max_iterations = 10}); });
  report("A sweep of logistic models", [&](Context& context) {
    sweep_subsets(context, pima,
                  {.call = "logistic(type ~ . + glu:bmi + glu:age + age:bmi + ped:age)"});
  });
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
