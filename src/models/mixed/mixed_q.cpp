// A mixed model's q: the field given z, as the fitter and population sampling see it.
#include "models/mixed/mixed_q.hpp"

#include "infer/common/quantiles.hpp"
#include "models/mixed/field_integral.hpp"
#include "models/mixed/scale_priors.hpp"

namespace cuelbo::detail {
namespace {

/// Each group's effects, in their predictors' own units. A smooth's are not listed.
Table tabulate_effects(const MixedData& data, const Posterior& posterior, double ess,
                       double coverage) {
  const WeightedSample sample = posterior.sample();
  const std::vector<Marginal> marginals = posterior.marginals();
  const auto draws = as_columns(sample.values, data.layout.size);
  const Vector weights = as_vector(sample.weights);
  const double reach = sds_covering(coverage);
  ess = std::min(ess, 1 / weights.squaredNorm());
  std::array<std::vector<std::string>, 3> labels;
  std::vector<double> figures;
  for (const EffectTerm& term : data.layout.terms) {
    if (term.group->is_smooth()) continue;
    const Matrix change = term.to_own_units();
    const std::string group = term.group->label();
    for (Index block = 0; block < term.levels * term.outputs; ++block) {
      const Index first = term.effects_at(0, block);
      const Matrix own =
          draws.middleRows(first, term.width).transpose().lazyProduct(change.transpose());
      const Vector means = change * Vector::NullaryExpr(term.width, [&](Index j) {
                                      return marginals[to_size(first + j)].mean;
                                    }).eval();
      for (Index j = 0; j < term.width; ++j) {
        // The moments of all the draws are more exact than those of the ones that are kept.
        DrawnQuantiles shape(own.col(j), weights, ess);
        shape.mean = means[j];
        if ((change.row(j).array() != 0).count() == 1)
          shape.sd = change(j, j) * marginals[to_size(first + j)].sd;
        labels[0].push_back(group);
        labels[1].push_back(term.group->level(to_size(block / term.outputs)));
        labels[2].push_back(name_of_effect(*data.design, term.group->effects.columns[to_size(j)],
                                           to_size(block % term.outputs)));
        figures.insert(figures.end(), {shape.mean, shape.sd, shape.at(-reach), shape.at(reach)});
      }
    }
  }
  Table table;
  if (figures.empty()) return table;
  for (std::size_t j = 0; const char* name : {"group", "level", "term"})
    table.add_text(name, labels[j++]);
  for (Index j = 0; const char* name : {"effect", "sd", "low", "high"})
    table.add_numbers(name, flatten(as_columns(figures, 4).row(j++)));
  return table;
}

class MixedQ final : public ScoredField {
 public:
  MixedQ(const Job& job, const MixedData& data)
      : job_(job),
        data_(data),
        integral_(data.is_normal() ? integrate_normal_field(data) : sample_field(job, data)) {}

  Score score(const Vector& z) override { return integral_->score(z); }

  /// Signal and noise can trade places, and so can a slope within the groups and one between them.
  /// So the sds also start high and low.
  [[nodiscard]] std::vector<Vector> starts() const override {
    std::vector<Vector> all{data_.start.tail(data_.dim())};
    // A prior that pulls hard against that start may have a mode of its own.
    for (Index j = data_.law->gaps(); j < data_.dim(); ++j) {
      Prior prior;
      prior.density = data_.priors[to_size(data_.layout.coefficients + j)].density;
      if (std::abs(prior.density.at(all[0][j]).slope) < 2.5) continue;
      all.push_back(all[0]);
      all.back()[j] = prior.mode();
    }
    for (const double shift : {-2.5, 2.0}) {
      Vector z = all[0];
      for (const EffectTerm& term : data_.layout.terms) {
        for (Index output = 0; output < term.outputs; ++output)
          z.segment(term.scales_at(output), term.sds()).array() += shift;
      }
      if (shift > 0 && data_.law->traits.has_scale()) z[0] -= 1;
      all.push_back(std::move(z));
    }
    return all;
  }

  [[nodiscard]] Vector units() const override {
    const std::vector<double>& weights = data_.rows->seen.weights;
    const double rows =
        weights.empty() ? static_cast<double>(data_.field->rows()) : as_vector(weights).sum();
    Vector counts =
        Vector::Constant(data_.dim(), rows / static_cast<double>(1 + data_.law->gaps()));
    for (const EffectTerm& term : data_.layout.terms) {
      const auto count = static_cast<double>(term.group->is_smooth() ? term.width : term.levels);
      for (Index output = 0; output < term.outputs; ++output) {
        counts.segment(term.scales_at(output), term.sds()).setConstant(count);
        counts.segment(term.scales_at(output) + term.sds(), term.correlations())
            .setConstant(count / 6);
      }
    }
    return (counts.array() + 1).rsqrt();
  }

  void anchor() override { findings_ = integral_->anchor(modes[0]); }

  Weighed weigh(const Matrix& points, Random& random) override {
    const EffectsLayout& layout = data_.layout;
    const Index count = points.cols();
    Weighed all{Vector(count), Vector::Zero(count), Matrix::Zero(layout.dim, count),
                Matrix::Zero(layout.size, count)};
    Backend& backend = job_.session.backend();
    const Index workers =
        backend.device() == Device::cpu ? std::min(backend.concurrency(), count) : 1;
    while (size_of(samplers_) < workers) samplers_.push_back(integral_->sampler());
    const std::uint64_t seed = random();
    backend.side_by_side(workers, [&](Index worker) {
      Vector field;
      for (Index i = worker; i < count; i += workers) {
        Random own(seed, Purpose::evidence, i);
        all.log_joints[i] = samplers_[to_size(worker)](points.col(i), own, field);
        if (!std::isfinite(all.log_joints[i])) continue;
        auto unknowns = all.unknowns.col(i);
        unknowns.segment(layout.coefficients, points.rows()) = points.col(i);
        for (Index j = 0; const Index source : data_.field->sources) unknowns[source] = field[j++];
        all.values.col(i) = data_.constrain(unknowns.head(layout.dim));
      }
    });
    return all;
  }

  [[nodiscard]] double cost() override { return integral_->cost(); }

  /// A prior may be far wider than its posterior, and a plateau is found sooner from the mode.
  [[nodiscard]] PriorReach prior_reach() const override {
    return {.centres = modes[0].mean, .scales = Vector::Constant(data_.dim(), 2)};
  }
  [[nodiscard]] std::vector<std::string> reported() const override { return job_.model.reported(); }

  [[nodiscard]] Details describe(const Fitted& /*fitted*/, const Integral& integral) override {
    Details details{.findings = findings_};
    if (!integral.unknowns.has_draws()) return details;
    Table effects =
        tabulate_effects(data_, integral.unknowns, integral.evidence.ess, job_.options.coverage);
    if (effects.rows() > 0) details.tables.push_back({"effects", std::move(effects)});
    return details;
  }

 private:
  const Job& job_;
  const MixedData& data_;
  std::unique_ptr<FieldIntegral> integral_;
  std::vector<FieldIntegral::Sampler> samplers_;
  Findings findings_;
};

}  // namespace

std::unique_ptr<ScoredField> effects_given_scales(const Job& job, const MixedData& data) {
  return std::make_unique<MixedQ>(job, data);
}

}  // namespace cuelbo::detail
