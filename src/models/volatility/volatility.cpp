// volatility(r): its options, its path's q, and its results.
#include "base/text.hpp"
#include "infer/fitters/coordinate_ascent.hpp"
#include "infer/fitters/optimise.hpp"
#include "infer/fitters/variational_em.hpp"
#include "models/common/time_scan.hpp"
#include "models/volatility/volatility_chain.hpp"

namespace cuelbo::detail {
namespace {

/// Where the user names none. That of phi leans to 1, and leaves room for
/// volatility that hardly persists.
VolatilityPriors default_volatility_priors(const Series& series) {
  const double level = 2 * std::log(series.scale);
  VolatilityPriors priors;
  priors.mu = make_prior("normal", {level, 2.5}).in_units(1, level);
  priors.phi = make_prior("scaled_beta", {5, 1.5, -1, 1});
  priors.sigma = make_prior("scaled_beta", {1, 3, 0, VolatilityPriors::kMostShock});
  return priors;
}

std::vector<double> constrain_volatility(std::span<const double> draws, const Series& series,
                                         const VolatilityPriors& priors) {
  std::vector<double> values;
  for (; !draws.empty(); draws = draws.subspan(3)) {
    const Volatility v = Volatility::from_unknowns(as_vector(draws.first(3)), priors);
    values.insert(values.end(), {v.mu + 2 * std::log(series.scale), v.phi, v.sigma});
  }
  return values;
}

double path_cost(const Series& series, bool sampled) {
  return static_cast<double>(series.values.size()) * (sampled ? 300 : 100) + 5000;
}

/// The three unknowns' density, with the path bounded out or sampled.
class PathDensity final : public Density {
 public:
  PathDensity(ModelInfo info, std::shared_ptr<const Series> series, VolatilityPriors priors,
              Sites sites, std::optional<std::uint64_t> seed)
      : Density(std::move(info)),
        series_(std::move(series)),
        priors_(std::move(priors)),
        sites_(std::move(sites)),
        seed_(seed) {}

  [[nodiscard]] std::unique_ptr<Evaluator> bind(Backend& backend) const override {
    return std::make_unique<VolatilitySeries>(backend, *series_, priors_, sites_, seed_);
  }
  [[nodiscard]] Abilities abilities() const override {
    return {.gradient = !seed_, .calls_back = Memory::host};
  }

  [[nodiscard]] double cost() const override { return path_cost(*series_, seed_.has_value()); }
  [[nodiscard]] bool derives() const override { return true; }
  [[nodiscard]] std::vector<double> constrain(std::span<const double> draws,
                                              std::span<const double> /*tuned*/) const override {
    return constrain_volatility(draws, *series_, priors_);
  }

 private:
  std::shared_ptr<const Series> series_;
  VolatilityPriors priors_;
  Sites sites_;
  std::optional<std::uint64_t> seed_;
};

/// Each is about where its own return would put h.
Sites first_sites(const Series& series) {
  Sites sites = Sites::Constant(2, size_of(series.values), 0.25);
  sites.row(1) = 0.25 * (as_vector(series.values).array().square() + 0.3).log();
  return sites;
}

/// The path's q: a normal, given sets of the three parameters.
class PathQ {
 protected:
  PathQ(const Job& job, std::shared_ptr<const Series> series, const VolatilityPriors& priors)
      : job_(job),
        series_(std::move(series)),
        priors_(priors),
        chain_(job.session.backend(), *series_, priors, first_sites(*series_)) {}

  [[nodiscard]] Details describe_path() {
    const double band = band_sds(job_.options);
    const auto [centred, spread] = pool_moments(chain_.path(sets_));
    const Eigen::ArrayXd sd = spread;
    const Eigen::ArrayXd h = centred.array() + 2 * std::log(series_->scale);
    const auto volatility = [&](double sds) { return flatten(((h + sds * sd) / 2).exp()); };
    const Table results = Table()
                              .add_numbers("volatility", volatility(0))
                              .add_numbers("low", volatility(-band))
                              .add_numbers("high", volatility(band))
                              .add_numbers("log_variance", flatten(h))
                              .add_numbers("log_variance_sd", flatten(sd));
    Details details;
    details.tables.push_back(
        {.name = "rows", .table = with_labels(series_->labels, results), .series = "volatility"});
    details.notes = {"Each row's volatility and its band use the whole series, later rows too."};
    return details;
  }

  const Job& job_;
  std::shared_ptr<const Series> series_;
  const VolatilityPriors& priors_;
  VolatilitySeries chain_;
  std::vector<Volatility> sets_;  ///< That the sites were last fitted to.
};

class PathGivenParameters final : public FactorisedQ, PathQ {
 public:
  PathGivenParameters(const Job& job, std::shared_ptr<const Series> series,
                      const VolatilityPriors& priors, const Volatility& known)
      : PathQ(job, std::move(series), priors) {
    sets_ = {known};
  }

  Convergence search() override {
    const std::vector<double> trace = chain_.fit_sites(job_.session, sets_);
    const bool settled = trace.size() < 2 || trace.back() - trace[trace.size() - 2] < 1e-3;
    return {.stop = settled ? Stop::converged : Stop::stalled,
            .iterations = static_cast<int>(trace.size()) - 1,
            .trace = trace};
  }

  [[nodiscard]] std::optional<DrawsOfQ> draws() override {
    const auto sampler = std::make_shared<VolatilitySeries>(
        job_.session.backend(), *series_, priors_, chain_.sites(), job_.options.seed);
    const auto draw = [this, sampler](Index count) {
      return flatten(sampler->run(std::vector(to_size(count), sets_[0])));
    };
    return DrawsOfQ{
        .draw = draw, .cost = path_cost(*series_, true), .bound = "elbo_by_monte_carlo"};
  }

  [[nodiscard]] Details describe(const Fitted& /*fitted*/, const Integral& /*integral*/) override {
    Details details = describe_path();
    details.findings.add(doubt::kGivenParameters);
    return details;
  }
};

class PathGivenUnknowns final : public LocalQ, PathQ {
 public:
  PathGivenUnknowns(const Job& job, std::shared_ptr<const Series> series,
                    const VolatilityPriors& priors)
      : PathQ(job, std::move(series), priors) {}

  [[nodiscard]] Guess start() override {
    const double sd = 1 / std::sqrt(static_cast<double>(series_->values.size()) + 100);
    return {.mean = {-0.3, 1.8, -2}, .cholesky = {sd, 0, 0, 0, sd, 0, 0, 0, sd}, .informed = false};
  }

  [[nodiscard]] Model density() const override { return density_with({}); }
  [[nodiscard]] std::optional<Model> pseudo_marginal(std::uint64_t seed) const override {
    return density_with(seed);
  }

  double improve(const Distribution& unknowns) override {
    const Matrix draws = matched_draws(job_.session, unknowns, 8, job_.options.seed);
    sets_.clear();
    for (const auto& z : draws.colwise()) sets_.push_back(Volatility::from_unknowns(z, priors_));
    const std::vector<double> trace = chain_.fit_sites(job_.session, sets_);
    return trace.back() - trace.front();
  }

  [[nodiscard]] Details describe(const Fitted& /*fitted*/, const Integral& integral) override {
    refuse_runaway(integral.posterior.marginals().at(2));
    return describe_path();
  }

 private:
  [[nodiscard]] Model density_with(std::optional<std::uint64_t> seed) const {
    return Model(
        std::make_shared<PathDensity>(job_.model.info(), series_, priors_, chain_.sites(), seed));
  }

  /// The density of exact zeros has no maximum, and a run of them can take sigma to its limit.
  void refuse_runaway(const Marginal& sigma) const {
    std::size_t longest = 0;
    std::size_t end = 0;
    for (std::size_t row = 0, run = 0; row < series_->values.size(); ++row) {
      run = series_->values[row] == 0 ? run + 1 : 0;
      if (run > longest) std::tie(longest, end) = std::pair(run, row);
    }
    if (longest < 2 || sigma.mean < 0.9 * VolatilityPriors::kMostShock) return;
    const std::vector<double>& rows = series_->labels.numbers("row");
    throw InputError(fmt::format(
        "{} is exactly zero in rows {} to {}, which drives the volatility to zero "
        "there; leave out the rows with no trading",
        in_quotes(job_.model.info().observations.response), rows[end + 1 - longest], rows[end]));
  }
};

class KnownVolatility final : public Target, public Conjugate {
 public:
  KnownVolatility(ModelInfo info, Series series, const Volatility& known)
      : Target(std::move(info)),
        series_(std::make_shared<Series>(std::move(series))),
        known_(known) {}

  [[nodiscard]] std::unique_ptr<FactorisedQ> factorise(const Job& job) const override {
    return std::make_unique<PathGivenParameters>(job, series_, no_priors_, known_);
  }

 private:
  std::shared_ptr<const Series> series_;
  VolatilityPriors no_priors_;
  Volatility known_;
};

class VolatilityModel final : public Target, public LocalLatents {
 public:
  VolatilityModel(ModelInfo info, Series series, VolatilityPriors priors,
                  std::vector<StatedPrior> stated = {})
      : Target(std::move(info)),
        series_(std::make_shared<Series>(std::move(series))),
        priors_(std::move(priors)),
        stated_(std::move(stated)) {}

  [[nodiscard]] Workload fit_workload(const FitOptions& /*options*/) const override {
    constexpr double kUsualDraws =
        30'000;  // seven to a gradient, and a sampled path counts as three
    constexpr double kUsualPasses = 300;
    return scan_workload(path_cost(*series_, false), size_of(series_->values))
        .times(kUsualDraws, kUsualPasses);
  }

  [[nodiscard]] std::unique_ptr<LocalQ> localise(const Job& job) const override {
    return std::make_unique<PathGivenUnknowns>(job, series_, priors_);
  }

  [[nodiscard]] std::vector<StatedPrior> stated_priors() const override { return stated_; }
  [[nodiscard]] std::optional<Model> under_vague_priors() const override {
    return Model(
        std::make_shared<VolatilityModel>(info(), *series_, default_volatility_priors(*series_)));
  }

  [[nodiscard]] bool derives() const override { return true; }
  [[nodiscard]] std::vector<double> constrain(std::span<const double> draws,
                                              std::span<const double> /*tuned*/) const override {
    return constrain_volatility(draws, *series_, priors_);
  }

 private:
  std::shared_ptr<const Series> series_;
  VolatilityPriors priors_;
  std::vector<StatedPrior> stated_;
};

}  // namespace

Model make_volatility_model(const Source& source) {
  ModelInfo info;
  Series series = read_series(source, /*of_returns=*/true, info);
  const double level = 2 * std::log(series.scale);
  std::optional<Volatility> known;
  VolatilityPriors priors = default_volatility_priors(series);
  std::vector<StatedPrior> stated;
  GivenPriors given(source.formula.call.priors);
  if (source.has_all_or_none({"mu", "phi", "sigma"})) {
    const double phi = source.number("phi", -0.999999, 0.999999).value();
    const double sigma = source.number("sigma", 1e-9, Volatility::kLargestSigma).value();
    known = {source.number("mu", std::floor(level - 30), std::ceil(level + 30)).value() - level,
             phi, sigma, sigma * sigma / ((1 - phi) * (1 + phi))};
  } else {
    const auto zeros = std::ranges::count(series.values, 0);
    if (5 * zeros > size_of(series.values) && zeros > 2) {
      throw InputError(
          fmt::format("{} of the {} values of {} are exactly zero, and over a fifth would drive "
                      "the volatility to zero there; leave out the rows with no trading",
                      zeros, series.values.size(), in_quotes(info.observations.response)));
    }
    const auto choose = [&](const char* name, const std::optional<Prior>& own, Prior& prior,
                            double origin) {
      if (own) {
        stated.push_back({.name = name, .prior = *own});
        prior = own->in_units(1, origin);
      }
      info.parameters.push_back({.name = name, .prior = prior.text});
    };
    choose("mu", given.take("mu", kAnyNumber), priors.mu, level);
    choose("phi", given.take_within("phi", {.low = -1, .high = 1}), priors.phi, 0);
    choose("sigma", given.take_within("sigma", kAboveZero), priors.sigma, 0);
  }
  given.refuse_unknown();
  if (known)
    return Model(std::make_shared<KnownVolatility>(std::move(info), std::move(series), *known));
  return Model(std::make_shared<VolatilityModel>(std::move(info), std::move(series),
                                                 std::move(priors), std::move(stated)));
}

}  // namespace cuelbo::detail
