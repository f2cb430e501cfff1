// Runs every case on every usable device, in both precisions.
#include <iostream>

#include "cases.hpp"

namespace cuelbo::bench {

void add_case(const std::string& label, const std::function<void(benchmark::State&)>& body) {
  benchmark::RegisterBenchmark(label.c_str(), body)->UseRealTime()->Unit(benchmark::kMillisecond);
}

namespace {

void add_device(const DeviceInfo& info) {
  std::string device(name(info.device));
  if (info.gpu >= 0) device += ":" + std::to_string(info.gpu);
  benchmark::AddCustomContext(device, info.name + " (" + info.detail + ")");
  if (!info.usable) return;
  for (const Precision precision : {Precision::f32, Precision::f64}) {
    const std::string prefix = device + "/" + std::string(name(precision));
    const ContextOptions options{.device = info.device, .precision = precision, .gpu = info.gpu};
    add_estimate_cases(prefix, options);
    add_fit_cases(prefix, options);
  }
}

}  // namespace
}  // namespace cuelbo::bench

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  for (const cuelbo::DeviceInfo& info : cuelbo::devices()) cuelbo::bench::add_device(info);
  cuelbo::bench::add_read_cases();
  const std::size_t cases = benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return cases > 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
