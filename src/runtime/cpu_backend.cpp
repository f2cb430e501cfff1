#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <new>
#include <utility>

#include "base/interrupt.hpp"
#include "base/text.hpp"
#include "cpu/interpreter.hpp"
#include "cpu/runner.hpp"
#include "cpu/stop.hpp"
#include "cpu/sweep.hpp"
#include "cpu/thread_pool.hpp"
#include "cuelbo/error.hpp"
#include "runtime/backend.hpp"

namespace cuelbo::detail {
namespace {

struct InstructionSet {
  int pack_bytes;
  const char* name;
  decltype(&kernels::cpu::Runner<16>::run) run;
  decltype(&kernels::cpu::LatentRunner<16>::run) run_latent;
  decltype(&kernels::cpu::NeuralRunner<16>::run) run_neural;
  decltype(&kernels::cpu::Interpreter<16>::run) interpret;
  decltype(&kernels::cpu::Sweeper<16>::run) sweep;
};

#ifdef __x86_64__
const char* name_of(int pack_bytes) {
  return pack_bytes == 16 ? "SSE2" : pack_bytes == 32 ? "AVX2" : "AVX-512";
}

bool processor_runs(int pack_bytes) {
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
  return pack_bytes == 16 || (avx2 && (pack_bytes == 32 || avx512));
}
#else
const char* name_of(int /*pack_bytes*/) { return "128-bit SIMD"; }
bool processor_runs(int /*pack_bytes*/) { return true; }
#endif

template <int... Bytes>
std::vector<InstructionSet> built_sets() {
  using namespace kernels::cpu;
  return {{Bytes, name_of(Bytes), Runner<Bytes>::run, LatentRunner<Bytes>::run,
           NeuralRunner<Bytes>::run, Interpreter<Bytes>::run, Sweeper<Bytes>::run}...};
}

/// Those of this build that the processor runs, narrowest first.
std::vector<InstructionSet> instruction_sets() {
  std::vector<InstructionSet> sets = built_sets<CUELBO_PACK_WIDTHS>();
  const char* narrowest = sets.front().name;
  std::erase_if(sets, [](const InstructionSet& set) { return !processor_runs(set.pack_bytes); });
  if (sets.empty()) {
    throw Error(fmt::format(
        "this copy of cuelbo needs {}, which this processor lacks; build with -DCUELBO_NATIVE=OFF",
        narrowest));
  }
  return sets;
}

/// The widest, unless CUELBO_SIMD names a narrower one.
InstructionSet default_set() {
  std::vector<InstructionSet> sets = instruction_sets();
  const char* limit = std::getenv("CUELBO_SIMD");
  if (limit == nullptr || *limit == 0) return sets.back();
  constexpr std::array<std::string_view, 3> kNames{"sse2", "avx2", "avx512"};
  const auto* found = std::ranges::find(kNames, lower_ascii(limit));
  if (found == kNames.end()) {
    throw InputError(
        fmt::format("CUELBO_SIMD is {}, but must be sse2, avx2 or avx512", in_quotes(limit)));
  }
  const int most_bytes = 16 << (found - kNames.begin());
  if (sets.front().pack_bytes > most_bytes) {
    throw InputError(fmt::format(
        "CUELBO_SIMD is {}, but this copy of cuelbo has only {}; build with -DCUELBO_NATIVE=OFF",
        limit, sets.front().name));
  }
  while (sets.back().pack_bytes > most_bytes) sets.pop_back();
  return sets.back();
}

Buffer from_heap(std::size_t bytes) {
  constexpr std::align_val_t kCacheLine{64};
  void* memory = ::operator new(bytes, kCacheLine, std::nothrow);
  if (memory == nullptr)
    throw DeviceError(fmt::format("out of memory: {} bytes were refused", bytes));
  return {memory, [](void* p) { ::operator delete(p, kCacheLine); }};
}

Buffer from_user(const Allocator& allocator, std::size_t bytes) {
  return {borrow(allocator, bytes),
          [release = allocator.release, bytes](void* used) { release(used, bytes); }};
}

class Interpreted final : public Executable {
 public:
  Interpreted(const kernels::Program& program, const InstructionSet& set, bool single, int threads)
      : program_(program), layout_(program), set_(set), single_(single), threads_(threads) {}

  [[nodiscard]] Index scratch_bytes(Index capacity) const override {
    return workers(capacity) * layout_.bytes;
  }
  void run(const kernels::Frame& frame) const override {
    set_.interpret(program_, layout_, frame, single_, workers(frame.draws));
    throw_if_interrupted();
  }

 private:
  [[nodiscard]] int workers(Index draws) const {
    return static_cast<int>(std::min<Index>(threads_, kernels::ceil_div(draws, 8)));
  }

  const kernels::Program& program_;
  kernels::cpu::InterpreterLayout layout_;
  InstructionSet set_;
  bool single_;
  int threads_;
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(const ContextOptions& options, const InstructionSet& set)
      : Backend(options.precision),
        threads_(options.threads == 0 ? kernels::cpu::default_threads() : options.threads),
        allocator_(options.allocator),
        set_(set) {}

  [[nodiscard]] Device device() const override { return Device::cpu; }
  [[nodiscard]] std::string hardware() const override { return set_.name; }

  Buffer allocate(std::size_t bytes) override {
    Buffer buffer = allocator_.allocate ? from_user(allocator_, bytes) : from_heap(bytes);
    // Packs run on into padding, which must not be uninitialised.
    std::memset(buffer.get(), 0, bytes);
    return buffer;
  }

  Buffer share(std::span<const double> host) override {
    return {Buffer(), const_cast<double*>(host.data())};
  }

  // An empty vector's data may be null, which memcpy and memset forbid at any length.
  void upload(void* to, const void* from, std::size_t bytes) override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  void download(void* to, const void* from, std::size_t bytes) override { upload(to, from, bytes); }
  void zero(void* to, std::size_t bytes) override {
    if (bytes > 0) std::memset(to, 0, bytes);
  }
  void run(const kernels::Stage& stage) override {
    set_.run(stage, single(), threads_);
    throw_if_interrupted();
  }

  void run_latent(const kernels::LatentStage& stage) override {
    set_.run_latent(stage, threads_);
    throw_if_interrupted();
  }
  void run_neural(const kernels::NeuralStage& stage) override {
    set_.run_neural(stage, single(), threads_);
    throw_if_interrupted();
  }

  void side_by_side(Index count, const std::function<void(Index)>& job) override {
    // The jobs are short, and only the caller's thread may ask whether to stop.
    auto* const stop = std::exchange(kernels::cpu::StopSource::current, nullptr);
    std::exception_ptr failure;
    std::once_flag first;
    const auto run_job = [&](Index i) {
      try {
        job(i);
      } catch (...) {
        std::call_once(first, [&] { failure = std::current_exception(); });
      }
    };
    kernels::cpu::parallel_for(threads_, static_cast<std::int32_t>(count),
                               kernels::cpu::BlockFunction(&run_job));
    kernels::cpu::StopSource::current = stop;
    if (failure) std::rethrow_exception(failure);
  }

  std::unique_ptr<Executable> load(const kernels::Program& program) override {
    return std::make_unique<Interpreted>(program, set_, single(), threads_);
  }

  [[nodiscard]] Index concurrency() const override { return threads_; }
  void sweep(const kernels::SweepBatch& batch) override {
    set_.sweep(batch);
    throw_if_interrupted();
  }

  std::vector<std::int32_t> rank(std::span<const double> keys) override {
    std::vector<std::pair<double, std::int32_t>> pairs;
    pairs.reserve(keys.size());
    for (const double key : keys) pairs.emplace_back(-key, pairs.size());
    std::ranges::sort(pairs);
    std::vector<std::int32_t> order(keys.size());
    std::ranges::transform(pairs, order.begin(), [](const auto& pair) { return pair.second; });
    return order;
  }

  [[nodiscard]] Index chunk_draws(Index rows) const override {
    // Smaller chunks would fit L2, but each core's part of a row would be so short that its
    // prefetcher took the next core's lines. That made two threads slower than one.
    constexpr Index kCacheNumbers = Index{1} << 18;
    constexpr Index kTask = kernels::cpu::kTaskDraws;
    return std::clamp<Index>(kCacheNumbers / rows / kTask, 2, 64) * kTask;
  }

  [[nodiscard]] Index row_splits(Index rows, Index /*features*/, Index draws) const override {
    constexpr Index kTasks = 64;
    constexpr Index kMinRows = 2048;
    const Index wanted = kTasks / kernels::ceil_div(draws, kernels::cpu::kTaskDraws);
    return std::max<Index>(std::min(wanted, rows / kMinRows), 1);
  }

  [[nodiscard]] bool halves_minibatch(Index draws, Index weights) const override {
    // A smaller step does not repay waking a core. A larger one has every core in its products.
    return draws >= 64 && draws < kernels::cpu::kThreadedDraws &&
           draws * weights >= Index{1} << 16 && draws * weights < kernels::cpu::kThreadedTerms;
  }

 private:
  int threads_;
  Allocator allocator_;
  InstructionSet set_;
};

}  // namespace

std::vector<int> supported_pack_bytes() {
  std::vector<int> widths;
  for (const InstructionSet& set : instruction_sets()) widths.push_back(set.pack_bytes);
  return widths;
}

int default_pack_bytes() { return default_set().pack_bytes; }

std::unique_ptr<Backend> make_cpu_backend(const ContextOptions& options, int pack_bytes) {
  const std::vector<InstructionSet> sets = instruction_sets();
  const auto chosen = std::ranges::find(sets, pack_bytes, &InstructionSet::pack_bytes);
  return std::make_unique<CpuBackend>(options, chosen == sets.end() ? default_set() : *chosen);
}

DeviceInfo describe_cpu() {
  const int threads = kernels::cpu::default_threads();
  return {Device::cpu, -1, true, "CPU",
          fmt::format("{}, {} thread{}", default_set().name, threads, threads == 1 ? "" : "s")};
}

}  // namespace cuelbo::detail
