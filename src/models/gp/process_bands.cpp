#include "models/gp/process_bands.hpp"

#include <boost/math/tools/roots.hpp>

#include "infer/common/quantiles.hpp"

namespace cuelbo::detail {
namespace {

double mixture_quantile(const Eigen::ArrayXd& means, const Eigen::ArrayXd& sds, double z) {
  constexpr int kBits = 16;
  // It lies among the normals' own quantiles.
  const Eigen::ArrayXd own = means + z * sds;
  const double low = own.minCoeff();
  const double width = own.maxCoeff() - low;
  if (!(width > 1e-9 * sds.maxCoeff())) return low;
  const auto excess = [&](double share) {
    const Eigen::ArrayXd scores = (low + share * width - means) / sds;
    return std::pair(
        scores.unaryExpr(&normal_below).mean() - normal_below(z),
        width * ((-0.5 * scores.square() - kernels::kHalfLogTwoPi).exp() / sds).mean());
  };
  return low + width * boost::math::tools::newton_raphson_iterate(
                           excess, (own.mean() - low) / width, 0.0, 1.0, kBits);
}

}  // namespace

ProcessBands::ProcessBands(Process& process, std::span<const Hyperparameters> draws, bool fits,
                           const RowMatrix& inputs) {
  constexpr Index kMostNumbers = 1 << 22;
  constexpr Index kLeastDraws = 8;
  const Index count = std::min(
      size_of(draws), std::max(kMostNumbers / std::max<Index>(inputs.cols(), 1), kLeastDraws));
  means_.resize(inputs.cols(), count);
  variances_.resize(inputs.cols(), count);
  noise_variances_.resize(count);
  for (Index i = 0; i < count; ++i) {
    const Hyperparameters& h = draws[to_size((2 * i + 1) * size_of(draws) / (2 * count))];
    if (fits) process.refit(h);
    const RowMatrix moments = process.predict(h, inputs);
    means_.col(i) = moments.row(0);
    variances_.col(i) = moments.row(1).cwiseMax(1e-300);
    noise_variances_[i] = h.extras[0] * h.extras[0];
  }
}

Vector ProcessBands::sd() const {
  return (variances_ + (means_.colwise() - mean()).cwiseAbs2()).rowwise().mean().cwiseSqrt();
}

Vector ProcessBands::quantile(double sds, bool noisy) const {
  return Vector::NullaryExpr(means_.rows(), [&](Index row) {
    Eigen::ArrayXd variances = variances_.row(row);
    if (noisy) variances += noise_variances_;
    return mixture_quantile(means_.row(row), variances.sqrt(), sds);
  });
}

}  // namespace cuelbo::detail
