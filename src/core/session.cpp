#include "core/session.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/random/sobol.hpp>

#include "base/interrupt.hpp"
#include "cuelbo/error.hpp"

namespace cuelbo::detail {

Evaluator& Session::evaluator(const Model& model) {
  if (model.target() != target_) {
    // Released first, both to make room and so that a failure leaves no half-bound model.
    evaluator_.reset();
    target_.reset();
    evaluator_ = density_of(model).bind(*backend_);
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

void Session::limit(std::optional<Index> evaluations, std::optional<double> seconds) {
  evaluations_ = 0;
  most_evaluations_ = evaluations;
  most_seconds_ = seconds;
  started_ = std::chrono::steady_clock::now();
}

Index Session::affordable() const {
  constexpr Index kAny = Index{1} << 60;
  auto left = static_cast<double>(most_evaluations_.value_or(kAny) - evaluations_);
  if (most_seconds_) {
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - started_;
    left = std::min(left,
                    static_cast<double>(evaluations_ + 1) * (*most_seconds_ / spent.count() - 1));
  }
  return static_cast<Index>(std::clamp(left, 0.0, static_cast<double>(kAny)));
}

void Session::advance(Index draws) {
  evaluations_ += draws;
  allow_interrupt();
  if (!listener_) return;
  progress_.done += draws;
  if (progress_.total > 0) progress_.done = std::min(progress_.done, progress_.total);
  const Busy busy(*this);
  if (!listener_(progress_)) throw Cancelled(fmt::format("cancelled while {}", progress_.task));
}

}  // namespace cuelbo::detail
