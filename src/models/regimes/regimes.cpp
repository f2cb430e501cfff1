// regimes(r, k=2): its options, where its fit starts, and its results.
#include <fmt/format.h>

#include <numeric>

#include "infer/fitters/coordinate_ascent.hpp"
#include "infer/fitters/optimise.hpp"
#include "infer/fitters/variational_em.hpp"
#include "models/common/series.hpp"
#include "models/common/time_scan.hpp"
#include "models/regimes/regime_chain.hpp"

namespace cuelbo::detail {
namespace {

using Wanted = RegimeSeries::Wanted;

/// An expectation-maximisation step toward the posterior's mode.
void move_to_counts(Regimes& r, const Vector& counts, double variance_scale) {
  using namespace kernels;
  const Index k = r.means.size();
  const auto count = [&](RegimeCount field) { return counts.segment(field * k, k).array(); };
  const Eigen::ArrayXd sds = r.sds;
  const Eigen::ArrayXd move =
      (count(kResiduals) - r.means.array() * sds) / (count(kVisits) + sds.square());
  const Eigen::ArrayXd squares =
      count(kSquaredResiduals) - 2 * move * count(kResiduals) + move.square() * count(kVisits);
  r.means.array() += move * sds;
  r.sds = ((squares.max(0) * sds.square() + 2 * variance_scale) / (count(kVisits) + 2)).sqrt();
  r.transition = counts.tail(k * k).reshaped(k, k).transpose().array() + 1;
  r.transition.diagonal().array() += RegimePriors::kStay - 1;
  r.transition.array().colwise() /= r.transition.rowwise().sum().eval().array();
}

/// A normal about regimes whose sds rise, with the widths that these counts would give.
Guess guess_about(const Regimes& r, const Eigen::ArrayXd& visits) {
  const Index k = r.means.size();
  std::vector<double> mean = flatten(r.means);
  std::vector<double> sd = flatten(r.sds.array() / (visits + 1).sqrt());
  for (Index j = 0; j < k; ++j) {
    const double rise = j == 0 ? 1 : std::max(std::log(r.sds[j] / r.sds[j - 1]), 0.02);
    mean.push_back(std::log(j == 0 ? r.sds[0] : rise));
    sd.push_back(std::min(1 / (rise * std::sqrt(2 * visits[j] + 4)), 0.3));
  }
  for (Index i = 0; i < k; ++i) {
    for (Index j = 0; j < k; ++j) {
      if (i == j) continue;
      mean.push_back(std::log(r.transition(i, j) / r.transition(i, i)));
      sd.push_back(1 / std::sqrt(visits[i] * r.transition(i, j) + 4));
    }
  }
  return {mean, flatten(Matrix(as_vector(sd).asDiagonal()))};
}

Regimes evenly_spread(Index k) {
  Regimes r{Vector::Zero(k), Vector::LinSpaced(k, -0.5, k > 1 ? 0.5 : 0).array().exp(),
            Matrix::Constant(k, k, 0.05 / static_cast<double>(k))};
  r.transition.diagonal().array() += 0.95;
  return r;
}

NamedTable regime_table(const Series& series, const RowMatrix& probabilities) {
  Vector likeliest(probabilities.rows());
  for (Index t = 0, state = 0; t < likeliest.size(); ++t) {
    probabilities.row(t).maxCoeff(&state);
    likeliest[t] = static_cast<double>(state + 1);
  }
  Table results;
  results.add_numbers("regime", flatten(likeliest));
  for (Index j = 0; j < probabilities.cols(); ++j)
    results.add_numbers(fmt::format("p{}", j + 1), flatten(probabilities.col(j).cwiseMin(1)));
  return {.name = "rows", .table = with_labels(series.labels, results), .series = "regime"};
}

/// With the parameters given, the forward-backward pass makes q the posterior.
class KnownStates final : public FactorisedQ {
 public:
  KnownStates(Backend& backend, const Series& series, const Regimes& regimes)
      : series_(series),
        pass_(RegimeSeries(backend, series, regimes.means.size())
                  .run({regimes}, Wanted::probabilities)) {}

  Convergence search() override { return {.trace = {pass_.log_likelihoods[0]}}; }
  [[nodiscard]] std::optional<double> log_evidence() const override {
    return pass_.log_likelihoods[0];
  }
  [[nodiscard]] Details describe(const Fitted& /*fitted*/, const Integral& /*integral*/) override {
    Details details;
    details.tables = {regime_table(series_, pass_.probabilities)};
    details.findings.add(doubt::kGivenParameters);
    return details;
  }

 private:
  const Series& series_;
  RegimeSeries::Pass pass_;
};

class KnownRegimes final : public Target, public Conjugate {
 public:
  KnownRegimes(ModelInfo info, Series series, Regimes regimes)
      : Target(std::move(info)), series_(std::move(series)), regimes_(std::move(regimes)) {}

  [[nodiscard]] std::unique_ptr<FactorisedQ> factorise(const Job& job) const override {
    return std::make_unique<KnownStates>(job.session.backend(), series_, regimes_);
  }

 private:
  Series series_;
  Regimes regimes_;
};

/// The states given the unknowns, which the forward pass sums out exactly.
class StatesQ final : public LocalQ {
 public:
  StatesQ(const Job& job, const Series& series, const RegimePriors& priors)
      : job_(job),
        series_(series),
        k_(size_of(priors.means)),
        variance_scale_(priors.variance_scale),
        chain_(job.session.backend(), series, k_) {}

  [[nodiscard]] Model density() const override { return job_.model; }

  /// The likelihood has several modes, so 32 starts climb it side by side.
  [[nodiscard]] Guess start() override {
    constexpr int kSteps = 50;
    Random random(job_.options.seed, Purpose::start);
    const auto noise = [&] {
      return Eigen::ArrayXd::NullaryExpr(k_, [&] { return random.normal(); }).eval();
    };
    std::vector<Regimes> starts(32, evenly_spread(k_));
    for (std::size_t i = 1; i < starts.size(); ++i) {
      starts[i].means = noise() * (i % 2 == 0 ? 0.1 : 0.7);
      starts[i].sds = (0.5 * noise() - 0.2).exp();
    }
    RegimeSeries::Pass pass;
    for (int step = 0; step < kSteps; ++step) {
      pass = chain_.run(starts, Wanted::counts);
      for (Index i = 0; i < size_of(starts); ++i)
        move_to_counts(starts[to_size(i)], pass.counts.col(i), variance_scale_);
      job_.session.advance(size_of(starts));
    }
    Index best = 0;
    pass.log_likelihoods.maxCoeff(&best);
    const Regimes& r = starts[to_size(best)];
    std::vector<Index> order(to_size(k_));
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](Index j) { return r.sds[j]; });
    return guess_about({r.means(order), r.sds(order), r.transition(order, order)},
                       pass.counts.col(best)(order));
  }

  [[nodiscard]] Details describe(const Fitted& fitted, const Integral& integral) override {
    std::vector<Regimes> sets;
    const Matrix draws =
        matched_draws(job_.session, fitted.q.distribution(), 32, job_.options.seed);
    for (const auto& z : draws.colwise()) sets.push_back(Regimes::from_unknowns(z, k_));
    Details details;
    details.tables = {regime_table(series_, chain_.run(sets, Wanted::probabilities).probabilities)};
    details.notes = {
        "Regimes are numbered by rising sd. Each row's probabilities use the whole series, later "
        "rows too."};

    const std::vector<Marginal> marginals = integral.posterior.marginals();
    const auto sds = std::span(marginals).subspan(to_size(k_), to_size(k_));
    const auto overlap = [](const Marginal& low, const Marginal& high) {
      return !(high.mean - low.mean > 2.5 * std::hypot(high.sd, low.sd));
    };
    if (integral.evidence.reliable && std::ranges::adjacent_find(sds, overlap) != sds.end())
      details.findings.add(doubt::kSwappedRegimes);
    return details;
  }

 private:
  const Job& job_;
  const Series& series_;
  Index k_;
  double variance_scale_;
  RegimeSeries chain_;
};

class RegimeModel final : public Density, public LocalLatents {
 public:
  RegimeModel(ModelInfo info, Series series, RegimePriors priors)
      : Density(std::move(info)),
        series_(std::move(series)),
        k_(size_of(priors.means)),
        priors_(std::move(priors)) {}

  [[nodiscard]] std::unique_ptr<Evaluator> bind(Backend& backend) const override {
    return std::make_unique<RegimeSeries>(backend, series_, k_, &priors_);
  }
  [[nodiscard]] Abilities abilities() const override { return {.calls_back = Memory::host}; }
  [[nodiscard]] double cost() const override {
    return static_cast<double>(size_of(series_.values) * k_ * (50 + k_) + 20'000);
  }
  [[nodiscard]] Workload draw_workload() const override {
    return scan_workload(cost(), size_of(series_.values));
  }
  [[nodiscard]] bool derives() const override { return true; }
  [[nodiscard]] std::vector<StatedPrior> stated_priors() const override { return priors_.stated; }
  [[nodiscard]] std::optional<Model> under_vague_priors() const override {
    return Model(
        std::make_shared<RegimeModel>(info(), series_, choose_regime_priors(series_, k_, {})));
  }

  [[nodiscard]] std::vector<double> constrain(std::span<const double> draws,
                                              std::span<const double> /*tuned*/) const override {
    std::vector<double> values;
    const auto points = as_columns(draws, dim());
    for (const auto& z : points.colwise()) {
      const Regimes r = Regimes::from_unknowns(z, k_);
      for (const double mean : r.means) values.push_back(series_.centre + series_.scale * mean);
      for (const double sd : r.sds) values.push_back(series_.scale * sd);
      for (Index i = 0; i < k_ * k_; ++i) {
        if (i / k_ != i % k_) values.push_back(r.transition(i / k_, i % k_));
      }
    }
    return values;
  }

  [[nodiscard]] std::unique_ptr<LocalQ> localise(const Job& job) const override {
    return std::make_unique<StatesQ>(job, series_, priors_);
  }

 private:
  Series series_;
  Index k_;
  RegimePriors priors_;
};

Regimes read_regimes(const Source& source, const Series& series, Index k) {
  const auto read = [&](const char* option, Index length, double low, double high) {
    return Vector(as_vector(source.numbers(option, {length}, low, high).value()));
  };
  const auto listed = [&](const char* option) {
    return source.formula.call.settings.find(option)->second.numbers.size();
  };
  if (listed("means") != listed("sds"))
    source.fail("sds", "means and sds must each have a number for every regime, as in c(1, 2)");
  Regimes r{(read("means", k, -1e100, 1e100).array() - series.centre) / series.scale,
            read("sds", k, 1e-10 * series.scale, 1e10 * series.scale) / series.scale,
            read("transition", k * k, 1e-20, 1).reshaped(k, k).transpose()};
  for (Index i = 0; i < k; ++i) {
    const double total = r.transition.row(i).sum();
    if (std::abs(total - 1) > 1e-6)
      source.fail("transition",
                  fmt::format("transition goes row after row, and row {} adds up to {:.7g}, not 1",
                              i + 1, total));
    r.transition.row(i) /= total;
  }
  return r;
}

}  // namespace

Model make_regime_model(const Source& source) {
  const bool known = source.has_all_or_none({"means", "sds", "transition"});
  const Index listed =
      known ? size_of(source.formula.call.settings.find("means")->second.numbers) : 2;
  const Index k = source.count("k", 1, kernels::kMostRegimes)
                      .value_or(std::clamp<Index>(listed, 1, kernels::kMostRegimes));
  ModelInfo info;
  Series series = read_series(source, /*of_returns=*/false, info);
  if (known) {
    GivenPriors(source.formula.call.priors).refuse_unknown();
    Regimes regimes = read_regimes(source, series, k);
    return Model(
        std::make_shared<KnownRegimes>(std::move(info), std::move(series), std::move(regimes)));
  }
  if (k > size_of(series.values))
    source.fail("k",
                fmt::format("there are more regimes ({}) than rows ({})", k, series.values.size()));
  RegimePriors priors = choose_regime_priors(series, k, source.formula.call.priors);
  info.parameters = priors.parameters;
  return Model(
      std::make_shared<RegimeModel>(std::move(info), std::move(series), std::move(priors)));
}

}  // namespace cuelbo::detail
