// volatility(r): its options, its fit, and its results.
#include "base/text.hpp"
#include "infer/evidence/evidence.hpp"
#include "infer/evidence/proposal.hpp"
#include "infer/fit_on.hpp"
#include "infer/prior_conflict.hpp"
#include "infer/report.hpp"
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

/// The three unknowns' density, with the path bounded out or sampled.
class PathTarget final : public Target {
 public:
  PathTarget(ModelInfo info, std::shared_ptr<const Series> series, VolatilityPriors priors,
             Sites sites, std::optional<std::uint64_t> seed)
      : Target(std::move(info)),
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
  [[nodiscard]] Guess guess() const override { return {}; }
  [[nodiscard]] double cost() const override {
    return static_cast<double>(series_->values.size()) * (seed_ ? 300 : 100) + 5000;
  }
  [[nodiscard]] bool derives() const override { return true; }
  [[nodiscard]] std::vector<double> constrain(std::span<const double> draws,
                                              std::span<const double> /*tuned*/) const override {
    return constrain_volatility(draws, *series_, priors_);
  }

  static std::vector<double> constrain_volatility(std::span<const double> draws,
                                                  const Series& series,
                                                  const VolatilityPriors& priors) {
    std::vector<double> values;
    for (; !draws.empty(); draws = draws.subspan(3)) {
      const Volatility v = Volatility::from_unknowns(as_vector(draws.first(3)), priors);
      values.insert(values.end(), {v.mu + 2 * std::log(series.scale), v.phi, v.sigma});
    }
    return values;
  }

 private:
  std::shared_ptr<const Series> series_;
  VolatilityPriors priors_;
  Sites sites_;
  std::optional<std::uint64_t> seed_;
};

class VolatilityModel final : public OwnForm {
 public:
  VolatilityModel(ModelInfo info, Series series, VolatilityPriors priors,
                  std::vector<StatedPrior> stated, std::optional<Volatility> known)
      : OwnForm(std::move(info)),
        series_(std::make_shared<Series>(std::move(series))),
        priors_(std::move(priors)),
        stated_(std::move(stated)),
        known_(known) {}

  [[nodiscard]] std::vector<StatedPrior> stated_priors() const override { return stated_; }
  [[nodiscard]] std::vector<Marginal> data_estimates(Session& session) const override {
    const auto plain = std::make_shared<VolatilityModel>(
        info(), *series_, default_volatility_priors(*series_), std::vector<StatedPrior>(), known_);
    return rough_posterior(session, Model(plain));
  }

  [[nodiscard]] bool derives() const override { return true; }
  [[nodiscard]] std::vector<double> constrain(std::span<const double> draws,
                                              std::span<const double> /*tuned*/) const override {
    return PathTarget::constrain_volatility(draws, *series_, priors_);
  }

  [[nodiscard]] std::optional<Fit> fit_itself(Session& session, const Model& model,
                                              const FitOptions& options) const override {
    refuse_choices_of_q(model, options);
    // At first, each site is about where its own return would put h.
    const Eigen::ArrayXd squares = as_vector(series_->values).array().square();
    Sites sites{Vector::Constant(squares.size(), 0.25), 0.25 * (squares + 0.3).log()};
    VolatilitySeries chain(session.backend(), *series_, priors_, sites);
    std::vector<Volatility> sets;
    Fit fit = known_ ? fit_known(session, chain, sites, sets = {*known_}, options)
                     : fit_unknown(session, chain, sites, sets, options);
    if (!known_) refuse_runaway(fit);
    fall_back_if_unreliable(fit);
    RowMatrix path;
    chain.run(sets, &path);
    fit.tables = {{"rows", path_table(path, band_sds(options))}};
    fit.notes.emplace_back(
        "Each row's volatility and its band use the whole series, later rows too.");
    return fit;
  }

 private:
  /// The density of exact zeros has no maximum, and a run of them can take sigma to its limit.
  void refuse_runaway(const Fit& fit) const {
    std::size_t longest = 0;
    std::size_t end = 0;
    for (std::size_t row = 0, run = 0; row < series_->values.size(); ++row) {
      run = series_->values[row] == 0 ? run + 1 : 0;
      if (run > longest) std::tie(longest, end) = std::pair(run, row);
    }
    if (longest < 2 || fit.posterior.at(2).mean < 0.9 * VolatilityPriors::kMostShock) return;
    const std::vector<double>& rows = series_->labels.numbers("row");
    throw InputError(
        fmt::format("{} is exactly zero in rows {} to {}, which drives the volatility to zero "
                    "there; leave out the rows with no trading",
                    in_quotes(info().observations.response), rows[end + 1 - longest], rows[end]));
  }

  Fit fit_known(Session& session, VolatilitySeries& chain, Sites& sites,
                const std::vector<Volatility>& sets, const FitOptions& options) const {
    const std::vector<double> trace = chain.fit_sites(session, sets, sites);
    const bool settled = trace.size() < 2 || trace.back() - trace[trace.size() - 2] < 1e-3;
    Fit fit{info(), no_approximation(), settled ? Stop::converged : Stop::stalled,
            static_cast<int>(trace.size()) - 1, trace};
    set_elbo(fit, exactly(trace.back()));
    session.begin("estimating the evidence");
    VolatilitySeries sampler(session.backend(), *series_, priors_, sites, options.seed);
    const Estimate sampled = report_weights(
        session, fit,
        [&](Index count) { return flatten(sampler.run(std::vector(to_size(count), sets[0]))); },
        Budget(PathTarget(info(), series_, priors_, {}, options.seed), options), options.k);
    fit.bounds = {{"elbo_by_monte_carlo", sampled.value, sampled.standard_error}};
    add_common_warnings(fit);
    fit.warnings.emplace_back(kGivenParameters);
    return fit;
  }

  /// The sites and the three unknowns' q move in turn. Leaves `sets` as matched draws of that q.
  Fit fit_unknown(Session& session, VolatilitySeries& chain, Sites& sites,
                  std::vector<Volatility>& sets, const FitOptions& options) const {
    constexpr int kMostTurns = 50;
    const auto model_of = [&](std::optional<std::uint64_t> seed) {
      return Model(std::make_shared<PathTarget>(info(), series_, priors_, sites, seed));
    };
    const double narrow = 1 / std::sqrt(static_cast<double>(series_->values.size()) + 100);
    Distribution q =
        Normal{Eigen::Vector3d(-0.3, 1.8, -2), narrow * Matrix::Identity(3, 3)}.convert(
            Family::full_rank);
    const FitOptions unlimited{.seed = options.seed};
    int turn = 0;
    for (; turn < kMostTurns; ++turn) {
      const Matrix draws = matched_draws(session, q, 8, options.seed);
      sets.clear();
      for (const auto& z : draws.colwise()) sets.push_back(Volatility::from_unknowns(z, priors_));
      const std::vector<double> trace = chain.fit_sites(session, sets, sites);
      if (turn > 0 && trace.back() - trace.front() < 0.002) break;
      const Model bounded = model_of({});
      const Job job{session, bounded, unlimited};
      q = fit_full_rank(job, Normal::from(turn == 0 ? warm_up(job, Normal::from(q)).q : q)).q;
    }
    const Model bounded = model_of({});
    FitOptions own = options;
    own.start = Approximation(std::make_shared<Distribution>(q));
    Fit fit = fit_continuous(session, bounded, own);
    if (turn == kMostTurns && fit.converged()) {
      fit.stop = Stop::iteration_limit;
      add_common_warnings(fit);
    }
    fit.bounds = {{"unknowns integrated", fit.log_evidence.value, fit.log_evidence.standard_error}};

    // Those figures have the path bounded out. The evidence needs it sampled.
    const Model sampled = model_of(options.seed);
    Budget budget(*sampled.target(), options);
    fit.iw_bound = report_bound({session, sampled, options}, fit.q.distribution(),
                                Bound::importance_weighted(options.k), Purpose::iw_bound, budget);
    constexpr double kHopelessGap = 3;
    if (fit.iw_bound.value - fit.elbo.value > kHopelessGap) budget.most = budget.first;
    const Distribution proposal =
        adapt_proposal(session, bounded, Normal::from(fit.q.distribution()), budget, options.seed);
    Posterior posterior =
        sample_posterior(session, model_of(~options.seed), proposal, budget, ~options.seed);
    fit.log_evidence = posterior.evidence;
    if (!posterior.evidence.reliable) return fit;
    fit.posterior = std::move(posterior.marginals);
    std::erase_if(fit.warnings, [](const std::string& warning) {
      return warning.starts_with(kUnreliableEvidence);
    });
    return fit;
  }

  [[nodiscard]] Table path_table(const RowMatrix& path, double band) const {
    const auto [centred, spread] = pool_moments(path);
    const Eigen::ArrayXd sd = spread;
    const Eigen::ArrayXd h = centred.array() + 2 * std::log(series_->scale);
    const auto volatility = [&](double sds) { return flatten(((h + sds * sd) / 2).exp()); };
    return with_labels(series_->labels, Table()
                                            .add_numbers("volatility", volatility(0))
                                            .add_numbers("low", volatility(-band))
                                            .add_numbers("high", volatility(band))
                                            .add_numbers("log_variance", flatten(h))
                                            .add_numbers("log_variance_sd", flatten(sd)));
  }

  std::shared_ptr<const Series> series_;
  VolatilityPriors priors_;
  std::vector<StatedPrior> stated_;
  std::optional<Volatility> known_;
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
  return Model(std::make_shared<VolatilityModel>(std::move(info), std::move(series),
                                                 std::move(priors), std::move(stated), known));
}

}  // namespace cuelbo::detail
