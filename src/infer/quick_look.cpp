#include "infer/quick_look.hpp"

#include <numbers>

#include "core/safe_ranges.hpp"
#include "infer/common/prior_strain.hpp"
#include "infer/evidence/lone_mode.hpp"
#include "infer/fitters/variational_em.hpp"

namespace cuelbo::detail {
namespace {

Located located_at(const Model& model, const Normal& normal) {
  return {
      .model = model, .mean = normal.mean, .sds = normal.factor.rowwise().norm(), .normal = normal};
}

Normal guess_of(const Job& job) {
  const Guess guess = density_of(job.model).guess(job.session.backend());
  const Index dim = size_of(guess.mean);
  return {as_vector(guess.mean), guess.cholesky.empty() ? Matrix(Matrix::Identity(dim, dim))
                                                        : Matrix(as_rows(guess.cholesky, dim))};
}

/// Of a density that is concave, but for any unknown whose slices it offers.
std::optional<LoneMode> find_concave_mode(const Job& job, LogDensity& density,
                                          const Located& start) {
  std::optional<Survey> survey = survey_slices(job, start);
  if (!survey) {
    survey = search_modes(
        std::ref(density), Frame::about(start),
        {.starts = [&](int, const std::vector<LocalMode>&) { return Matrix(start.mean); },
         .most_modes = 1});
  }
  if (survey->modes.size() != 1) return {};
  return LoneMode{survey->modes[0]};
}

/// Whether the search met a density, where the draws seldom go, that would be mass that matters if
/// it lay all around at that distance. So a plateau shows, though it has no peak of its own.
bool has_far_mass(const StretchedIntegral& integral, const Probes& probes) {
  constexpr double kLogHarmlessShare = -6.5;
  const Normal& shape = integral.shape;
  const auto dim = static_cast<double>(shape.dim());
  // A point on a ridge says little of other directions, so it stands for a sheet.
  const double spread = probes.in_random_directions ? dim : std::min(dim, 2.0);
  const double constant = kernels::kHalfLogTwoPi * dim +
                          shape.factor.diagonal().array().log().sum() -
                          (spread / 2 - 1) * std::numbers::ln2 - std::log(std::tgamma(spread / 2)) -
                          integral.evidence.value;
  const Eigen::ArrayXd squares =
      shape.lower().solve(probes.points.colwise() - shape.mean).colwise().squaredNorm();
  const Eigen::ArrayXd log_shares = probes.values.array() + spread / 2 * squares.log() + constant;
  return (squares > integral.reach * integral.reach && log_shares > kLogHarmlessShare).any();
}

/// As the ladder asks of its first rung, with no allowance for a missed target.
bool is_beyond_doubt(const StretchedIntegral& integral, const LoneMode& found, double target) {
  const Evidence& e = integral.evidence;
  const double efficiency = e.ess / static_cast<double>(e.samples);
  return e.reliable && e.standard_error <= 1.5 * target &&
         integral.highest < found.mode.height + kAboveMode &&
         std::ranges::none_of(
             found.probes, [&](const Probes& own) { return has_far_mass(integral, own); }) &&
         (efficiency > 0.5 || (efficiency > 0.2 && e.pareto_k.value_or(0) < 0.5));
}

}  // namespace

bool suits_quick_look(const Model& model) {
  constexpr std::size_t kMostUnknowns = 16;
  constexpr std::size_t kMostReported = 4096;
  const Density* density = model.target()->density();
  if (density == nullptr || model.dim() > kMostUnknowns || !model.tuned().empty()) return false;
  const Abilities able = density->abilities();
  const auto* ranges = density->offers<SafeRanges>();
  return able.normalised && (able.by_user || (able.concave_unless_strained && !able.has_shelf)) &&
         (ranges == nullptr || ranges->safe_ranges().empty()) &&
         (!density->derives() || model.reported().size() <= kMostReported);
}

std::optional<StretchedIntegral> look_quickly(const Job& given) {
  const auto* local = given.model.target()->offers<LocalLatents>();
  const std::unique_ptr<LocalQ> latents = local == nullptr ? nullptr : local->localise(given);
  Model model = latents ? latents->density() : given.model;
  const Job job{given.session, model, given.options};

  const Located start = located_at(model, guess_of(job));
  std::optional<LogDensity> density(std::in_place, job.session, start);
  const std::optional<LoneMode> found =
      (density_of(model).abilities().by_user ? find_lone_mode : find_concave_mode)(job, *density,
                                                                                   start);
  if (!found) return {};
  const Normal normal{found->mode.place, Frame::about(found->mode).factor};
  if (latents) {
    latents->calibrate(normal.convert(Family::full_rank));
    if (!latents->is_accurate()) return {};
    model = latents->density();
    density.emplace(job.session, located_at(model, normal));
  }
  std::optional<StretchedIntegral> integral = integrate_stretched(job, *density, normal);
  if (!integral || !is_beyond_doubt(*integral, *found, job.options.target_error) ||
      !are_unstrained(given.model.target()->stated_priors(), integral->posterior))
    return {};
  return integral;
}

}  // namespace cuelbo::detail
