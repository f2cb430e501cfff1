// Sequential Monte Carlo from a normal to the posterior. Pilot runs choose the normal, the
// temperatures and the moves. These are then fixed, so each later run's evidence is unbiased.
// That says little of a typical run, which is too low wherever the particles lag. So a verdict
// needs independent runs that agree, no gain from twice the temperatures, and particles that, when
// they move on at the end, mix freely and yet stay as they are as a whole.
#include <Eigen/Cholesky>

#include "core/drawn_prior.hpp"
#include "infer/common/budget.hpp"
#include "infer/evidence/density_draws.hpp"
#include "infer/evidence/methods.hpp"
#include "infer/evidence/particles.hpp"
#include "infer/evidence/reported_values.hpp"

namespace cuelbo::detail {
namespace {

using Path = std::vector<Move>;

/// At the end of a run, to see whether the particles have settled.
constexpr int kClosingMoves = 6;

Vector weights_for(const Cloud& cloud, double rise) {
  return normalise_logs(rise * cloud.log_ratios());
}

/// The rise in beta that leaves the particles worth nearly all of those that have a density. Many
/// short steps with few particles beat the reverse, because a run's variance soars once they lag.
double choose_rise(const Cloud& cloud, double most) {
  const auto enough = 0.97 * static_cast<double>(cloud.log_ratios().array().isFinite().count());
  const auto is_safe = [&](double rise) {
    return weights_for(cloud, rise).squaredNorm() * enough <= 1;
  };
  if (is_safe(most)) {
    // A normal's tails cut off heavy ones until beta is all but 1, so a long last step would miss
    // them.
    const Vector weights = weights_for(cloud, most);
    return most > 1e-6 && weights.maxCoeff() * static_cast<double>(weights.size()) > 1.5
               ? 0.7 * most
               : most;
  }
  double low = most * 1e-15;
  for (double high = most; high > 1.05 * low;) {
    const double middle = std::sqrt(low * high);
    (is_safe(middle) ? low : high) = middle;
  }
  return low;
}

Index evaluations_in(const Path& schedule, Index effort) {
  Index total = 1 + kClosingMoves * (schedule.back().leaps + 1);
  for (const Move& move : schedule) total += effort * (move.leaps + 1);
  return total;
}

/// Anneals, choosing each temperature and move as it goes. It gives up after `most` evaluations of
/// each particle.
std::optional<Path> run_pilot(Cloud& cloud, Index dim, int run, Index most) {
  constexpr Index kMostLeaps = 20;
  const bool gradient = cloud.has_gradient();
  const double aimed = gradient ? 0.75 : 0.35;
  cloud.begin(run);
  if (!std::isfinite(cloud.log_ratios().maxCoeff())) return {};
  Path schedule;
  Move move{.step = gradient ? std::pow(dim, -0.25) : 2 / std::sqrt(dim)};
  while (move.beta < 1) {
    const double rise = choose_rise(cloud, 1 - move.beta);
    move.beta = rise == 1 - move.beta ? 1 : move.beta + rise;
    cloud.resample(weights_for(cloud, rise));
    move.scales = cloud.scales(move.beta);
    for (int attempt = 0; attempt < 6; ++attempt) {
      move.leaps = gradient ? std::clamp<Index>(std::llround(1.6 / move.step), 2, kMostLeaps)
                            : std::clamp<Index>(2 * dim, 6, 4 * kMostLeaps);
      most -= move.leaps + 1;
      const double miss = cloud.move(move) - aimed;
      move.step *= std::exp(1.5 * miss);
      if (std::abs(miss) < 0.1 && (move.beta < 1 || attempt >= 3)) break;
    }
    if (most < 0) return {};
    schedule.push_back(move);
  }
  return schedule;
}

/// A normal with the mean and covariance of weighted points, plus `kept` of another's second
/// moment.
Frame fit_frame(const Matrix& points, const Vector& weights, const Frame& other, double kept,
                bool drops_noise = false) {
  Frame frame{.origin = points * weights, .sds = {}};
  const Matrix spread = (points.colwise() - frame.origin) * weights.cwiseSqrt().asDiagonal();
  const Vector apart = other.origin - frame.origin;
  frame.sds = (spread.rowwise().squaredNorm() + kept * (other.sds.cwiseAbs2() + apart.cwiseAbs2()))
                  .cwiseSqrt();
  if (other.factor.size() == 0) return frame;
  const Matrix covariance =
      spread * spread.transpose() +
      kept * (other.factor * other.factor.transpose() + apart * apart.transpose());
  const Eigen::LLT<Matrix> root(covariance);
  if (root.info() != Eigen::Success) return other;
  // Correlations that chance would give only cost time. Half of the points are copies.
  const double gained =
      frame.sds.array().log().sum() - Matrix(root.matrixL()).diagonal().array().log().sum();
  const auto pairs = static_cast<double>(points.rows() * points.rows()) / 2;
  if (!drops_noise || gained > 0.3 + 2 * pairs * weights.squaredNorm())
    frame.factor = root.matrixL();
  return frame;
}

/// Equal weights, but less for points so far out that they would decide a covariance alone.
Vector robust_weights(const Matrix& points, const Frame& frame) {
  const Matrix whitened = frame.whiten(points);
  Vector centre(whitened.rows());
  const auto median = [](std::vector<double> values) {
    const auto middle = values.begin() + size_of(values) / 2;
    std::ranges::nth_element(values, middle);
    return *middle;
  };
  for (Index j = 0; j < centre.size(); ++j) centre[j] = median(flatten(whitened.row(j)));
  const Vector squares = (whitened.colwise() - centre).colwise().squaredNorm();
  const Vector weights = (25 * median(flatten(squares)) + 1) *
                         squares.cwiseMax(25 * median(flatten(squares)) + 1).cwiseInverse();
  return weights / weights.sum();
}

/// Wide enough to cover the fit and every mode that may matter.
Frame first_frame(const Job& job, Located& located) {
  Frame fitted = Frame::about(located);
  if (located.model.target()->abilities().log_concave) return fitted;
  const Survey& survey = survey_of(job, located);
  const std::vector<LocalMode>& modes = survey.modes;
  // Modes that the search has yet to find could be anywhere in the prior.
  if (const auto given = prior_draws_of(located.model); !survey.finished && !given.empty()) {
    const Matrix draws = as_columns(given, located.mean.size());
    fitted = fit_frame(draws, robust_weights(draws, fitted), fitted, 1);
  }
  Matrix points(located.mean.size(), size_of(modes) + 1);
  for (Index i = 0; const LocalMode& mode : modes) points.col(i++) = mode.place;
  points.rightCols(1) = located.mean;
  return fit_frame(points, Vector::Constant(points.cols(), 1 / static_cast<double>(points.cols())),
                   fitted, 1);
}

struct Mean {
  double value = 0;
  double error = 0;
  double sd = 0;
};

/// The error allows for the doubt in an sd from so few.
Mean mean_of(const std::vector<double>& values) {
  const auto n = static_cast<double>(values.size());
  const double mean = as_vector(values).mean();
  const double squares = (as_vector(values).array() - mean).square().sum();
  return {.value = mean,
          .error = std::sqrt(squares / std::max(n - 3, 1.0) / n),
          .sd = std::sqrt(squares / (n - 1))};
}

/// How the particles' log densities changed in the closing moves.
struct Closing {
  double drift = 0;  ///< Of their mean, in their sds.
  /// The share of their lead that the highest tenth kept. In a funnel those are in the neck, which
  /// they leave as slowly as others enter it.
  double memory = 0;
  /// The same drift for their squared distances from the centre, which rise while a tail still
  /// fills.
  double spread = 0;
};

Closing close_run(Cloud& cloud, const Move& move) {
  const Eigen::ArrayXd before = cloud.log_densities();
  const auto half_squares = [&] {
    return mean_of(flatten(cloud.log_ratios() - cloud.log_densities()));
  };
  const Mean distances = half_squares();
  for (int i = 0; i < kClosingMoves; ++i) cloud.move(move);
  const Eigen::ArrayXd after = cloud.log_densities();
  std::vector<double> sorted = flatten(before);
  std::ranges::sort(sorted);
  const Eigen::ArrayXd high = (before >= sorted[sorted.size() * 9 / 10]).cast<double>();
  const Mean heights = mean_of(sorted);
  return {.drift = (after.mean() - heights.value) / (heights.sd + 1e-9),
          .memory = (high * (after - after.mean())).sum() /
                    ((high * (before - heights.value)).sum() + 1e-9),
          .spread = (half_squares().value - distances.value) / (distances.sd + 1e-9)};
}

/// Runs on one schedule, with each of its steps cut into `effort` parts.
struct Runs {
  Index effort = 1;
  std::vector<double> log_evidences{};
  std::vector<Closing> closings{};

  void add(Cloud& cloud, const Path& schedule, int run) {
    cloud.begin(run);
    double total = 0;
    double beta = 0;
    for (Move move : schedule) {
      const double rise = (move.beta - beta) / static_cast<double>(effort);
      for (Index part = 0; part < effort && std::isfinite(total); ++part) {
        total += log_sum_exp(rise * cloud.log_ratios()) - std::log(cloud.count());
        if (!std::isfinite(total)) break;
        cloud.resample(weights_for(cloud, rise));
        move.beta = beta += rise;
        cloud.move(move);
      }
    }
    log_evidences.push_back(total);
    closings.push_back(close_run(cloud, schedule.back()));
  }
};

/// What the runs at two efforts say together.
Integral judge_runs(const Runs& light, const Runs& heavy, Index particles) {
  constexpr double kMostSd = 0.6;
  constexpr double kMostMemory = 0.55;
  constexpr double kHarmlessDrift = 0.05;
  const Mean of_light = mean_of(light.log_evidences);
  const Mean of_heavy = mean_of(heavy.log_evidences);
  const auto on_own_scale = [&](const Runs& runs) {
    return mean_of(flatten((as_vector(runs.log_evidences).array() - of_heavy.value).exp()));
  };
  // A heavy run has about half the variance, and so counts twice.
  const Mean one = on_own_scale(light);
  const Mean two = on_own_scale(heavy);
  const Mean pooled{.value = (one.value + 2 * two.value) / 3,
                    .error = std::hypot(one.error, 2 * two.error) / 3};
  const auto over_all = [&](double Closing::* member) {
    std::vector<double> values;
    for (const Runs* runs : {&light, &heavy}) {
      for (const Closing& own : runs->closings) values.push_back(own.*member);
    }
    return mean_of(values);
  };
  // More effort raises the mean log by half the fall in its variance, even when nothing is missed.
  const double gain =
      of_heavy.value - of_light.value - (of_light.sd * of_light.sd - of_heavy.sd * of_heavy.sd) / 2;
  const double gain_error = std::hypot(of_heavy.error, of_light.error);
  // Runs on heavy tails and in mild funnels came out low by up to about the last term.
  const double memory = over_all(&Closing::memory).value;
  const double error = std::hypot(pooled.error / pooled.value, std::max(gain - 2 * gain_error, 0.0),
                                  0.1 * memory * memory);
  const Index samples = 2 * size_of(heavy.closings) * particles;
  Integral integral;
  integral.evidence = {.value = of_heavy.value + std::log(pooled.value),
                       .standard_error = error,
                       .pareto_k = {},
                       .ess = std::min(1 / (error * error), static_cast<double>(samples)),
                       .samples = samples,
                       .reliable = true};
  const Mean drift = over_all(&Closing::drift);
  const Mean spread = over_all(&Closing::spread);
  if (!(of_heavy.sd < kMostSd && of_light.sd < 2 * kMostSd &&
        std::abs(gain) <= 3.5 * gain_error + 0.01)) {
    integral.findings.add(doubt::kRunsDisagree, {{"nats", std::max(std::abs(gain), of_light.sd)}});
  } else if (std::abs(drift.value) > std::max(3 * drift.error, kHarmlessDrift) ||
             memory > kMostMemory ||
             spread.value > std::max(3.5 * spread.error, kHarmlessDrift / 3)) {
    integral.findings.add(doubt::kParticlesDrift);
  }
  return integral;
}

NamedTable temperature_table(const Path& schedule) {
  std::vector<double> betas;
  std::vector<double> steps;
  std::vector<double> leaps;
  for (const Move& move : schedule) {
    betas.push_back(move.beta);
    steps.push_back(move.step);
    leaps.push_back(static_cast<double>(move.leaps));
  }
  NamedTable own{.name = "temperatures", .table = {}};
  own.table.add_numbers("beta", betas).add_numbers("step_size", steps).add_numbers("steps", leaps);
  return own;
}

/// Where the work that is allowed by default does not suffice, an earlier method's doubt says more.
std::optional<Integral> run_out(const Job& job) {
  if (job.options.max_evaluations || job.options.max_seconds || job.options.method)
    throw OutOfBudget();
  return {};
}

std::optional<Integral> integrate_by_annealing(const Job& job, Fitted& fitted) {
  constexpr std::size_t kLeastPairs = 6;
  constexpr std::size_t kMostPairs = 400;
  constexpr Index kStepsInDraw = 500;         // by which max_samples limits the work
  constexpr Index kUsualEvaluations = 20000;  // of one particle, over all the runs
  constexpr Index kForAudit = 4096;
  constexpr double kHarmlessError = 0.027;
  if (!is_searchable(fitted)) return {};
  Located& located = fitted.density.value();
  Session& session = job.session;
  const Index dim = located.mean.size();
  Frame frame = first_frame(job, located);
  // Particles stay on the back end, where a compiled model runs in the widest packs.
  const double cost =
      work_of(located.model) * (located.model.target()->abilities().calls_back ? 0.7 : 0.2) +
      static_cast<double>(10 * dim) + static_cast<double>(frame.factor.size()) / 16 + 1000;
  const Index last =
      session.evaluations() + job.options.max_evaluations.value_or(std::min(
                                  static_cast<Index>(work_allowed(job.options) / cost),
                                  kStepsInDraw * job.options.max_samples.value_or(1 << 24)));
  const auto spare = [&] {
    return std::min(last - session.evaluations(), session.affordable()) - kForAudit;
  };
  const Index allowed = spare();
  /// As many as can each have this many evaluations.
  const auto particles = [&](Index each, Index most) {
    return std::clamp<Index>(std::min(spare() / each, (1 << 22) / dim), 64, most) /
           kernels::kDrawPadding * kernels::kDrawPadding;
  };

  session.begin("annealing: choosing temperatures");
  int run = 0;
  std::optional<Path> schedule;
  for (const Index count = particles(kUsualEvaluations, 512); run < 2; ++run) {
    Cloud pilot(session, located.model, frame, count, job.options.seed);
    schedule = run_pilot(pilot, dim, run, spare() / 4 / count);
    if (!schedule) return run_out(job);
    // Part of the first frame stays, in case the pilot lost a mode.
    if (run == 0)
      frame = fit_frame(pilot.points(), robust_weights(pilot.points(), frame), frame, 0.2,
                        /*drops_noise=*/true);
  }
  const auto cost_of_pair = [&](Index effort) {
    return evaluations_in(*schedule, effort) + evaluations_in(*schedule, 2 * effort);
  };
  const Index count = particles(4 * static_cast<Index>(kLeastPairs) * cost_of_pair(1), 1024);
  Cloud cloud(session, located.model, frame, count, job.options.seed);

  session.begin("annealing");
  ReportedValues values(located.model, {frame.origin.data(), to_size(dim)}, job.options.seed);
  Runs light{.effort = 1};
  Runs heavy{.effort = 2};
  std::optional<Integral> integral;
  while (spare() >= count * cost_of_pair(light.effort) && light.log_evidences.size() < kMostPairs) {
    try {
      light.add(cloud, schedule.value(), run++);
      heavy.add(cloud, schedule.value(), run++);
    } catch (const OutOfBudget&) {
      // The clock ran faster than the pace so far foretold. The whole pairs stand.
      light.log_evidences.resize(heavy.log_evidences.size());
      break;
    }
    if (!std::isfinite(light.log_evidences.back() + heavy.log_evidences.back())) return {};
    values.add(cloud.points().colwise() - frame.origin,
               std::vector(to_size(count), heavy.log_evidences.back()));
    const std::size_t pairs = light.log_evidences.size();
    if (pairs < 2) continue;
    integral = judge_runs(light, heavy, count);
    if (pairs < kLeastPairs) continue;
    if (!integral->findings.has(Effect::evidence)) {
      // The second half of the usual work is only for an error that could still matter.
      const bool is_late =
          2 * spare() < allowed && !job.options.max_evaluations && strictness(job.options) == 1;
      const double enough = std::max(4 * job.options.target_error, is_late ? kHarmlessError : 0);
      if (pairs >= 3 * kLeastPairs && integral->evidence.standard_error <= enough) break;
    } else if (!integral->findings.has(doubt::kRunsDisagree)) {
      // More temperatures cannot mend the moves.
      if (pairs >= 2 * kLeastPairs) break;
    } else if (spare() >=
               count * static_cast<Index>(kLeastPairs) * cost_of_pair(2 * light.effort)) {
      light = {.effort = 2 * light.effort};
      heavy = {.effort = 2 * heavy.effort};
    }
  }
  if (!integral) return run_out(job);
  if (light.log_evidences.size() < kLeastPairs) integral->findings.add(doubt::kOutOfBudget);
  const Mean bound = mean_of(heavy.log_evidences);
  fitted.bounds.others.push_back({"annealed", bound.value, bound.error});
  values.move_into(*integral);
  integral->tables.push_back(temperature_table(schedule.value()));
  if (located.survey && located.survey->modes.size() > 1)
    integral->tables.push_back(located.survey->table());
  return integral;
}

}  // namespace

const EvidenceMethod kAnnealing{.name = Evidence::Method::annealing,
                                .integrate = integrate_by_annealing};

}  // namespace cuelbo::detail
