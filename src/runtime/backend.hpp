#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cuelbo/context.hpp"
#include "cuelbo/error.hpp"
#include "stages/stage.hpp"

namespace cuelbo::kernels {
struct Frame;
struct FrameList;
struct Program;
struct SweepBatch;
}  // namespace cuelbo::kernels

namespace cuelbo::detail {

using kernels::Index;

/// A failure of the device or its memory, which is no fault of a model's.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// Memory that a back end's stages can reach.
using Buffer = std::shared_ptr<void>;

/// A traced model's program, ready to run on a back end.
class Executable {
 public:
  virtual ~Executable() = default;

  /// For a frame of up to `capacity` draws.
  [[nodiscard]] virtual Index scratch_bytes(Index capacity) const = 0;
  virtual void run(const kernels::Frame& frame) const = 0;
};

/// A program with its lengths and places taken out, so that one kernel serves many data sets.
struct ProgramShape {
  std::string source;
  std::vector<Index> numbers;
};

class Relay;

/// A place to run stages. Calls take effect in order; `download` waits for those before it.
class Backend {
 public:
  explicit Backend(Precision precision) : precision_(precision) {}
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  [[nodiscard]] Precision precision() const { return precision_; }
  [[nodiscard]] bool single() const { return precision_ == Precision::f32; }
  [[nodiscard]] std::size_t real_bytes() const { return single() ? sizeof(float) : sizeof(double); }
  [[nodiscard]] virtual Device device() const = 0;
  /// As in Placement.
  [[nodiscard]] virtual std::string hardware() const = 0;
  /// What could still be allocated, as far as that is known.
  [[nodiscard]] virtual std::size_t free_bytes() const { return SIZE_MAX; }

  virtual Buffer allocate(std::size_t bytes) = 0;
  /// Makes host data readable by stages, without a copy where possible. It must outlive the buffer.
  virtual Buffer share(std::span<const double> host) = 0;
  /// The source may be reused as soon as this returns.
  virtual void upload(void* to, const void* from, std::size_t bytes) = 0;
  virtual void download(void* to, const void* from, std::size_t bytes) = 0;
  /// Says that a download is coming, so that several in a row can share one wait.
  virtual void expect(const void* /*from*/, std::size_t /*bytes*/) {}
  virtual void zero(void* to, std::size_t bytes) = 0;
  virtual void run(const kernels::Stage& stage) = 0;
  /// In double, whatever the precision.
  virtual void run_latent(const kernels::LatentStage& stage) = 0;
  virtual void run_neural(const kernels::NeuralStage& stage) = 0;

  /// Does each of `count` jobs, at once if it can. A job asks nothing of this back end but to run
  /// stages, and writes no memory that another uses.
  virtual void side_by_side(Index count, const std::function<void(Index)>& job) {
    for (Index i = 0; i < count; ++i) job(i);
  }

  /// The program and the back end must outlive the result.
  virtual std::unique_ptr<Executable> load(const kernels::Program& program) = 0;

  /// Any thread may ask. There is none if programs gain nothing by running together.
  [[nodiscard]] virtual std::optional<ProgramShape> shape_of(
      const kernels::Program& /*program*/) const {
    return {};
  }
  /// In double.
  virtual void run_together(const std::string& /*source*/, const kernels::FrameList& /*frames*/) {}

  /// If it has one, users' models are evaluated through that.
  [[nodiscard]] Relay* relay() const { return relay_; }
  void set_relay(Relay* relay) { relay_ = relay; }

  /// How many of a sweep's models it can fit at once.
  [[nodiscard]] virtual Index concurrency() const = 0;
  virtual void sweep(const kernels::SweepBatch& batch) = 0;
  /// The positions of the keys, none of which is NaN, from the largest down. Ties keep their order.
  virtual std::vector<std::int32_t> rank(std::span<const double> keys) = 0;

  /// The cudaStream_t, or null on the CPU.
  [[nodiscard]] virtual void* stream() const { return nullptr; }
  /// The GPU's number, or -1 on the CPU.
  [[nodiscard]] virtual int gpu() const { return -1; }
  /// Runs work whose uploads must not wait for the stream, even if that makes them slower.
  virtual void without_waiting(const std::function<void()>& work) { work(); }
  /// Runs a user's code, which may add work to the stream.
  virtual void lend(const std::function<void()>& work) { work(); }
  /// Refuses a user's array that stages cannot reach, as far as that can be known.
  virtual void require_reachable(const void* /*memory*/, std::string_view /*name*/) const {}

  /// How many draws to take at a time, when each has `rows` numbers. Like `row_splits`, it fixes
  /// the order of sums, so it never depends on the thread count.
  [[nodiscard]] virtual Index chunk_draws(Index rows) const = 0;
  /// Into how many parts to cut a regression's rows, so that few draws still occupy the device.
  [[nodiscard]] virtual Index row_splits(Index rows, Index features, Index draws) const = 0;
  /// Whether to take a minibatch as two halves, side by side, when the network's largest layer has
  /// this many weights. That too never depends on the thread count.
  [[nodiscard]] virtual bool halves_minibatch(Index /*draws*/, Index /*weights*/) const {
    return false;
  }

  /// Names the work done while it lives, for a GPU's profiler. With `holds`, the back end may keep
  /// that work back until a download needs it, and then run it as one.
  class Range {
   public:
    Range(Backend& backend, const char* name, bool holds = false)
        : backend_(backend), holds_(holds) {
      backend_.enter(name, holds_);
    }
    Range(const Range&) = delete;
    Range& operator=(const Range&) = delete;
    ~Range() { backend_.leave(holds_); }

   private:
    Backend& backend_;
    bool holds_;
  };

  /// Makes the working precision double while it lives. No model may be bound meanwhile.
  class InDouble {
   public:
    explicit InDouble(Backend& backend) : backend_(backend), own_(backend.precision_) {
      backend_.precision_ = Precision::f64;
    }
    InDouble(const InDouble&) = delete;
    InDouble& operator=(const InDouble&) = delete;
    ~InDouble() { backend_.precision_ = own_; }

   private:
    Backend& backend_;
    Precision own_;
  };

 private:
  virtual void enter(const char* /*name*/, bool /*holds*/) {}
  virtual void leave(bool /*holds*/) noexcept {}

  Precision precision_;
  Relay* relay_ = nullptr;
};

/// The widths in bytes of the SIMD packs that this processor runs, narrowest first.
std::vector<int> supported_pack_bytes();
/// The widest of them that CUELBO_SIMD allows.
int default_pack_bytes();

/// `pack_bytes` is one of supported_pack_bytes(), or 0 for the default.
std::unique_ptr<Backend> make_cpu_backend(const ContextOptions& options, int pack_bytes = 0);
/// One thread in f64, for small jobs that have no context.
inline std::unique_ptr<Backend> make_host_backend() { return make_cpu_backend({.threads = 1}); }
DeviceInfo describe_cpu();

/// Memory from a user's allocator, which the caller must give back to it.
void* borrow(const Allocator& allocator, std::size_t bytes);

}  // namespace cuelbo::detail
