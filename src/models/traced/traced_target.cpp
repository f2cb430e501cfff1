#include "models/traced/traced_target.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "core/known_data.hpp"
#include "core/pointwise.hpp"
#include "core/session.hpp"
#include "core/target.hpp"
#include "cuda/traced_grid.hpp"
#include "cuelbo/error.hpp"
#include "estimate/points.hpp"
#include "models/traced/law.hpp"
#include "runtime/relay.hpp"
#include "traced/frame.hpp"

namespace cuelbo::detail {
namespace {

/// q's centre, then the tuned values.
const double* put_inputs(Workspace& workspace, std::span<const double> centre,
                         std::span<const double> tuned) {
  std::vector<double> inputs(centre.begin(), centre.end());
  inputs.insert(inputs.end(), tuned.begin(), tuned.end());
  return workspace.copy_of<double>(inputs);
}

class TracedEvaluator final : public Evaluator {
 public:
  TracedEvaluator(const CompiledDensity& density, Index rows, Backend& backend)
      : density_(density), rows_(rows), resident_(backend) {
    const Constants& constants = density.constants;
    if (!backend.single()) shared_ = backend.share(constants.data);
    frame_.data =
        backend.single() ? resident_.reals(constants.data) : kernels::Reals{shared_.get()};
    if (!constants.indices.empty())
      frame_.indices = resident_.copy_of<std::int32_t>(constants.indices);
  }

  void prepare(Workspace& workspace, const Evaluation& e) override {
    frame_.unknowns = size_of(e.centre);
    frame_.inputs = frame_.unknowns + size_of(e.tuned);
    frame_.centre = put_inputs(workspace, e.centre, e.tuned);
    frame_.chosen = e.rows.empty() ? nullptr : workspace.copy_of(e.rows);
    frame_.chosen_count = size_of(e.rows);
    frame_.row_weight =
        e.rows.empty() ? 1 : static_cast<double>(rows_) / static_cast<double>(e.rows.size());
    frame_.weight = e.likelihood_weight;
    // The program that differentiates needs at least as much as the other.
    frame_.scratch = workspace.array<char>(loaded(e.gradient).scratch_bytes(e.capacity));
  }

  void evaluate(const Chunk& chunk) override {
    frame_.draws = chunk.draws;
    frame_.deviation = chunk.deviation;
    frame_.log_weights = chunk.log_weights;
    frame_.log_likelihoods = chunk.log_likelihoods;
    frame_.gradient = chunk.gradient;
    frame_.tuned_gradient = chunk.tuned_gradient;
    loaded(static_cast<bool>(chunk.gradient)).run(frame_);
  }

 private:
  const Executable& loaded(bool gradient) {
    std::unique_ptr<Executable>& executable = gradient ? with_gradient_ : without_;
    if (executable) return *executable;
    const kernels::Program& program = gradient ? density_.gradient : density_.value;
    if (Relay* relay = resident_.backend().relay())
      executable = relay->load(program, density_.constants.data, density_.constants.indices);
    if (!executable) executable = resident_.backend().load(program);
    return *executable;
  }

  const CompiledDensity& density_;
  Index rows_;
  Workspace resident_;
  Buffer shared_;
  std::unique_ptr<Executable> with_gradient_;
  std::unique_ptr<Executable> without_;
  kernels::Frame frame_;
};

class TracedTarget final : public Density, public Pointwise, public KnownData {
 public:
  explicit TracedTarget(TracedModel model)
      : Density(std::move(model.info)),
        terms_(model.terms),
        seen_{.response = std::move(model.response)},
        abilities_{.likelihood = !model.terms.likelihoods.empty(),
                   .rows = model.rows,
                   .by_user = true,
                   .normalised = model.normalised},
        too_fine_(std::move(model.too_fine)),
        tuned_(std::move(model.tuned)),
        names_(std::move(model.reported_names)),
        density_(compile_density(model.terms)),
        report_(model.reported.empty()
                    ? CompiledOutput{}
                    : compile_output(traced::join(model.reported), dim(), model.terms.inputs)) {}

  [[nodiscard]] std::unique_ptr<Evaluator> bind(Backend& backend) const override {
    if (backend.single() && !too_fine_.empty()) {
      throw InputError(in_quotes(too_fine_) +
                       " varies only in digits that f32 would lose; subtract its mean, or use f64");
    }
    return std::make_unique<TracedEvaluator>(density_, abilities_.rows, backend);
  }
  [[nodiscard]] Abilities abilities() const override { return abilities_; }
  [[nodiscard]] std::vector<double> initial_tuned() const override { return tuned_; }

  void add_data(Hash& hash) const override {
    hash.add_all(density_.constants.data).add_all(density_.constants.indices);
  }

  [[nodiscard]] double cost() const override {
    // The CPU cannot spread the choice of a scan's instructions over a tile.
    constexpr double kSerialFactor = 4;
    return cost_of(kernels::Loop::Order::any) +
           kSerialFactor * cost_of(kernels::Loop::Order::forward);
  }
  [[nodiscard]] Workload draw_workload() const override {
    const kernels::cuda::TracedGrid grid(density_.value);
    return {.operations = cost(),
            .span = cost_of(kernels::Loop::Order::any) /
                        static_cast<double>(grid.warps() * grid.most_splits()) +
                    cost_of(kernels::Loop::Order::forward),
            .compiles = true};
  }

  [[nodiscard]] bool derives() const override { return report_.program.outputs > 0; }
  [[nodiscard]] std::vector<std::string> reported() const override { return names_; }

  [[nodiscard]] std::vector<double> constrain(std::span<const double> draws,
                                              std::span<const double> tuned) const override {
    if (!derives()) return Target::constrain(draws, tuned);
    constexpr Index kCapacity = 64;
    const std::unique_ptr<Backend> host = make_host_backend();
    const std::unique_ptr<Executable> executable = host->load(report_.program);
    Workspace workspace(*host);
    kernels::Frame frame;
    frame.unknowns = dim();
    frame.inputs = dim() + size_of(tuned);
    frame.centre = put_inputs(workspace, std::vector<double>(to_size(dim())), tuned);
    frame.deviation = workspace.batch(dim(), kCapacity);
    frame.data = {host->share(report_.constants.data).get()};
    frame.indices = report_.constants.indices.data();
    frame.scratch = workspace.array<char>(executable->scratch_bytes(kCapacity));
    frame.outputs = workspace.batch(report_.program.outputs, kCapacity);

    std::vector<double> values;
    for (; !draws.empty(); draws = draws.subspan(to_size(frame.draws * dim()))) {
      frame.draws = std::min(size_of(draws) / dim(), kCapacity);
      workspace.put(frame.deviation, dim(), draws.first(to_size(frame.draws * dim())));
      executable->run(frame);
      const std::vector<double> part =
          workspace.fetch(frame.outputs, report_.program.outputs, frame.draws);
      values.insert(values.end(), part.begin(), part.end());
    }
    return values;
  }

  [[nodiscard]] const Pointwise* pointwise() const override {
    return abilities_.rows > 0 && size_of(seen_.response) == abilities_.rows && tuned_.empty()
               ? this
               : nullptr;
  }
  [[nodiscard]] const ObservedRows& observed() const override { return seen_; }
  /// Each row is a minibatch of its own, which evaluates the priors again.
  [[nodiscard]] double terms_per_row() const override { return 1 + static_cast<double>(dim()) / 2; }
  void visit(Index block, const Matrix& unknowns, const UseRow& use) const override {
    Session host(make_host_backend());
    TracedEvaluator evaluator(density_, abilities_.rows, host.backend());
    const std::vector<double> origin(to_size(dim()));
    const auto [first, count] = rows_in(block);
    for (Index row = first; row < first + count; ++row) {
      const PointValues at =
          evaluate_points(host, evaluator, {.centre = origin, .rows = {&row, 1}},
                          {unknowns.data(), to_size(unknowns.size())}, /*prior_alone=*/true);
      use(row, as_vector(at.log_likelihoods) / static_cast<double>(abilities_.rows));
    }
  }
  [[nodiscard]] std::optional<Model> without_row(Index row) const override {
    std::vector<double> kept(to_size(abilities_.rows), 1);
    kept[to_size(row)] = 0;
    TracedModel less{.info = info(),
                     .terms = terms_,
                     .rows = abilities_.rows,
                     .normalised = abilities_.normalised};
    for (Value& term : less.terms.likelihoods) term = times(traced::data("kept", kept), term);
    for (const Parameter& own : info().parameters) less.reported_names.push_back(own.name);
    return make_traced_model(std::move(less));
  }

 private:
  [[nodiscard]] double cost_of(kernels::Loop::Order order) const {
    constexpr Index kInstructionCost = 6;
    double total = 0;
    for (const kernels::Loop& loop : density_.value.loops) {
      for (const kernels::Instruction& step : loop.body)
        total += loop.order == order
                     ? static_cast<double>(loop.count * (kInstructionCost + step.depth))
                     : 0;
    }
    return total;
  }

  JointTerms terms_;
  ObservedRows seen_;
  Abilities abilities_;
  std::string too_fine_;
  std::vector<double> tuned_;
  std::vector<std::string> names_;
  CompiledDensity density_;
  CompiledOutput report_;
};

}  // namespace

Model make_traced_model(TracedModel model) {
  return Model(std::make_shared<TracedTarget>(std::move(model)));
}

}  // namespace cuelbo::detail
