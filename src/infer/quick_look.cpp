#include "infer/quick_look.hpp"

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
std::optional<LocalMode> find_concave_mode(const Job& job, LogDensity& density,
                                           const Located& start) {
  std::optional<Survey> survey = survey_slices(job, start);
  if (!survey) {
    survey = search_modes(
        std::ref(density), Frame::about(start),
        {.starts = [&](int, const std::vector<LocalMode>&) { return Matrix(start.mean); },
         .most_modes = 1});
  }
  if (survey->modes.size() != 1) return {};
  return survey->modes[0];
}

/// As the ladder asks of its first rung, with no allowance for a missed target.
bool is_beyond_doubt(const StretchedIntegral& integral, const LocalMode& mode, double target) {
  const Evidence& e = integral.evidence;
  const double efficiency = e.ess / static_cast<double>(e.samples);
  return e.reliable && e.standard_error <= 1.5 * target &&
         integral.highest < mode.height + kAboveMode &&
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
  const std::optional<LocalMode> mode =
      (density_of(model).abilities().by_user ? find_lone_mode : find_concave_mode)(job, *density,
                                                                                   start);
  if (!mode) return {};
  const Normal normal{mode->place, Frame::about(*mode).factor};
  if (latents) {
    latents->calibrate(normal.convert(Family::full_rank));
    if (!latents->is_accurate()) return {};
    model = latents->density();
    density.emplace(job.session, located_at(model, normal));
  }
  std::optional<StretchedIntegral> integral = integrate_stretched(job, *density, normal);
  if (!integral || !is_beyond_doubt(*integral, *mode, job.options.target_error) ||
      !are_unstrained(given.model.target()->stated_priors(), integral->posterior))
    return {};
  return integral;
}

}  // namespace cuelbo::detail
