#include "sweep/scorer.hpp"

#include <algorithm>

#include "estimate/importance.hpp"
#include "sweep/efforts.hpp"

namespace cuelbo::detail {
namespace {

using kernels::SweptResult;
using State = Score::State;

constexpr Index kLeastScreenPairs = 64;
constexpr Index kMostScreenPairs = 1024;
constexpr Index kPartPairs = 512;
/// A batch is run once its designs, or its results, come to this many doubles.
constexpr Index kBatchNumbers = Index{1} << 22;

SweptResult pool(std::span<const SweptResult> parts) {
  SweptResult all = parts[0];
  for (const SweptResult& part : parts.subspan(1)) {
    all.done = all.done && part.done;
    all.pairs += part.pairs;
    all.weights += part.weights;
    all.weight_squares += part.weight_squares;
    all.logs += part.logs;
    all.log_squares += part.log_squares;
    all.draw_squares += part.draw_squares;
  }
  return all;
}

Score score_of(const SweptResult& r) {
  if (r.pairs == 0)
    return {
        .value = r.value, .error = r.error, .elbo = r.elbo, .elbo_error = 0, .state = State::ok};
  const auto error_of_mean = [&](double sum, double squares) {
    return std::sqrt(std::max(squares - sum * sum / r.pairs, 0.0) / (r.pairs - 1) / r.pairs);
  };
  const double mean = r.weights / r.pairs;
  Score score{.value = r.value + std::log(mean),
              .error = error_of_mean(r.weights, r.weight_squares) / mean,
              .elbo = r.tabulated ? r.elbo : r.value + r.logs / r.pairs,
              .elbo_error = r.tabulated ? r.error : error_of_mean(r.logs, r.log_squares),
              .ess = 4 * r.weights * r.weights / r.draw_squares,
              .samples = 2 * r.pairs};
  // So few draws cannot show a tail, so they are trusted only if their weights are nearly equal.
  score.state = score.ess >= 0.5 * score.samples && score.error <= 4 * kScreenError
                    ? State::ok
                    : State::unreliable;
  return score;
}

Score judge(std::span<const SweptResult> parts, std::span<const double> log_weights) {
  const SweptResult all = pool(parts);
  Score score = score_of(all);
  if (!all.done || !std::isfinite(score.value + score.elbo)) return {};
  if (score.samples > 0 && !log_weights.empty()) {
    const Evidence tail = summarise_weights(log_weights);
    score.pareto_k = tail.pareto_k.value_or(kernels::kNotANumber);
    score.ess = tail.ess;
    score.state = tail.reliable ? State::ok : State::unreliable;
    // A table leaves so little scatter that what no draw reached matters: about one pair's share.
    if (all.tabulated) score.error = std::hypot(score.error, 1 / all.pairs);
  }
  return score;
}

}  // namespace

void Scorer::start(Effort effort, std::string& records) {
  effort_ = effort;
  records_ = &records;
}

bool Scorer::looks_closely() const {
  // Repeats that will all be reported get their close look at once, and most need no other.
  return effort_ == Effort::refined ||
         (effort_ == Effort::screened && (space_.repeats || space_.differ) && !options_.top);
}

void Scorer::add(std::uint64_t tag, const Key& key, const Score& so_far) {
  if (effort_ >= Effort::rough_fit) {
    to_fit_.push_back({tag, key});
    return;
  }
  if (const auto failure = failure_of([&] { enqueue(tag, key, so_far); }))
    add_failure(*records_, tag, effort_, *failure);
  const Index per_task = looks_closely() ? 2 * kPartPairs : effort_ == Effort::averaged ? 256 : 32;
  if (numbers_ > kBatchNumbers || size_of(tasks_) * per_task > kBatchNumbers) finish();
}

void Scorer::enqueue(std::uint64_t tag, const Key& key, const Score& so_far) {
  const auto add_problem = [&](std::shared_ptr<const Problem> made) {
    numbers_ += made->footprint();
    problems_.push_back(std::move(made));
    return size_of(problems_) - 1;
  };
  Index design = 0;
  if (std::shared_ptr<const Problem> own = space_.own_problem(key)) {
    design = add_problem(std::move(own));
  } else if (const auto entry = design_of_base_.find(key.base); entry != design_of_base_.end()) {
    design = entry->second;
  } else {
    design = add_problem(space_.problem(key.base));
    design_of_base_.emplace(key.base, design);
  }
  const Problem& problem = *problems_[to_size(design)];
  const Index first_column = size_of(columns_);
  problem.choose_columns(key, columns_);
  const Index count = size_of(columns_) - first_column;
  const bool sampled = problem.design.method == kernels::SweepMethod::sampled;
  const bool is_wide = count > most_swept_columns(!sampled);
  if (problem.numbers.empty() || is_wide) {
    columns_.resize(to_size(first_column));
    if (effort_ != Effort::averaged && looks_quickly(space_) && !is_wide) {
      to_fit_.push_back({tag, key});
    } else {
      add_record(*records_, tag, bytes_of_one(Score{.effort = effort_}));
    }
    return;
  }

  const bool refines = sampled && effort_ == Effort::refined;
  const double wanted = refines ? 0.65 * so_far.samples *
                                      std::pow(so_far.error / options_.target_error, 2) / kPartPairs
                                : 0;
  // A table for the extra stratifies the draws, so it needs only enough to cover its tails.
  const double fewest = problem.design.extras == 1 ? 1 / (options_.target_error * kPartPairs) : 2;
  const Index parts =
      refines ? static_cast<Index>(std::ceil(std::min(std::max(wanted, fewest), 256.0))) : 1;
  waiting_.push_back({tag, observed_by(problem.info.observations), tasks_.size(), to_size(parts)});
  for (Index part = 0; part < parts; ++part) {
    // Fresh draws, since a model may have been chosen for the luck of its first ones.
    tasks_.push_back({design, first_column, count, sampled ? key.hash() : 0,
                      refines ? kMostScreenPairs + part * kPartPairs : 0});
  }
}

void Scorer::place_designs() {
  if (problems_ == placed_) return;
  placed_.clear();
  resident_.reset();
  std::vector<double> numbers;
  std::vector<kernels::SweptDesign> designs;
  batch_.most_stride = 0;
  for (const auto& problem : problems_) {
    designs.push_back(problem->moved_to(size_of(numbers)));
    numbers.insert(numbers.end(), problem->numbers.begin(), problem->numbers.end());
    if (problem->design.method == kernels::SweepMethod::sampled)
      batch_.most_stride = std::max(batch_.most_stride, problem->design.stride);
  }
  batch_.designs = resident_.copy_of<kernels::SweptDesign>(designs);
  auto* placed = resident_.copy_of<double>(numbers);
  batch_.numbers = placed;
  batch_.single = session_.backend().single();
  batch_.working =
      batch_.single && batch_.most_stride > 0 ? resident_.reals(numbers) : kernels::Reals{placed};
  placed_ = problems_;
}

void Scorer::finish() {
  const double target = effort_ == Effort::full_fit || looks_closely()
                            ? options_.target_error
                            : std::max(options_.target_error, kScreenError);
  *records_ += fit_one_by_one(session_, space_, std::exchange(to_fit_, {}), effort_,
                              {.seed = options_.seed, .k = 1, .target_error = target});
  if (!tasks_.empty()) {
    constexpr Index kMostScratch = Index{1} << 26;
    place_designs();
    Workspace& workspace = session_.workspace();
    workspace.reset();
    const bool refines = looks_closely();
    kernels::SweepBatch& b = batch_;
    b.tasks = size_of(tasks_);
    b.task = workspace.copy_of<kernels::SweptTask>(tasks_);
    b.columns = workspace.copy_of<std::int32_t>(columns_);
    b.most_columns = std::ranges::max(tasks_, {}, &kernels::SweptTask::columns).columns;
    b.seed = options_.seed;
    b.target_error = kScreenError;
    b.least_pairs = refines ? kPartPairs : kLeastScreenPairs;
    b.most_pairs = refines ? kPartPairs : kMostScreenPairs;
    b.tabulates = refines;
    b.warps = std::min(
        {session_.backend().concurrency(), b.tasks, kMostScratch / b.scratch_doubles() + 1});
    b.scratch = workspace.array<double>(b.warps * b.scratch_doubles());
    b.results = workspace.array<SweptResult>(b.tasks);
    const Index moment_count =
        effort_ == Effort::screened && !refines ? 0 : b.tasks * b.most_unknowns();
    const Index weight_count = refines && b.most_stride > 0 ? b.tasks * 2 * kPartPairs : 0;
    b.moments = moment_count > 0 ? workspace.array<kernels::WeightedSums>(moment_count) : nullptr;
    b.log_weights = weight_count > 0 ? workspace.array<double>(weight_count) : nullptr;
    session_.backend().sweep(b);

    const auto fetch = [&]<class T>(const T* from, Index count) {
      return count > 0 ? workspace.fetch(from, count) : std::vector<T>();
    };
    const auto results = fetch(b.results, b.tasks);
    const auto moments = fetch(b.moments, moment_count);
    const auto log_weights = fetch(b.log_weights, weight_count);
    const auto part_of = [&](const auto& all, const Waiting& model) {
      const std::size_t each = all.size() / tasks_.size();
      return std::span(all).subspan(model.first_task * each, model.tasks * each);
    };
    std::vector<Score> scores(waiting_.size());
    // Only the weights' tails take long enough to share among threads.
    const Index shares = log_weights.empty() ? 1 : size_of(waiting_);
    session_.backend().side_by_side(shares, [&](Index share) {
      for (std::size_t i = to_size(share); i < waiting_.size(); i += to_size(shares))
        scores[i] = judge(part_of(results, waiting_[i]), part_of(log_weights, waiting_[i]));
    });
    for (std::size_t i = 0; i < waiting_.size(); ++i)
      record(waiting_[i], scores[i], part_of(results, waiting_[i]), part_of(moments, waiting_[i]));
  }
  waiting_.clear();
  tasks_.clear();
  columns_.clear();
  problems_.clear();
  design_of_base_.clear();
  numbers_ = 0;
}

void Scorer::record(const Waiting& model, Score score, std::span<const SweptResult> results,
                    std::span<const kernels::WeightedSums> moments) {
  const double weights = pool(results).weights;
  score.observed = model.observed;
  score.effort = effort_;
  std::vector<MeanAndSd> posterior;
  const kernels::SweptTask& task = tasks_[model.first_task];
  const std::size_t dim = to_size(task.columns + problems_[to_size(task.design)]->design.extras);
  for (std::size_t j = 0; score.has_value() && !moments.empty() && j < dim; ++j) {
    double mean = 0;
    double square = 0;
    for (std::size_t at = j; at < moments.size(); at += moments.size() / results.size()) {
      mean += moments[at].sum / weights;
      square += moments[at].squares / weights;
    }
    posterior.push_back({moments[j].centre + mean, std::sqrt(std::max(square - mean * mean, 0.0))});
  }
  add_record(*records_, model.tag, bytes_of_one(score), bytes_of<MeanAndSd>(posterior));
}

}  // namespace cuelbo::detail
