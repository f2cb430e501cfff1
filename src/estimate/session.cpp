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

namespace {

std::unique_ptr<Backend> make_backend(const ContextOptions& options) {
  require_between("threads", options.threads, 0, 1024);
  bool on_gpu = options.device == Device::cuda;
  if (options.device == Device::automatic) {
    on_gpu = options.gpu >= 0 || std::ranges::any_of(describe_gpus(), &DeviceInfo::usable);
  }
  return on_gpu ? make_cuda_backend(options.precision, options.gpu)
                : make_cpu_backend(options.precision, options.threads);
}

}  // namespace
}  // namespace detail

Context::Context(const ContextOptions& options)
    : session_(std::make_unique<detail::Session>(detail::make_backend(options))) {}
Context::Context(Context&& other) noexcept = default;
Context& Context::operator=(Context&& other) noexcept = default;
Context::~Context() = default;

Device Context::device() const { return session().backend().device(); }

Precision Context::precision() const { return session().backend().precision(); }

detail::Session& Context::session() const {
  if (!session_) throw InputError("this Context has been moved from");
  return *session_;
}

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> found = detail::describe_gpus();
  found.insert(found.begin(), detail::describe_cpu());
  return found;
}

}  // namespace cuelbo
