#pragma once

#include <algorithm>
#include <variant>

#include "latent/stage.hpp"
#include "runtime/backend.hpp"

namespace cuelbo::test {

/// The CPU, posing as a GPU so that models share out their work as they would on one. It reaches
/// sizes that a simulator cannot, and counts what it is asked to do.
class StandInCard final : public detail::Backend {
 public:
  using Index = kernels::Index;

  /// By default it is as wide as an H100.
  explicit StandInCard(Index warps = Index{132} * 32) : Backend(Precision::f64), warps_(warps) {}

  /// How many times it ran a latent model's stage of this type.
  template <class S>
  [[nodiscard]] Index launches() const {
    return std::ranges::count_if(stages_, [](const kernels::LatentStage& stage) {
      return std::holds_alternative<S>(stage.chosen);
    });
  }
  /// The last of those.
  template <class S>
  [[nodiscard]] S last() const {
    S found{};
    for (const kernels::LatentStage& stage : stages_) {
      if (const S* own = std::get_if<S>(&stage.chosen)) found = *own;
    }
    return found;
  }

  [[nodiscard]] Device device() const override { return Device::cuda; }
  [[nodiscard]] Index concurrency() const override { return warps_; }
  void run_latent(const kernels::LatentStage& stage) override {
    stages_.push_back(stage);
    cpu_->run_latent(stage);
  }

  [[nodiscard]] std::string hardware() const override { return cpu_->hardware(); }
  detail::Buffer allocate(std::size_t bytes) override { return cpu_->allocate(bytes); }
  detail::Buffer share(std::span<const double> host) override { return cpu_->share(host); }
  void upload(void* to, const void* from, std::size_t bytes) override {
    cpu_->upload(to, from, bytes);
  }
  void download(void* to, const void* from, std::size_t bytes) override {
    cpu_->download(to, from, bytes);
  }
  void zero(void* to, std::size_t bytes) override { cpu_->zero(to, bytes); }
  void run(const kernels::Stage& stage) override { cpu_->run(stage); }
  void run_neural(const kernels::NeuralStage& stage) override { cpu_->run_neural(stage); }
  std::unique_ptr<detail::Executable> load(const kernels::Program& program) override {
    return cpu_->load(program);
  }
  void sweep(const kernels::SweepBatch& batch) override { cpu_->sweep(batch); }
  std::vector<std::int32_t> rank(std::span<const double> keys) override { return cpu_->rank(keys); }
  [[nodiscard]] Index chunk_draws(Index rows) const override { return cpu_->chunk_draws(rows); }
  [[nodiscard]] Index row_splits(Index rows, Index features, Index draws) const override {
    return cpu_->row_splits(rows, features, draws);
  }

 private:
  Index warps_;
  std::unique_ptr<detail::Backend> cpu_ = detail::make_host_backend();
  std::vector<kernels::LatentStage> stages_;
};

}  // namespace cuelbo::test
