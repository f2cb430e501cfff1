// A regression with classes, weights, censoring, extra zeros or degrees of freedom, and no groups.
#include <numeric>

#include "models/general/general_graph.hpp"
#include "models/laws/row_program.hpp"

namespace cuelbo::detail {
namespace {

class GeneralModel final : public Density, public Pointwise {
 public:
  GeneralModel(ModelInfo own, GeneralRows rows, Priors priors, Priors vague = {},
               std::vector<StatedPrior> stated = {})
      : Density(std::move(own)),
        rows_(std::move(rows)),
        priors_(std::move(priors)),
        vague_(std::move(vague)),
        stated_(std::move(stated)),
        graph_(lower_general(rows_, priors_)) {}

  [[nodiscard]] std::unique_ptr<Evaluator> bind(Backend& backend) const override {
    return density_of(graph_).bind(backend);
  }
  [[nodiscard]] double cost() const override { return density_of(graph_).cost(); }
  [[nodiscard]] Workload draw_workload() const override {
    return density_of(graph_).draw_workload();
  }

  [[nodiscard]] Abilities abilities() const override {
    const ResponseLaw& law = *rows_.law;
    const bool is_concave = law.is_concave && (law.extras.empty() || has_ample_rows(rows_)) &&
                            std::ranges::none_of(priors_, [](const NamedDensity& own) {
                              return own.density.form == kernels::PriorDensity::Form::student;
                            });
    return {.likelihood = true,
            .rows = size_of(rows_.seen.response),
            .log_concave = is_concave && (law.extras.empty() || stated_.empty()),
            .concave_unless_strained = is_concave,
            .has_shelf = law.traits.has_shelf()};
  }

  [[nodiscard]] Guess guess(Backend& /*backend*/) const override {
    Normal mode = find_mode(rows_, priors_);
    // Where a nuisance levels off, its curvature says nothing of its posterior.
    for (Index j = rows_.coefficients(); j < dim(); ++j)
      mode.factor.row(j) /= std::max(mode.factor.row(j).norm(), 1.0);
    return {flatten(mode.mean), flatten(mode.factor)};
  }

  [[nodiscard]] bool derives() const override {
    return rows_.law->gaps() > 0 || rows_.law->form.zero_inflated;
  }
  [[nodiscard]] std::vector<double> constrain(std::span<const double> draws,
                                              std::span<const double> /*tuned*/) const override {
    return flatten(
        constrain_general(as_columns(draws, dim()), *rows_.law, rows_.coefficients(), priors_)
            .transpose());
  }

  [[nodiscard]] std::vector<StatedPrior> stated_priors() const override { return stated_; }
  [[nodiscard]] std::optional<Model> under_vague_priors() const override {
    return made_of(rows_, vague_);
  }
  [[nodiscard]] std::vector<NamedDensity> priors() const override { return priors_; }
  [[nodiscard]] Matrix prior_coordinates(Matrix unknowns) const override {
    return with_cuts(std::move(unknowns), *rows_.law, rows_.coefficients());
  }
  [[nodiscard]] std::optional<Model> with_priors(
      std::span<const kernels::PriorDensity> densities) const override {
    return made_of(rows_, with_densities(priors_, densities));
  }

  [[nodiscard]] std::shared_ptr<const Predictive> predictive(
      const WeightedSample& /*sample*/) const override {
    return std::make_shared<const Predictive>(keep_law("regression", rows_.law->form));
  }

  [[nodiscard]] const Pointwise* pointwise() const override { return this; }
  [[nodiscard]] const ObservedRows& observed() const override { return rows_.seen; }
  void visit(Index block, const Matrix& unknowns, const UseRow& use) const override {
    const auto [first, count] = rows_in(block);
    std::vector<Index> places(to_size(count));
    std::iota(places.begin(), places.end(), first);
    const GeneralRows some = rows_.pick(places);
    const RowProgram program(*some.law, some.seen);
    RowEvaluator evaluator;
    RowEvaluator::Cells inputs = evaluator.inputs(program, unknowns.cols());
    for (Index output = 0; output < program.outputs; ++output) {
      auto etas = inputs.middleRows(output * count, count);
      etas = as_rows(some.design, some.features) *
             unknowns.middleRows(output * some.features, some.features);
      if (!some.offset.empty()) etas.colwise() += as_vector(some.offset);
    }
    inputs.bottomRows(program.nuisances) = unknowns.bottomRows(program.nuisances);
    const RowEvaluator::Cells logs = evaluator.run();
    for (Index i = 0; i < count; ++i) use(first + i, logs.row(i) / some.seen.count_of(i));
  }
  [[nodiscard]] std::optional<Model> without_row(Index row) const override {
    GeneralRows less = rows_;
    less.seen = rows_.seen.less_one_of(row);
    return made_of(std::move(less), priors_);
  }

 private:
  [[nodiscard]] Model made_of(GeneralRows rows, Priors priors) const {
    return Model(std::make_shared<GeneralModel>(info(), std::move(rows), std::move(priors), vague_,
                                                stated_));
  }

  GeneralRows rows_;
  Priors priors_;
  Priors vague_;
  std::vector<StatedPrior> stated_;
  Model graph_;
};

}  // namespace

Model make_general_model(const Source& source) {
  GeneralRegression r = specify_general(source);
  r.finish();
  return Model(std::make_shared<GeneralModel>(std::move(r.info), std::move(r.rows),
                                              std::move(r.priors), std::move(r.vague_priors),
                                              std::move(r.chooser.stated)));
}

}  // namespace cuelbo::detail
