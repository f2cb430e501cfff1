// Importance sampling from a mixture over the modes that a search finds.
#include "infer/evidence/methods.hpp"
#include "infer/evidence/mode_search.hpp"
#include "infer/evidence/population.hpp"

namespace cuelbo::detail {
namespace {

std::optional<Integral> integrate_modes(const Job& job, Fitted& fitted) {
  constexpr std::size_t kMostNormals = 64;
  constexpr Index kMostUnknowns = 64;
  if (!is_searchable(fitted) || fitted.density.value().mean.size() > kMostUnknowns) return {};
  Located& located = fitted.density.value();
  if (located.model.target()->abilities().log_concave && !job.options.method) return {};
  const Survey& survey = survey_of(job, located);
  const bool is_hopeless = !survey.finished || survey.modes.size() > kMostNormals;
  // About a lone mode, a mixture gains on a t only in a few dimensions.
  const bool is_plain = survey.modes.size() == 1 && located.mean.size() > 8 &&
                        !is_far(survey.modes[0], located) && !located.has_unreached_mode;
  if (survey.modes.empty() || ((is_hopeless || is_plain) && !job.options.method)) return {};

  job.session.begin("sampling the modes");
  std::vector<WeightedNormal> normals = survey.normals(kMostNormals);
  // The fit may hold mass that lies about no peak, as a funnel's does.
  const Matrix& factor = located.normal.value().factor;
  normals.push_back(
      {.weight = 0.1, .mean = located.mean, .covariance = factor * factor.transpose()});
  LogDensity density(job.session, located);
  std::optional<Integral> integral = sample_population(
      job, located, DefensiveMixture::about(std::move(normals)),
      [&](const Matrix& z) { return Completed{density(z, false).values, z}; }, density.cost());
  if (is_hopeless) integral.value().findings.add(doubt::kModesRemain, {{"starts", survey.starts}});
  integral.value().tables.push_back(survey.table());
  return integral;
}

}  // namespace

const EvidenceMethod kModes{.name = Evidence::Method::modes, .integrate = integrate_modes};

}  // namespace cuelbo::detail
