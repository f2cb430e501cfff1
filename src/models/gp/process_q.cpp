#include "models/gp/process_q.hpp"

#include <fmt/format.h>

#include "base/require.hpp"
#include "formula/likelihood_traits.hpp"
#include "models/gp/process_bands.hpp"
#include "models/gp/process_ladder.hpp"
#include "models/gp/process_rows.hpp"

namespace cuelbo::detail {
namespace {

/// The ladder of processes on a device, and what it says of the rows.
class ProcessQ {
 protected:
  ProcessQ(const Job& job, const ProcessSpec& spec)
      : job_(job),
        s_(spec),
        fresh_(job.options.predict ? std::optional(read_new_rows(job.options.predict->data()))
                                   : std::nullopt),
        precision_(job.session.backend()),
        ladder_(job.session, spec.data, spec.inducing, spec.space.dim() > 0) {}

  /// `draws` are of equal weight.
  [[nodiscard]] Details describe_rows(std::span<const Hyperparameters> draws, double slack) {
    Details details;
    if (slack < kHarmlessSlack) {
      // The whole divergence from the sparse q is about twice its slack (Burt et al. 2019).
      details.added_error = 2 * slack;
    } else {
      details.findings.add(
          ladder_.has_every_input() ? doubt::kTinyNoise : doubt::kFewInducingPoints,
          {{"nats", slack}});
    }
    const auto table = [&](const NewRows& rows) {
      return predictions({ladder_.process(), draws, s_.space.dim() > 0, rows.inputs}, rows,
                         band_sds(job_.options));
    };
    details.predictive =
        std::make_shared<const Predictive>(keep_process(s_, draws, ladder_.rung()));
    if (fresh_) details.tables.push_back({"predictions", table(*fresh_)});
    details.tables.push_back({"rows", table({s_.data.inputs, s_.offsets, s_.labels})});
    return details;
  }

  struct NewRows {
    RowMatrix inputs;
    std::vector<double> offsets;
    Table labels;
  };

  const Job& job_;
  const ProcessSpec& s_;
  std::optional<NewRows> fresh_;
  Backend::InDouble precision_;
  ProcessLadder ladder_;

 private:
  [[nodiscard]] NewRows read_new_rows(const TableData& table) const {
    return for_option(kInNewRows, [&] {
      const Design& design = *job_.model.info().design;
      const Rows rows = design.new_rows(table);
      std::vector<double> inputs = design.encode(table, rows);
      for (double& x : inputs) x = std::clamp(x, -1e100, 1e100);
      return NewRows{.inputs = as_columns(inputs, size_of(design.columns)),
                     .offsets = design.offset(table, rows),
                     .labels = label_inputs({s_.formula, table, rows})};
    });
  }

  [[nodiscard]] double in_response_units(double predictor) const {
    const LikelihoodTraits& traits = s_.data.rows.traits();
    return traits.untransform(kernels::inverse_link(traits.link, predictor));
  }

  [[nodiscard]] Table predictions(const ProcessBands& bands, const NewRows& rows,
                                  double band) const {
    const auto shifted = [&](Vector f) {
      f.array() += s_.level;
      if (!rows.offsets.empty()) f += as_vector(rows.offsets);
      return f;
    };
    const auto linked = [&](const Vector& f) {
      return flatten(shifted(f).unaryExpr([this](double own) { return in_response_units(own); }));
    };
    Table results;
    results.add_numbers("fitted", linked(bands.mean()))
        .add_numbers("low", linked(bands.quantile(-band, false)))
        .add_numbers("high", linked(bands.quantile(band, false)));
    if (s_.data.rows.traits().has_normal_errors()) {
      results.add_numbers("y_low", linked(bands.quantile(-band, true)))
          .add_numbers("y_high", linked(bands.quantile(band, true)));
    }
    results.add_numbers("f", flatten(shifted(bands.mean())))
        .add_numbers("f_sd", flatten(bands.sd()));
    return with_labels(rows.labels, results);
  }
};

class GivenProcess final : public FactorisedQ, ProcessQ {
 public:
  GivenProcess(const Job& job, const ProcessSpec& spec)
      : ProcessQ(job, spec), h_(spec.space.at(Vector())) {}

  Convergence search() override {
    for (Index rung = 0;
         rung == 0 || (rung <= ladder_.top() && ladder_.sparse().slack() > kSmallSlack); ++rung) {
      const double elbo = ladder_.use(rung).fit(h_);
      bounds_.push_back({fmt::format("{} inducing points", ladder_.points()), elbo});
    }
    return {.stop = ladder_.sparse().settled() ? Stop::converged : Stop::stalled,
            .trace = {bounds_.back().value}};
  }

  [[nodiscard]] std::vector<Figure> other_bounds() const override { return bounds_; }

  [[nodiscard]] std::optional<double> log_evidence() const override {
    return is_collapsed() ? std::optional(bounds_.back().value) : std::nullopt;
  }

  [[nodiscard]] std::optional<DrawsOfQ> draws() override {
    if (is_collapsed()) return {};
    const Index points = ladder_.points();
    const auto draw = [this,
                       random = Random(job_.options.seed, Purpose::evidence)](Index count) mutable {
      return ladder_.sparse().draw_weights(h_, count, random);
    };
    return DrawsOfQ{
        .draw = draw,
        .cost = static_cast<double>(s_.data.rows.rows * (points + 400) + 20 * points * points),
        .covers = ladder_.sparse().slack() < kHarmlessSlack};
  }

  [[nodiscard]] Details describe(const Fitted& /*fitted*/, const Integral& /*integral*/) override {
    Details details = describe_rows({&h_, 1}, ladder_.sparse().slack());
    details.findings.add(doubt::kGivenHyperparameters);
    details.notes.push_back(
        is_collapsed()
            ? fmt::format("The ELBO is the collapsed bound, with {} inducing points.",
                          ladder_.points())
            : fmt::format(
                  "The ELBO is from draws of the {} inducing values. The bounds beside it are "
                  "by quadrature.",
                  ladder_.points()));
    return details;
  }

 private:
  /// With normal noise, the inducing values integrate out.
  [[nodiscard]] bool is_collapsed() const { return s_.data.rows.traits().has_normal_errors(); }

  Hyperparameters h_;
  std::vector<Figure> bounds_;  ///< The ELBO on each rung.
};

class IntegratedProcess final : public FieldQ, ProcessQ {
 public:
  IntegratedProcess(const Job& job, const ProcessSpec& spec) : ProcessQ(job, spec) {}

  [[nodiscard]] Index top_level() const override { return ladder_.top(); }
  [[nodiscard]] Index level() const override { return ladder_.rung(); }
  void use_level(Index level) override { ladder_.use(level); }

  double fit(const Vector& z) override {
    return ladder_.process().fit(s_.space.at(z)) + s_.space.log_prior(z);
  }
  double elbo(const Vector& z) override {
    return ladder_.process().elbo(s_.space.at(z)) + s_.space.log_prior(z);
  }
  [[nodiscard]] double slack() override { return ladder_.process().slack(); }
  [[nodiscard]] bool settled() override { return ladder_.process().settled(); }

  void anchor() override { ladder_.process().anchor(s_.space.at(modes[0].mean)); }
  Weighed weigh(const Matrix& points, Random& random) override {
    Weighed all{Vector(points.cols()), Vector::Zero(points.cols()), points};
    for (Index i = 0; i < points.cols(); ++i) {
      const Vector z = points.col(i);
      double& joint = all.log_joints[i] = s_.space.log_prior(z);
      if (std::isfinite(joint)) joint += ladder_.process().draw_weight(s_.space.at(z), random);
      if (std::isfinite(joint)) all.slacks[i] = slack();
      all.values.col(i) = s_.space.constrain(z);
    }
    return all;
  }
  [[nodiscard]] double cost() override { return ladder_.process().cost(); }

  /// The peaks over a grid of lengthscales, at each of several levels of noise. With much noise a
  /// grid alone would never prefer a short lengthscale.
  [[nodiscard]] std::vector<Start> starts() override {
    constexpr int kLengths = 9;
    constexpr std::size_t kMostStarts = 3;
    const Index inputs = s_.space.inputs();
    const int lengths = s_.space.free.front().place < inputs ? kLengths : 1;
    const int noises =
        s_.data.rows.traits().has_scale() &&
                std::ranges::count(s_.space.free, inputs + 1, &FreeHyperparameter::place) > 0
            ? 3
            : 1;
    std::vector<std::pair<Start, int>> peaks;  // each with its lengthscale's place in the grid
    for (int noise = 0; noise < noises; ++noise) {
      std::vector<Start> line;
      for (int length = 0; length < lengths; ++length) {
        Vector all = s_.space.values;
        all.head(inputs) *= std::exp(1 - 0.75 * length);
        all[inputs + 1] *= std::pow(0.2, noise);
        const Vector z = s_.space.unconstrain(all);
        line.push_back({.z = z, .elbo = fit(z)});
      }
      for (std::size_t i = 0; i < line.size(); ++i) {
        if ((i == 0 || line[i].elbo > line[i - 1].elbo) &&
            (i + 1 == line.size() || line[i].elbo >= line[i + 1].elbo))
          peaks.emplace_back(line[i], static_cast<int>(i));
      }
    }
    std::ranges::stable_sort(peaks, std::greater(), [](const auto& p) { return p.first.elbo; });
    // The grid's nearest noise can be wrong by enough to cost about this much.
    const double reach = 20 + (noises > 1 ? 0.75 : 0.1) * static_cast<double>(s_.data.rows.rows);
    std::vector<Start> chosen;
    std::vector<int> taken;
    for (const auto& [start, place] : peaks) {
      const auto is_near = [own = place](int other) { return std::abs(own - other) < 2; };
      if (chosen.size() == kMostStarts || start.elbo < peaks[0].first.elbo - reach) break;
      if (std::ranges::any_of(taken, is_near)) continue;
      chosen.push_back(start);
      taken.push_back(place);
    }
    return chosen;
  }

  [[nodiscard]] PriorReach prior_reach() const override {
    // The logarithm of a half-normal, which is skewed, needs about this.
    constexpr double kLeastScale = 1.5;
    PriorReach reach{.centres = Vector(s_.space.dim()), .scales = Vector(s_.space.dim())};
    for (Index i = 0; const FreeHyperparameter& own : s_.space.free) {
      reach.centres[i] = own.prior.mode();
      reach.scales[i++] = std::max(1 / std::abs(own.prior.density.rate), kLeastScale);
    }
    return reach;
  }

  [[nodiscard]] std::vector<std::string> reported() const override {
    std::vector<std::string> names(s_.space.free.size());
    std::ranges::transform(s_.space.free, names.begin(), &FreeHyperparameter::name);
    return names;
  }

  [[nodiscard]] Details describe(const Fitted& /*fitted*/, const Integral& integral) override {
    // Each draw costs a fit, so a dear process gets fewer.
    const Index affordable = job_.options.max_samples.value_or(static_cast<Index>(1e10 / cost()));
    const Matrix values =
        integral.posterior.sample().resample(std::clamp<Index>(affordable / 32, 32, 256));
    std::vector<Hyperparameters> draws;
    for (const auto& own : values.colwise()) draws.push_back(s_.space.with(own));

    Details details = describe_rows(draws, integral.slack);
    details.notes.push_back(fmt::format(
        "The hyperparameters are integrated, and the bands allow for them. Given them, {}.",
        ladder_.is_exact() ? "the process is exact"
                           : fmt::format("the process has {} inducing points", ladder_.points())));
    const auto is_flat = [&](const Hyperparameters& h) {
      return h.signal_sd < 0.1 * s_.space.values[s_.space.inputs()];
    };
    if (!ladder_.has_every_input() && 2 * std::ranges::count_if(draws, is_flat) > size_of(draws))
      details.findings.add(doubt::kFlatProcess);
    return details;
  }
};

}  // namespace

Table label_inputs(const Source& source) {
  Table raw;
  for (const Expression& e : source.formula.terms.variables)
    raw.add_numbers(label_of(e), evaluate_numbers(e, source.table, source.rows));
  return with_labels(source.labels(), raw);
}

std::unique_ptr<FactorisedQ> process_given_hyperparameters(const Job& job,
                                                           const ProcessSpec& spec) {
  return std::make_unique<GivenProcess>(job, spec);
}

std::unique_ptr<FieldQ> process_given_unknowns(const Job& job, const ProcessSpec& spec) {
  return std::make_unique<IntegratedProcess>(job, spec);
}

}  // namespace cuelbo::detail
