// The layers' effects, integrated given the trunk. One draw of them all would have a weight whose
// variance grows with the groups. Each group instead has its own estimate, on its own lattice about
// its conditional normal, and the product of those is still unbiased.
#pragma once

#include "models/mixed/field_normal.hpp"
#include "models/mixed/lattice.hpp"

namespace cuelbo::detail {

class LayerIntegrals {
 public:
  /// What one pass works on.
  struct Given {
    const FieldNormal& normal;
    const FieldPrior& prior;
    Vector nuisances;
    std::span<const Lattice> lattices;  ///< One for each layer.
    Random& random;
    /// From the normal's mean. Those after the layer are given, and the rest are scratch.
    Vector& deviations;
  };

  explicit LayerIntegrals(const MixedData& data) : data_(data), field_(*data.field) {}

  /// For each of a layer's groups, the log of its estimate. `chosen` gets the deviations of this
  /// layer and those below, at points that are chosen by their weights.
  Vector integrate(const Given& given, Index layer, Vector& chosen);
  /// The log likelihood, for a field with no layers.
  double sum_rows(const Vector& u, const Vector& nuisances);

 private:
  /// Sets a group's moves from its conditional mean, and the logs of its prior over their density.
  void place_points(const Given& given, Index layer, Index group, Eigen::Ref<RowMatrix> moves,
                    Eigen::Ref<Eigen::RowVectorXd> logs);
  Vector integrate_leaves(const Given& given, Vector& chosen);
  Vector integrate_parents(const Given& given, Index layer, Vector& chosen);

  const MixedData& data_;
  const EffectsField& field_;
  RowEvaluator evaluator_;
  Eigen::RowVectorXd scores_;
};

}  // namespace cuelbo::detail
