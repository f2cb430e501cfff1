// Measures the limits of the CPU or the GPU, and prints JSON.
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>

#include "cuelbo/cuelbo.hpp"
#include "limits/loops.hpp"

namespace {

using namespace cuelbo;

template <int... Built>
std::unique_ptr<bench::Rates> cpu_rates_among(int bytes) {
  const std::map<int, std::unique_ptr<bench::Rates> (*)()> makers{
      {Built, bench::cpu_rates<Built>}...};
  return makers.at(bytes)();
}

std::unique_ptr<bench::Rates> rates_of(const DeviceInfo& info) {
  if (!info.usable) throw Error("no usable GPU: " + info.detail);
#ifdef CUELBO_WITH_CUDA
  if (info.device == Device::cuda) return bench::gpu_rates();
#endif
  const int bytes = info.detail.starts_with("AVX-512") ? 64
                    : info.detail.starts_with("AVX2")  ? 32
                                                       : 16;
  return cpu_rates_among<CUELBO_PACK_WIDTHS>(bytes);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw InputError("usage: cuelbo_limits cpu|cuda");
  Device device{};
  parse(argv[1], device);
  const DeviceInfo info = devices().at(device == Device::cuda ? 1 : 0);
  const std::unique_ptr<bench::Rates> rates = rates_of(info);
  nlohmann::json json{{"device", info.name + " (" + info.detail + ")"},
                      {"bytes", rates->bytes_read()}};
  for (const bool single : {true, false}) {
    json[single ? "f32" : "f64"] = {
        {"flops", 2 * rates->results(bench::Loop::multiply_add, single)},
        {"tensor_flops", 2 * rates->tensor_multiply_adds(single)},
        {"sigmoids", rates->results(bench::Loop::sigmoid, single)},
        {"normals", rates->results(bench::Loop::normal, single)}};
  }
  std::cout << json << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
