// With z = centre + S u, a draw adds to the gradient
//
//   (path * grad log p + (path + score) * S^-T pull) dz - score * d log det S
//
// and the base adds its own parameters' part.
#include "families/sampler.hpp"

#include <optional>

#include "families/discrete.hpp"
#include "families/scale.hpp"
#include "runtime/draw_sums.hpp"

namespace cuelbo::detail {
namespace {

using kernels::Batch;

/// A Linear on a back end.
class LinearMap {
 public:
  LinearMap(const Linear& linear, Workspace& workspace, Index dim, Index capacity)
      : backend_(workspace.backend()), dim_(dim), rank_(linear.right.rows()), lower_(linear.lower) {
    if (linear.diagonal.size() > 0) diagonal_ = workspace.reals(flatten(linear.diagonal));
    if (linear.left.size() > 0) left_ = workspace.reals(flatten(linear.left));
    if (rank_ == 0) return;
    right_ = workspace.reals(flatten(linear.right));
    projected_ = workspace.batch(rank_, capacity);
  }

  void apply(Index draws, const Batch& in, const Batch& out) const {
    if (right_) backend_.run(kernels::Multiply{draws, rank_, dim_, right_, false, in, projected_});
    if (left_) {
      backend_.run(kernels::Multiply{draws, dim_, right_ ? rank_ : dim_, left_, lower_,
                                     right_ ? projected_ : in, out});
    }
    if (diagonal_) {
      backend_.run(kernels::ScaleRows{{draws, dim_}, diagonal_, in, out, left_ ? out : Batch{}});
    }
  }

  /// right * in, from the last call.
  [[nodiscard]] const Batch& projected() const { return projected_; }

 private:
  Backend& backend_;
  Index dim_;
  Index rank_;
  bool lower_;
  kernels::Reals diagonal_;
  kernels::Reals left_;
  kernels::Reals right_;
  Batch projected_;
};

class LocationScaleSampler final : public Sampler {
 public:
  LocationScaleSampler(const Distribution& q, Workspace& workspace, const Sampled& sampled)
      : backend_(workspace.backend()),
        dim_(q.dim()),
        first_of_base_(dim_ + size_of(q.scale_parameters())),
        rule_(sampled.rule),
        base_learns_(!q.base_parameters().empty()),
        scale_(q),
        forward_(scale_.matrix(), workspace, dim_, sampled.capacity),
        base_(bind_base(q, scale_.log_determinant(), workspace, sampled)) {
    if (!sampled.gradient) return;
    const Index capacity = sampled.capacity;
    const Linear& s = scale_.matrix();
    const Index rank = s.right.rows();
    coefficients_ = workspace.batch(kernels::kCoefficientRows, capacity);
    location_sums_.emplace(workspace, dim_, capacity);
    if (s.diagonal.size() > 0) diagonal_sums_.emplace(workspace, dim_, capacity);
    if (s.left.size() > 0) whole_sums_.emplace(workspace, dim_, s.left.cols(), capacity, s.lower);
    if (rank > 0) mirrored_sums_.emplace(workspace, dim_, rank, capacity, false);
    if (rank > 0 || base_learns_) transposed_.emplace(s.transposed(), workspace, dim_, capacity);
    if (sampled.needs_pull()) {
      inverse_.emplace(scale_.inverse_transposed(), workspace, dim_, capacity);
      coefficient_sums_.emplace(workspace, kernels::kScoreRow + 1, capacity);
    }
    if (transposed_ || inverse_) scratch_ = workspace.batch(dim_, capacity);
  }

  void transform(const Chunk& c) override {
    u_ = base_->transform(c);
    forward_.apply(c.draws, u_, c.deviation);
  }

  void accumulate(const Chunk& c, kernels::Coefficients from) override {
    const kernels::DrawStage shape{c.draws, dim_};
    if (from.path != nullptr || inverse_ || base_learns_) {
      backend_.run(kernels::WeighGradient{shape, rule_, from, coefficients_, c.gradient});
    }
    if (transposed_ && base_learns_) {
      transposed_->apply(c.draws, c.gradient, scratch_);
      base_->accumulate(c.draws, coefficients_, scratch_);
    }
    if (inverse_) {
      inverse_->apply(c.draws, base_->pull(c), scratch_);
      backend_.run(kernels::AddPull{shape, coefficients_, scratch_, c.gradient});
    }
    if (coefficient_sums_) coefficient_sums_->add(c.draws, coefficients_);
    if (location_sums_) location_sums_->add(c.draws, c.gradient);
    if (diagonal_sums_) diagonal_sums_->add(c.draws, c.gradient, u_);
    if (whole_sums_)
      whole_sums_->add(c.draws, c.gradient, mirrored_sums_ ? forward_.projected() : u_);
    if (transposed_ && mirrored_sums_) {
      transposed_->apply(c.draws, c.gradient, scratch_);
      mirrored_sums_->add(c.draws, u_, transposed_->projected());
    }
  }

  void gradient(Index groups, double multiplier, const AddTerm& add) const override {
    const double unit = multiplier / static_cast<double>(groups);
    const auto address = [](const auto& sums) -> const SlottedSums* {
      return sums ? &*sums : nullptr;
    };
    const std::array of_scale{address(diagonal_sums_), address(whole_sums_),
                              address(mirrored_sums_)};
    for (Index i = 0; i < dim_; ++i) add({i, unit, address(location_sums_), i});
    scale_.chain([&](Index parameter, double weight, ScaleSum sum, Index position) {
      if (sum != ScaleSum::entropy) {
        add({dim_ + parameter, unit * weight, of_scale[static_cast<std::size_t>(sum)], position});
      } else if (coefficient_sums_) {
        add({dim_ + parameter, -unit * weight, &*coefficient_sums_, kernels::kScoreRow});
      } else {
        // Under the total derivative, each group's score coefficients sum to -1.
        add({dim_ + parameter, multiplier * weight});
      }
    });
    base_->gradient([&](const GradientTerm& term) {
      add({first_of_base_ + term.entry, unit * term.weight, term.sums, term.position});
    });
  }

 private:
  Backend& backend_;
  Index dim_;
  Index first_of_base_;
  kernels::Rule rule_;
  bool base_learns_;
  Scale scale_;
  LinearMap forward_;
  std::unique_ptr<Base> base_;
  std::optional<LinearMap> transposed_;
  std::optional<LinearMap> inverse_;
  Batch u_;
  Batch coefficients_;
  Batch scratch_;
  std::optional<RowTotals> coefficient_sums_;
  std::optional<RowTotals> location_sums_;
  std::optional<RowTotals> diagonal_sums_;
  std::optional<OuterTotals> whole_sums_;
  std::optional<OuterTotals> mirrored_sums_;
};

}  // namespace

std::unique_ptr<Sampler> bind_sampler(const Distribution& q, Workspace& workspace,
                                      const Sampled& sampled) {
  if (q.is_discrete()) return bind_discrete(q, workspace, sampled);
  return std::make_unique<LocationScaleSampler>(q, workspace, sampled);
}

std::vector<double> dense_scale(const Distribution& q) {
  return flatten(Scale(q).matrix().dense());
}

void add_dense_gradient(const Distribution& q, const DenseGradient& dense, double weight,
                        std::vector<double>& gradient) {
  const Scale scale(q);
  Eigen::Map<Vector>(gradient.data(), q.dim()) += weight * as_vector(dense.location);
  const auto sums = scale.sums_of(as_rows(dense.scale, q.dim()));
  scale.chain([&](Index parameter, double slope, ScaleSum sum, Index position) {
    gradient[to_size(q.dim() + parameter)] +=
        weight * slope * sums[static_cast<std::size_t>(sum)][to_size(position)];
  });
}

}  // namespace cuelbo::detail
