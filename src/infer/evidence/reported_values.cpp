#include "infer/evidence/reported_values.hpp"

namespace cuelbo::detail {

ReportedValues::ReportedValues(const Model& model, std::span<const double> centre,
                               std::uint64_t seed)
    : model_(model), centre_(as_vector(centre)), origin_(constrain(centre_)) {
  if (model.target()->derives()) origin_ = origin_.array().isFinite().select(origin_, 0);
  Vector scale = Vector::Ones(origin_.size());
  for (Index i = 0; i < scale.size(); ++i) {
    if (is_relative(i)) scale[i] = origin_[i];
  }
  posterior_ = Posterior(model.reported(), origin_, scale, seed);
  if (!model.target()->abilities().log_concave)
    unknowns_.emplace(std::vector<std::string>(centre.size()), centre_,
                      Vector::Ones(centre_.size()), seed);
}

void ReportedValues::move_into(Integral& integral) {
  integral.posterior = std::move(posterior_);
  if (unknowns_) integral.unknowns = std::move(*unknowns_);
}

// Where it can, it never adds the centre, which would cost digits.
void ReportedValues::add(Matrix deviations, std::span<const double> log_weights,
                         const OffsetSums* sums) {
  if (unknowns_) unknowns_->add(deviations, log_weights);
  if (model_.target()->derives())
    deviations = constrain(deviations.colwise() + centre_).colwise() - origin_;
  for (Index i = 0; i < deviations.rows(); ++i) {
    if (!is_relative(i)) continue;
    for (double& value : deviations.row(i)) value = kernels::OffsetRule::relative_offset(value);
  }
  posterior_.add(std::move(deviations), log_weights, sums);
}

Matrix ReportedValues::constrain(const Matrix& points) const {
  const std::vector<double> values =
      model_.target()->constrain({points.data(), to_size(points.size())}, model_.tuned());
  return as_columns(values, size_of(values) / points.cols());
}

bool ReportedValues::is_relative(Index i) const {
  return !model_.target()->derives() && model_.info().parameters[to_size(i)].positive;
}

}  // namespace cuelbo::detail
