#include "models/mixed/lattice.hpp"

#include "math/special.hpp"

namespace cuelbo::detail {

// Each stride in turn is the one with the least worst-case error (Sloan and Reztsov 2002).
Lattice::Lattice(Index dim, Index count, Tails tails) : count_(count), tails_(tails) {
  const auto kernel = [count](Index stride) {
    return Eigen::ArrayXd::NullaryExpr(count, [count, stride](Index n) {
      const double u = static_cast<double>(n * stride % count) / static_cast<double>(count);
      return 1 + 6 * (u * u - u + 1.0 / 6);
    });
  };
  Eigen::ArrayXd products = Eigen::ArrayXd::Ones(count);
  while (size_of(strides_) < dim) {
    Index best = 1;
    double least = kernels::kInfinity;
    for (Index stride = 1; stride < count / 2 && !strides_.empty(); stride += 2) {
      const double error = (products * kernel(stride)).sum();
      if (error < least) std::tie(best, least) = std::pair(stride, error);
    }
    products *= kernel(best);
    strides_.push_back(static_cast<std::uint32_t>((Index{1} << 32) / count * best));
  }
}

void Lattice::place(const std::function<std::uint32_t()>& shift, Eigen::Ref<RowMatrix> points,
                    Eigen::Ref<Eigen::RowVectorXd> log_densities) const {
  // The fewer the dimensions, the wider the points can afford to be.
  const double scale = dim() == 1 ? 2 : dim() == 2 ? 1.4 : 1.1;
  const bool is_heavy = tails_ == Tails::heavy;
  log_densities.setConstant(is_heavy ? 1 : 0);
  for (Index j = 0; j < dim(); ++j) {
    std::uint32_t bits = shift();
    auto own = points.row(j).array();
    for (double& point : own) {
      point = is_heavy ? (bits + 0.5) * 0x1p-32 : kernels::normal_from_bits<double>(bits);
      bits += strides_[to_size(j)];
    }
    if (is_heavy) {
      log_densities.array() *= 2 * own * (1 - own);
      own = scale * (2 * own - 1) * (2 * own * (1 - own)).rsqrt();
    } else {
      log_densities.array() -= own.square() / 2 + kernels::kHalfLogTwoPi;
    }
  }
  if (is_heavy)
    log_densities =
        1.5 * log_densities.array().log() - static_cast<double>(dim()) * std::log(scale);
}

}  // namespace cuelbo::detail
