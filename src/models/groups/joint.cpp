#include "models/groups/joint.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "core/target.hpp"

namespace cuelbo::detail {
namespace {

class JointModel final : public Density {
 public:
  JointModel(Model graph, Model integrated)
      : Density(graph.info()), graph_(std::move(graph)), integrated_(std::move(integrated)) {}

  [[nodiscard]] std::unique_ptr<Evaluator> bind(Backend& backend) const override {
    return graph().bind(backend);
  }
  [[nodiscard]] double cost() const override { return graph().cost(); }
  [[nodiscard]] Workload draw_workload() const override { return graph().draw_workload(); }
  [[nodiscard]] Abilities abilities() const override {
    // An improper prior has no divergence from q.
    return {.likelihood = !info().observations.bayes_factor, .rows = graph().abilities().rows};
  }

  /// With every effect near 0.
  [[nodiscard]] Guess guess(Backend& backend) const override {
    const Guess fixed = density_of(integrated_).guess(backend);
    const Index count = size_of(fixed.mean);
    Guess all = Guess::cold(std::vector<double>(to_size(dim())));
    std::ranges::copy(fixed.mean, all.mean.begin());
    if (to_size(dim()) > kMaxFittedUnknowns) return all;
    all.cholesky = flatten(Guess::kColdSd * RowMatrix::Identity(dim(), dim()));
    for (Index i = 0; i < count; ++i) {
      std::copy_n(fixed.cholesky.begin() + i * count, count, all.cholesky.begin() + i * dim());
    }
    return all;
  }

  [[nodiscard]] bool derives() const override { return true; }
  [[nodiscard]] std::vector<std::string> reported() const override { return graph().reported(); }
  [[nodiscard]] std::vector<double> constrain(std::span<const double> draws,
                                              std::span<const double> tuned) const override {
    return graph().constrain(draws, tuned);
  }

  [[nodiscard]] std::vector<StatedPrior> stated_priors() const override {
    return integrated_.target()->stated_priors();
  }
  [[nodiscard]] std::optional<Model> under_vague_priors() const override {
    return integrated_.target()->under_vague_priors();
  }

  // Its first unknowns are those of the model with the effects integrated.
  [[nodiscard]] const Pointwise* pointwise() const override {
    return integrated_.target()->pointwise();
  }
  [[nodiscard]] std::shared_ptr<const Predictive> predictive(
      const WeightedSample& sample) const override {
    return integrated_.target()->predictive(sample);
  }
  [[nodiscard]] std::vector<NamedDensity> priors() const override {
    return integrated_.target()->priors();
  }
  [[nodiscard]] std::optional<Model> with_priors(
      std::span<const kernels::PriorDensity> priors) const override {
    return integrated_.target()->with_priors(priors);
  }

 private:
  [[nodiscard]] const Density& graph() const { return density_of(graph_); }

  Model graph_;
  Model integrated_;
};

}  // namespace

Model make_joint_model(Model graph, Model integrated) {
  return Model(std::make_shared<JointModel>(std::move(graph), std::move(integrated)));
}

}  // namespace cuelbo::detail
