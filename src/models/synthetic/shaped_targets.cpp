#include "base/require.hpp"
#include "core/target.hpp"

namespace cuelbo {
namespace detail {
namespace {

class ShapedEvaluator final : public Evaluator {
 public:
  ShapedEvaluator(Backend& backend, const kernels::Reshape& reshape)
      : backend_(backend), reshape_(reshape) {}

  void prepare(Workspace& workspace, const Evaluation& e) override {
    normal_ = expand_normal(workspace, std::vector<double>(e.centre.size(), 0),
                            std::vector<double>(e.centre.size(), 1), e.centre);
    reshape_.centre[0] = e.centre[0];
    reshape_.centre[1] = e.centre[1];
  }

  void evaluate(const Chunk& chunk) override {
    add_normal(backend_, normal_, chunk);
    reshape_.draws = chunk.draws;
    reshape_.deviation = chunk.deviation;
    reshape_.log_weights = chunk.log_weights;
    reshape_.gradient = chunk.gradient;
    backend_.run(reshape_);
  }

 private:
  Backend& backend_;
  kernels::NormalDensity normal_;
  kernels::Reshape reshape_;
};

class ShapedTarget final : public Density {
 public:
  ShapedTarget(ModelInfo info, kernels::Shape shape, double size) : Density(std::move(info)) {
    reshape_.rows = 2;
    reshape_.shape = shape;
    reshape_.size = size;
  }

  [[nodiscard]] std::unique_ptr<Evaluator> bind(Backend& backend) const override {
    return std::make_unique<ShapedEvaluator>(backend, reshape_);
  }

  [[nodiscard]] double cost() const override { return static_cast<double>(dim()); }

 private:
  kernels::Reshape reshape_;
};

Model make_shaped(std::string_view name, std::size_t dim, kernels::Shape shape, double size) {
  require_between<std::size_t>("dim", dim, 2, 1 << 20);
  return Model(std::make_shared<ShapedTarget>(describe_synthetic(name, dim), shape, size));
}

}  // namespace
}  // namespace detail

Model make_two_mode_target(std::size_t dim, double distance) {
  detail::require_between("distance", distance, 0.0, 1e3);
  return detail::make_shaped("two_mode_target", dim, kernels::Shape::two_modes, distance / 2);
}

Model make_banana_target(std::size_t dim, double bend) {
  detail::require_between("bend", bend, -1e3, 1e3);
  return detail::make_shaped("banana_target", dim, kernels::Shape::banana, bend);
}

}  // namespace cuelbo
