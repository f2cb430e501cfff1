#include "families/base.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

namespace cuelbo::detail {
namespace {

using kernels::Batch;

/// What every base is built from.
struct Setting {
  const Distribution& q;
  Workspace& workspace;
  Sampled sampled;
  double log_normaliser;

  [[nodiscard]] Batch batch(Index rows) const { return workspace.batch(rows, sampled.capacity); }
  void run(const kernels::Stage& stage) const { workspace.backend().run(stage); }
};

class NormalBase final : public Base {
 public:
  explicit NormalBase(const Setting& setting) : s_(setting) {}

  Batch transform(const Chunk& c) override {
    const Index exact_rows = s_.sampled.exact_entropy ? s_.q.dim() : 0;
    s_.run(kernels::NormalBase{{c.draws, s_.q.dim() - exact_rows},
                               c.noise,
                               s_.log_normaliser + 0.5 * static_cast<double>(exact_rows),
                               c.log_weights});
    return c.noise;
  }
  [[nodiscard]] Batch pull(const Chunk& c) const override { return c.noise; }

 private:
  Setting s_;
};

class StudentBase final : public Base {
 public:
  explicit StudentBase(const Setting& setting)
      : s_(setting), pull_(s_.sampled.needs_pull() ? s_.batch(s_.q.dim()) : Batch{}) {}

  Batch transform(const Chunk& c) override {
    s_.run(kernels::StudentBase{
        {c.draws, s_.q.dim()}, c.noise, s_.q.size(), s_.log_normaliser, c.log_weights, pull_});
    return c.noise;
  }
  [[nodiscard]] Batch pull(const Chunk& /*chunk*/) const override { return pull_; }

 private:
  Setting s_;
  Batch pull_;
};

/// Parameters: the logits, then each component's means, then each one's log scales.
class MixtureBase final : public Base {
 public:
  explicit MixtureBase(const Setting& setting)
      : s_(setting),
        pull_(s_.batch(s_.q.dim())),
        shares_(s_.batch(size_of(s_.q.base_parameters()))),
        sums_(s_.workspace, size_of(s_.q.base_parameters()), s_.sampled.capacity) {
    const auto components = to_size(s_.q.size());
    const auto dim = to_size(s_.q.dim());
    const std::vector<double> weights = mixture_weights(s_.q);
    std::vector<double> log_peaks(components);
    std::vector<double> scales;
    for (const double log_scale : s_.q.base_parameters().last(components * dim)) {
      log_peaks[scales.size() / dim] -= log_scale;
      scales.push_back(std::exp(log_scale));
    }
    for (std::size_t c = 0; c < components; ++c) log_peaks[c] += std::log(weights[c]);
    state_ = {{0, s_.q.dim()},
              s_.q.size(),
              s_.workspace.reals(weights),
              s_.workspace.reals(log_peaks),
              s_.workspace.reals(s_.q.base_parameters().subspan(components, components * dim)),
              s_.workspace.reals(scales),
              {},
              s_.batch(s_.q.dim()),
              s_.batch(s_.q.size()),
              s_.batch(1)};
  }

  Batch transform(const Chunk& c) override {
    state_.draws = c.draws;
    state_.noise = c.noise;
    s_.run(kernels::MixtureBase{state_, s_.log_normaliser, c.log_weights});
    return state_.u;
  }
  [[nodiscard]] Batch pull(const Chunk& /*chunk*/) const override { return pull_; }

  void accumulate(Index draws, const Batch& coefficients, const Batch& cotangent) override {
    s_.run(kernels::MixtureGradient{state_, coefficients, cotangent, pull_, shares_});
    sums_.add(draws, shares_);
  }
  void gradient(const AddTerm& add) const override {
    for (Index i = 0; i < size_of(s_.q.base_parameters()); ++i) add({i, 1, &sums_, i});
  }

 private:
  Setting s_;
  kernels::MixtureState state_;
  Batch pull_;
  Batch shares_;
  RowTotals sums_;
};

/// Parameters: each layer's matrix, with the inverse tanh of its skews. Layers alternate in order.
class FlowBase final : public Base {
 public:
  explicit FlowBase(const Setting& setting)
      : s_(setting),
        dim_(s_.q.dim()),
        pull_(s_.sampled.needs_pull() ? s_.batch(dim_) : Batch{}),
        of_shifts_(s_.batch(dim_)),
        of_log_factors_(s_.batch(dim_)),
        of_skews_(s_.batch(dim_)) {
    const Index capacity = s_.sampled.capacity;
    for (Index l = 0; l < s_.q.size(); ++l) {
      const auto own =
          s_.q.base_parameters().subspan(to_size(l * dim_ * dim_), to_size(dim_ * dim_));
      std::vector<double> matrix(own.begin(), own.end());
      for (Index i = 0; i < dim_; ++i) matrix[at(i, i)] = std::tanh(matrix[at(i, i)]);
      const kernels::FlowLayer stage{{0, dim_},      s_.workspace.reals(matrix),
                                     l % 2 == 1,     {},
                                     s_.batch(dim_), s_.batch(dim_),
                                     s_.batch(dim_), s_.batch(dim_)};
      layers_.push_back({std::move(matrix),
                         stage,
                         s_.batch(dim_),
                         {s_.workspace, dim_, dim_, capacity, true},
                         {s_.workspace, dim_, dim_, capacity, true},
                         {s_.workspace, dim_, capacity}});
    }
  }

  Batch transform(const Chunk& c) override {
    s_.run(kernels::NormalBase{{c.draws, dim_}, c.noise, s_.log_normaliser, c.log_weights});
    if (pull_) s_.run(kernels::ScaleRows{{c.draws, dim_}, {}, c.noise, pull_});
    Batch x = c.noise;
    for (Layer& layer : layers_) {
      layer.stage.draws = c.draws;
      layer.stage.x = x;
      s_.run(kernels::FlowForward{layer.stage, layer.y, c.log_weights, pull_});
      x = layer.y;
    }
    return x;
  }
  [[nodiscard]] Batch pull(const Chunk& /*chunk*/) const override { return pull_; }

  void accumulate(Index draws, const Batch& coefficients, const Batch& cotangent) override {
    if (pull_) s_.run(kernels::AddPull{{draws, dim_}, coefficients, pull_, cotangent});
    for (std::size_t l = layers_.size(); l-- > 0;) {
      Layer& layer = layers_[l];
      s_.run(kernels::FlowBackward{layer.stage, coefficients, cotangent, of_shifts_,
                                   of_log_factors_, of_skews_});
      layer.bends.add(draws, of_shifts_, layer.stage.bowls);
      layer.stretches.add(draws, of_log_factors_, layer.stage.ramps);
      layer.skews.add(draws, of_skews_);
    }
  }

  void gradient(const AddTerm& add) const override {
    Index first = 0;
    for (const Layer& layer : layers_) {
      for (Index i = 0; i < dim_; ++i) {
        add({first + i * dim_ + i, 1 - std::pow(layer.matrix[at(i, i)], 2), &layer.skews, i});
        for (Index j = 0; j < i; ++j) {
          add({first + i * dim_ + j, 1, &layer.bends, i * dim_ + j});
          add({first + j * dim_ + i, 1, &layer.stretches, i * dim_ + j});
        }
      }
      first += dim_ * dim_;
    }
  }

 private:
  struct Layer {
    std::vector<double> matrix;
    kernels::FlowLayer stage;
    Batch y;
    OuterTotals bends;
    OuterTotals stretches;
    RowTotals skews;
  };

  [[nodiscard]] std::size_t at(Index row, Index column) const {
    return to_size(row * dim_ + column);
  }

  Setting s_;
  Index dim_;
  Batch pull_;
  Batch of_shifts_;
  Batch of_log_factors_;
  Batch of_skews_;
  std::vector<Layer> layers_;
};

}  // namespace

std::unique_ptr<Base> bind_base(const Distribution& q, double log_determinant, Workspace& workspace,
                                const Sampled& sampled) {
  const BaseForm form = q.traits().base;
  const Setting setting{
      q, workspace, sampled,
      log_determinant + base_log_normaliser(q.dim(), form == BaseForm::student ? q.size() : 0)};
  switch (form) {
    case BaseForm::student:
      return std::make_unique<StudentBase>(setting);
    case BaseForm::mixture:
      return std::make_unique<MixtureBase>(setting);
    case BaseForm::flow:
      return std::make_unique<FlowBase>(setting);
    case BaseForm::normal:
    case BaseForm::discrete:
      break;
  }
  return std::make_unique<NormalBase>(setting);
}

std::vector<double> mixture_weights(const Distribution& q) {
  const auto logits = q.base_parameters().first(to_size(q.size()));
  const double peak = std::ranges::max(logits);
  std::vector<double> weights;
  for (const double logit : logits) weights.push_back(std::exp(logit - peak));
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= total;
  return weights;
}

double base_log_normaliser(Index dim, Index degrees) {
  const auto half_dim = 0.5 * static_cast<double>(dim);
  if (degrees == 0) return 2 * half_dim * kernels::kHalfLogTwoPi;
  const double half = 0.5 * static_cast<double>(degrees);
  return 2 * half_dim * kernels::kHalfLogTwoPi + half_dim -
         (half + half_dim - 0.5) * std::log1p(half_dim / half) +
         kernels::stirling_remainder(half).value -
         kernels::stirling_remainder(half + half_dim).value;
}

}  // namespace cuelbo::detail
