#include "estimate/session.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/random/sobol.hpp>

#include "cuelbo/error.hpp"
#include "require.hpp"

namespace cuelbo {
namespace detail {

Evaluator& Session::evaluator(const Model& model) {
  if (model.target() != target_) {
    // Released first, both to make room and so that a failure leaves no half-bound model.
    evaluator_.reset();
    target_.reset();
    evaluator_ = model.target()->bind(*backend_);
    target_ = model.target();
  }
  return *evaluator_;
}

const std::uint32_t* Session::sobol_directions(Index rows) {
  if (rows <= direction_rows_) return directions_;
  if (rows > kSobolDimensions) {
    throw InputError(fmt::format("rqmc sampling has {} dimensions, but {} are needed; use iid",
                                 kSobolDimensions, rows));
  }
  // Boost walks Joe and Kuo's sequence in Gray code order, from point 1. The point whose Gray code
  // is a single bit is that bit's direction number.
  boost::random::sobol_engine<std::uint32_t, kernels::kSobolBits> engine(to_size(rows));
  std::vector<std::uint32_t> directions(to_size(rows * kernels::kSobolBits));
  for (Index bit = 0; bit < kernels::kSobolBits - 1; ++bit) {
    engine.seed((std::uint32_t{2} << bit) - 2);
    for (Index row = 0; row < rows; ++row) {
      directions[to_size(row * kernels::kSobolBits + bit)] = engine();
    }
  }
  direction_rows_ = 0;
  directions_memory_.reset();
  directions_ = directions_memory_.copy_of<std::uint32_t>(directions);
  direction_rows_ = rows;
  return directions_;
}

void Session::advance(Index draws) {
  if (!listener_) return;
  progress_.done += draws;
  if (progress_.total > 0) progress_.done = std::min(progress_.done, progress_.total);
  const Busy busy(*this);
  if (!listener_(progress_)) throw Cancelled(fmt::format("cancelled while {}", progress_.task));
}

namespace {

std::unique_ptr<Backend> make_backend(const ContextOptions& options) {
  require_between("threads", options.threads, 0, 1024);
  if (!options.allocator.allocate != !options.allocator.release) {
    throw InputError("an allocator needs both its functions");
  }
  bool on_gpu = options.device == Device::cuda;
  if (options.device == Device::automatic) {
    on_gpu = options.gpu >= 0 || options.stream != nullptr;
    if (!on_gpu && options.allocator.allocate) {
      throw InputError("an allocator serves one kind of memory, so choose the cpu or cuda device");
    }
    on_gpu = on_gpu || std::ranges::any_of(describe_gpus(), &DeviceInfo::usable);
  }
  if (!on_gpu && options.stream != nullptr) throw InputError("the cpu device takes no stream");
  return on_gpu ? make_cuda_backend(options) : make_cpu_backend(options);
}

Session& existing(const std::unique_ptr<Session>& session) {
  if (!session) throw InputError("this Context has been moved from");
  return *session;
}

}  // namespace
}  // namespace detail

Context::Context(const ContextOptions& options)
    : session_(std::make_unique<detail::Session>(detail::make_backend(options), options.progress)) {
}
Context::Context(Context&& other) noexcept = default;
Context& Context::operator=(Context&& other) noexcept = default;
Context::~Context() = default;

Device Context::device() const { return detail::existing(session_).backend().device(); }

Precision Context::precision() const { return detail::existing(session_).backend().precision(); }

void* Context::stream() const { return detail::existing(session_).backend().stream(); }

detail::Session& Context::session() const {
  if (detail::existing(session_).busy()) {
    throw InputError("a callback cannot use the Context that called it; give it one of its own");
  }
  return *session_;
}

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> found = detail::describe_gpus();
  found.insert(found.begin(), detail::describe_cpu());
  return found;
}

}  // namespace cuelbo
