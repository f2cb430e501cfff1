#include "cuelbo/variance.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "base/linear_algebra.hpp"
#include "base/require.hpp"
#include "core/dispatcher.hpp"
#include "core/options.hpp"
#include "cuelbo/names.hpp"
#include "estimate/enumeration.hpp"
#include "estimate/pipeline.hpp"

namespace cuelbo {
namespace detail {
namespace {

/// Repeated gradient estimates, one per column.
struct Repetitions {
  Matrix gradients;
  Index samples = 0;

  [[nodiscard]] Vector mean() const { return gradients.rowwise().mean(); }
  /// Each repeat's share of the variance; their mean is unbiased for it.
  [[nodiscard]] Eigen::ArrayXd spreads() const {
    const auto count = static_cast<double>(gradients.cols());
    return (gradients.colwise() - mean()).colwise().squaredNorm().transpose() * count / (count - 1);
  }
  [[nodiscard]] double variance_of_mean() const {
    return spreads().mean() / static_cast<double>(gradients.cols());
  }
};

class Comparer {
 public:
  Comparer(Session& session, const Model& model, const Distribution& q,
           const VarianceOptions& options)
      : session_(session), model_(model), q_(q), options_(options) {}

  void compare_at(Index k, VarianceReport& report) {
    std::vector<EstimatorVariance> rows;
    std::vector<EstimateOptions> measured;
    std::optional<Repetitions> reference;
    for (const Gradient gradient : gradients_for(k)) {
      for (const Sampling sampling : options_.samplings) {
        const EstimateOptions options = options_for(gradient, sampling, k, options_.samples);
        if (const auto reason = refusal(options)) {
          const std::string note = fmt::format("Left out at k = {}: {}.", k, *reason);
          const bool is_new = std::ranges::find(report.notes, note) == report.notes.end();
          if (is_new) report.notes.push_back(note);
          continue;
        }
        if (!reference) reference = reference_gradient(k);
        rows.push_back(measure(options, *reference));
        measured.push_back(options);
      }
    }
    if (rows.empty()) return;
    time_in_turn(measured, rows);
    EstimatorVariance& best = *std::ranges::min_element(
        rows, {}, [](const EstimatorVariance& row) { return std::pair(row.biased, row.cost); });
    best.best = !best.biased;
    if (best.best)
      report.notes.push_back(fmt::format("Best at k = {}: {} with {} sampling.", k,
                                         name(best.gradient), name(best.sampling)));
    if (std::ranges::any_of(rows, &EstimatorVariance::biased)) {
      report.notes.emplace_back(
          "The gumbel gradient is biased, so its variance is not its whole error.");
    }
    note_useless_samplings(rows, report.notes);
    report.rows.insert(report.rows.end(), rows.begin(), rows.end());
  }

 private:
  [[nodiscard]] std::vector<Gradient> gradients_for(Index k) const {
    using enum Gradient;
    if (!options_.gradients.empty()) return options_.gradients;
    const Abilities able = model_.target()->abilities();
    if (q_.is_discrete() && able.gradient && k == 1) return {score, rloo, gumbel};
    if (!able.gradient || q_.is_discrete()) return {score, k > 1 ? vimco : rloo};
    if (k > 1) return {reparam, dreg, score, vimco};
    std::vector<Gradient> all{reparam, stl, score, rloo};
    if (q_.is_normal()) all.push_back(linearised);
    if (q_.is_normal() && able.local_noise) all.push_back(local);
    return all;
  }

  /// One scramble, since the repeats give the error.
  [[nodiscard]] EstimateOptions options_for(Gradient gradient, Sampling sampling, Index k,
                                            Index samples) const {
    return {k == 1 ? Bound::elbo() : Bound::importance_weighted(k),
            gradient,
            samples,
            options_.seed,
            sampling,
            1};
  }

  [[nodiscard]] std::optional<std::string> refusal(const EstimateOptions& options) const {
    if (options.gradient == Gradient::none) return "none is not a gradient";
    try {
      make_plan(make_recipe(options, *model_.target(), q_).options, kernels::kDrawPadding);
      if (options.sampling == Sampling::rqmc) session_.sobol_directions(q_.noise_rows());
    } catch (const InputError& error) {
      return error.what();
    }
    return std::nullopt;
  }

  [[nodiscard]] Repetitions repeat(const EstimateOptions& options, Purpose purpose,
                                   int count) const {
    Repetitions repeats{Matrix(size_of(q_.parameters()), count)};
    for (int r = 0; r < count; ++r) {
      const Estimate e = run_vetted(session_, model_, q_, {options, stream_for(purpose, r)});
      if (e.gradient.empty()) {
        throw Error(
            fmt::format("at k = {} the bound is minus infinity and has no gradient, because q "
                        "draws where {} has no density; use a larger k",
                        options.bound.k, model_.info().call));
      }
      repeats.gradients.col(r) = as_vector(e.gradient);
      repeats.samples = e.samples;
    }
    return repeats;
  }

  /// From other and more draws, by the estimator that is best near an optimum.
  [[nodiscard]] Repetitions reference_gradient(Index k) const {
    constexpr int kScrambles = 16;
    const Index samples = std::max({4 * options_.samples, 16 * k, Index{4096}});
    const Sampling sampling = q_.noise_rows() <= kSobolDimensions ? Sampling::rqmc : Sampling::iid;
    const bool enumerates =
        q_.is_discrete() && k == 1 && count_outcomes(q_) <= 0x1p16 && model_.tuned().empty();
    if (enumerates)
      return repeat(options_for(Gradient::exact, Sampling::iid, k, 1), Purpose::reference, 2);
    const Gradient best = model_.target()->abilities().gradient && !q_.is_discrete()
                              ? Gradient::dreg
                              : Gradient::vimco;
    return repeat(options_for(best, sampling, k, samples), Purpose::reference, kScrambles);
  }

  [[nodiscard]] EstimatorVariance measure(const EstimateOptions& options,
                                          const Repetitions& reference) const {
    const Repetitions repeats = repeat(options, Purpose::variance, options_.repeats);
    const Eigen::ArrayXd spreads = repeats.spreads();
    EstimatorVariance row{options.gradient.value(), options.sampling, options.bound.k,
                          repeats.samples, spreads.mean()};
    // On the log scale, where the mean of these skewed numbers is nearer normal.
    const double error =
        std::sqrt((spreads - row.variance).square().mean() / (options_.repeats - 1));
    const double factor = row.variance > 0 ? std::exp(1.96 * error / row.variance) : 1;
    row.variance_low = row.variance / factor;
    row.variance_high = row.variance * factor;
    const double signal = reference.mean().norm();
    row.snr = signal > 0 ? signal / std::sqrt(row.variance) : 0;
    row.bias = (repeats.mean() - reference.mean()).norm();
    row.bias_noise = std::sqrt(repeats.variance_of_mean() + reference.variance_of_mean());
    row.biased = options.gradient == Gradient::gumbel;
    return row;
  }

  /// In turn, so that a change in the machine's speed falls on all alike.
  void time_in_turn(const std::vector<EstimateOptions>& all,
                    std::vector<EstimatorVariance>& rows) const {
    using Clock = std::chrono::steady_clock;
    Matrix seconds(std::clamp(options_.repeats / 4, 5, 50), size_of(all));
    for (auto round : seconds.rowwise()) {
      for (Index i = 0; i < round.size(); ++i) {
        const Clock::time_point start = Clock::now();
        run_pipeline(session_, model_, q_, {all[to_size(i)]});
        round[i] = std::chrono::duration<double>(Clock::now() - start).count();
      }
    }
    for (Index i = 0; i < seconds.cols(); ++i) {
      std::sort(seconds.col(i).begin(), seconds.col(i).end());
      EstimatorVariance& row = rows[to_size(i)];
      row.seconds = seconds(seconds.rows() / 2, i);
      row.cost = row.variance * row.seconds;
    }
  }

  /// A sampling helps a gradient if its whole interval lies below that of independent draws.
  static void note_useless_samplings(const std::vector<EstimatorVariance>& rows,
                                     std::vector<std::string>& notes) {
    for (const Sampling sampling : {Sampling::antithetic, Sampling::rqmc}) {
      std::vector<std::string_view> unhelped;
      for (const EstimatorVariance& row : rows) {
        const auto plain = std::ranges::find_if(rows, [&](const EstimatorVariance& other) {
          return other.gradient == row.gradient && other.sampling == Sampling::iid;
        });
        if (row.sampling == sampling && plain != rows.end() &&
            row.variance_high >= plain->variance_low) {
          unhelped.push_back(name(row.gradient));
        }
      }
      if (unhelped.empty()) continue;
      notes.push_back(fmt::format("At k = {}, {} draws do not help: {}.", rows.front().k,
                                  name(sampling), fmt::join(unhelped, ", ")));
    }
  }

  Session& session_;
  const Model& model_;
  const Distribution& q_;
  const VarianceOptions& options_;
};

}  // namespace
}  // namespace detail

VarianceReport variance(Context& context, const Model& model, const Approximation& q,
                        const VarianceOptions& options) {
  using namespace detail;
  require_same_dim(model, q);
  check_options(options);
  require_between<Index>("repeats", options.repeats, 8, (Index{1} << 28) / size_of(q.parameters()));
  const auto describe = [&] {
    constexpr std::size_t kUsualGradients = 5;
    const std::size_t gradients =
        options.gradients.empty() ? kUsualGradients : options.gradients.size();
    const auto estimates = static_cast<double>(to_size(options.repeats) * options.ks.size() *
                                               options.samplings.size() * gradients);
    return estimate_workload(model, q, {.samples = options.samples}).times(estimates, estimates);
  };
  VarianceReport report = context.dispatcher().run(describe, [&](Session& session) {
    VarianceReport own;
    session.begin("comparing estimators");
    Comparer comparer(session, model, q.distribution(), options);
    for (const Index k : options.ks) comparer.compare_at(k, own);
    return own;
  });
  if (report.rows.empty()) {
    throw InputError(
        fmt::format("there is no estimator to compare. {}", fmt::join(report.notes, " ")));
  }
  return report;
}

}  // namespace cuelbo
