// The networks' values against plain loops, and their gradients against differences of those.
#include "estimate/draws.hpp"
#include "models/mlp/bayesian_network.hpp"
#include "models/vae/autoencoder_objective.hpp"
#include "neural/neural.hpp"
#include "reference/plain.hpp"

namespace cuelbo::test {
namespace {

using detail::as_vector;
using detail::flatten;

using detail::Output;

Matrix noise_of(Index rows, Index draws, std::uint32_t stream) {
  const auto host = detail::make_host_backend();
  detail::Workspace memory(*host);
  const kernels::Batch batch = memory.batch(rows, draws);
  host->run(kernels::DrawNoise{{draws, rows}, {.seed = 7, .stream = stream}, 0, batch});
  return detail::as_columns(memory.fetch(batch, rows, draws), rows);
}

double elu(double x) { return x > 0 ? x : std::expm1(x); }

/// Takes one layer's matrix from the front of the weights.
RowMatrix take_layer(std::span<const double>& weights, Index inputs, Index outputs) {
  const auto own = weights.first(detail::to_size((inputs + 1) * outputs));
  weights = weights.subspan(own.size());
  return detail::as_rows(own, outputs);
}

Vector with_one(const Vector& x) { return (Vector(x.size() + 1) << x, 1).finished(); }

Vector plain_perceptron(std::span<const double>& weights, const std::vector<Index>& widths,
                        Vector x) {
  for (std::size_t i = 1; i < widths.size(); ++i) {
    x = take_layer(weights, widths[i - 1], widths[i]).transpose() * with_one(x);
    if (i + 1 < widths.size()) x = x.unaryExpr(&elu);
  }
  return x;
}

/// `extras` holds their logs.
double plain_density(Likelihood output, double y, double eta, Values extras) {
  extras.resize(detail::extras_of(output).size());
  extras.insert(extras.begin(), eta);
  return PlainRegression{output, 1, {1}, {y}}.log_likelihood(extras).value;
}

/// Checks every weight of a small network, and a spread of a large one's.
template <class Value>
void expect_derivatives(const Values& gradient, Values weights, double tolerance,
                        const Value& value) {
  constexpr double kStep = 1e-6;
  ASSERT_EQ(gradient.size(), weights.size());
  const double size = as_vector(gradient).cwiseAbs().maxCoeff();
  for (std::size_t i = 0; i < weights.size(); i += 1 + weights.size() / 400 * 9) {
    weights[i] += kStep;
    const double above = value(weights);
    weights[i] -= 2 * kStep;
    ASSERT_NEAR(gradient[i], (above - value(weights)) / (2 * kStep), tolerance * size)
        << "weight " << i;
    weights[i] += kStep;
  }
}

/// One column of each kind, and then more Gaussian ones.
struct SmallAutoencoder {
  SmallAutoencoder(Index count, Index columns, std::vector<Index> hidden, bool shared)
      : network{{}, std::move(hidden), 2, shared}, rows(normal_matrix(count, columns, 1)) {
    constexpr std::array kOutputs{Likelihood::gaussian, Likelihood::student, Likelihood::logistic,
                                  Likelihood::poisson};
    for (std::size_t j = 0; j < detail::to_size(columns); ++j) {
      network.features.push_back({.output = kOutputs[j < 4 ? j : 0],
                                  .level = j == 2 || j == 3 ? 0.4 : 0,
                                  .least_noise = 0.1});
    }
    rows.col(2) = rows.col(2).cwiseSign();
    rows.col(3) = (2 * rows.col(3)).cwiseAbs().array().floor();
    const double scale = network.hidden.size() == 1 ? 0.1 : 0.4;
    network.weights = flatten(scale * normal_matrix(detail::count_weights(network.shapes()), 1, 2));
  }

  /// One row's log weights.
  [[nodiscard]] Vector log_weights(const Values& all, Index row, const Matrix& noise,
                                   double beta) const {
    Vector input = rows.row(row);
    input[3] = std::log1p(input[3]) - 0.4;
    std::span<const double> weights = all;
    const Vector q = plain_perceptron(weights, network.encoder_widths(), input);
    return Vector::NullaryExpr(noise.cols(), [&](Index draw) {
      const Vector z = q.head(2).array() + q.tail(2).array().exp() * noise.col(draw).array();
      std::span<const double> rest = weights;
      const Vector eta = plain_perceptron(rest, network.decoder_widths(), z);
      double total = 0;
      for (Index l = 0; l < 2; ++l)
        total += beta * (log_normal(z[l], 0, 1) - log_normal(z[l], q[l], std::exp(q[2 + l])));
      for (Index j = 0; const detail::Feature& f : network.features) {
        const double y = j == 2 ? (rows(row, j) + 1) / 2 : rows(row, j);
        total += plain_density(f.output, y, eta[j] + f.level,
                               {std::log(0.1 + std::exp(rest[detail::to_size(j) % rest.size()]))}) -
                 constant_of(f, rows(row, j));
        ++j;
      }
      return total;
    });
  }

  /// The value, and the gradient.
  std::pair<double, Values> run(detail::Backend& backend, const detail::RowObjective& objective,
                                std::uint32_t stream = 0) const {
    detail::Workspace memory(backend);
    const detail::Weights weights(memory, network.shapes());
    const detail::Weights gradient(memory, network.shapes());
    weights.put(network.weights);
    detail::AutoencoderPass pass(backend, network, rows.rows(), rows.rows() * objective.k, true);
    pass.encode(weights, place_rows(memory, rows), 0, rows.rows());
    pass.draw(weights, {0, rows.rows()}, objective.k, {7, stream}, objective.beta,
              kernels::Keep::slopes);
    const double value = as_vector(memory.fetch(pass.weigh(objective), rows.rows())).sum();
    pass.differentiate(weights, objective, &gradient);
    return {value, gradient.fetch()};
  }

  detail::Autoencoder network;
  RowMatrix rows;
};

detail::RowObjective objective_of(const Bound& bound, Gradient gradient) {
  const Model model = make_model(table_from(planar_rows(4, 1)), "vae(.)");
  return detail::choose_objective(*model.target(),
                                  {.bound = bound, .training = {.gradient = gradient}});
}

TEST_P(NeuralKernels, AnAutoencodersGradientsAreDerivatives) {
  const auto log_mean_exp = [](const Vector& l) {
    return detail::log_sum_exp(l) - std::log(l.size());
  };
  const auto mean = [](const Vector& l) { return l.mean(); };
  struct Case {
    SmallAutoencoder problem;
    Bound bound;
    std::function<double(const Vector&)> value;
  };
  const Case cases[] = {
      {{37, 5, {4, 3}, false}, Bound::elbo(), mean},
      {{7, 4, {}, true}, Bound::beta_weighted(2.5), mean},
      {{11, 5, {4, 3}, true}, Bound::importance_weighted(3), log_mean_exp},
      {{3, 4, {3, 3}, false},
       Bound::renyi(40, 0.25),
       [&](const Vector& l) { return log_mean_exp(0.75 * l) / 0.75; }},
      {{3, 67, {70}, false}, Bound::elbo(), mean},  // past the edges of a GPU's tiles
      {{2, 13, {65}, false}, Bound::importance_weighted(260), log_mean_exp}};  // a CPU packs these
  const auto backend = make_backend();
  for (const Case& c : cases) {
    const detail::RowObjective objective = objective_of(c.bound, Gradient::reparam);
    const Index k = objective.k;
    const Matrix noise = noise_of(2, c.problem.rows.rows() * k, 0);
    const auto plain = [&](const Values& weights) {
      double total = 0;
      for (Index row = 0; row < c.problem.rows.rows(); ++row)
        total +=
            c.value(c.problem.log_weights(weights, row, noise.middleCols(row * k, k),
                                          c.bound.kind == Bound::Kind::beta_weighted ? 2.5 : 1));
      return total;
    };
    const auto [value, gradient] = c.problem.run(*backend, objective);
    EXPECT_NEAR(value, plain(c.problem.network.weights),
                std::abs(value) * (single() ? 1e-5 : 1e-12));
    expect_derivatives(gradient, c.problem.network.weights, single() ? 1e-4 : 1e-6, plain);
  }
}

TEST_P(NeuralOnCpu, AMinibatchInHalvesHasTheWholesGradientOnAnyThreads) {
  const std::uint32_t stream = detail::stream_for(detail::Purpose::adam_step);
  for (const auto& [count, bound] :
       {std::pair{128, Bound::elbo()}, {77, Bound::elbo()}, {3, Bound::importance_weighted(33)}}) {
    const SmallAutoencoder problem(count, 20, {48}, count == 77);
    const detail::RowObjective objective = objective_of(bound, Gradient::dreg);
    std::vector<Index> rows(detail::to_size(count));
    std::iota(rows.begin(), rows.end(), 0);
    detail::TrainingPlan plan;
    plan.batch_rows = count;
    plan.warm_up = 0;
    Values first;
    for (const int threads : {1, 2, 5}) {
      const auto backend =
          detail::make_cpu_backend({.precision = Precision::f64, .threads = threads});
      ASSERT_TRUE(backend->halves_minibatch(count * objective.k, Index{21} * 48));
      detail::Workspace memory(*backend);
      const detail::Weights weights(memory, problem.network.shapes());
      const detail::Weights gradient(memory, problem.network.shapes());
      weights.put(problem.network.weights);
      detail::AutoencoderObjective(*backend, problem.network, problem.rows, rows, objective, plan,
                                   7)
          .differentiate(weights, rows.data(), 0, gradient);
      if (first.empty()) first = gradient.fetch();
      EXPECT_EQ(gradient.fetch(), first) << threads << " threads";
      const Values whole = problem.run(*backend, objective, stream).second;
      EXPECT_LT((as_vector(first) - as_vector(whole)).norm(), 1e-13 * as_vector(whole).norm())
          << count << " rows";
    }
  }
}

TEST_P(NeuralKernels, EveryEstimatorOfAnEncodersGradientIsUnbiased) {
  SmallAutoencoder problem(1, 4, {}, false);
  problem.rows = problem.rows.replicate(slow() ? 32 : 2048, 1).eval();
  const auto backend = make_backend();
  const std::uint32_t repeats = slow() ? 12 : 24;
  using enum Gradient;
  for (const auto& [bound, gradient, beta] : {std::tuple{Bound::elbo(), stl, 0.3},
                                              {Bound::elbo(), score, 1.0},
                                              {Bound::elbo(), rloo, 0.3},
                                              {Bound::importance_weighted(4), dreg, 0.3},
                                              {Bound::renyi(4, 0.5), dreg, 1.0},
                                              {Bound::importance_weighted(4), vimco, 0.3},
                                              {Bound::importance_weighted(4), score, 0.3}}) {
    detail::RowObjective tried = objective_of(bound, gradient);
    tried.beta = beta;  // as during a warm-up
    detail::RowObjective total = tried;
    total.rule = total.weigh.path_rule = kernels::Rule::total;
    Matrix differences(problem.network.weights.size(), repeats);
    for (std::uint32_t i = 0; i < repeats; ++i)
      differences.col(i) = as_vector(problem.run(*backend, tried, i).second) -
                           as_vector(problem.run(*backend, total, i).second);
    const Index encoder = problem.network.shapes()[0].size();
    EXPECT_EQ(differences.bottomRows(differences.rows() - encoder).norm(), 0);
    for (const auto& d : differences.topRows(encoder).rowwise()) {
      const double error =
          (d.array() - d.mean()).matrix().norm() / std::sqrt(repeats * (repeats - 1));
      EXPECT_LT(std::abs(d.mean()), 5 * error) << name(gradient) << " of " << name(bound.kind);
    }
  }
}

/// With the same noise as the kernels', less the KL term and with every constant.
kernels::PriorDensity half_normal_prior() {
  return detail::make_prior("half_normal", {2.5}).density;
}

double plain_log_likelihood(const detail::BayesianNetwork& network, const Values& all,
                            const Matrix& inputs, const Vector& y,
                            const std::vector<Matrix>& noise) {
  double total = 0;
  for (Index row = 0; row < y.size(); ++row) {
    std::span<const double> means = all;
    std::span<const double> log_sds = means.subspan(all.size() / 2);
    const auto draw = [&](const Vector& x, Index outputs, Index matrix) -> Vector {
      const Vector variances =
          (2 * take_layer(log_sds, x.size(), outputs)).array().exp().matrix().transpose() *
          with_one(x).cwiseAbs2();
      return take_layer(means, x.size(), outputs).transpose() * with_one(x) +
             variances.cwiseSqrt().cwiseProduct(
                 noise[detail::to_size(matrix)].col(row).head(outputs));
    };
    Vector x = inputs.row(row);
    for (Index i = 0; i < network.layers(); ++i) {
      x = draw(x, network.widths[detail::to_size(i + 1)], i);
      if (i + 1 < network.layers()) x = x.array().tanh();
    }
    Values logs;
    for (Index k = 0; k < network.extras(); ++k)
      logs.push_back(draw(Vector(), 1, network.layers() + k)[0]);
    total += network.output ? plain_density(*network.output, y[row], x[0], logs)
                            : x[static_cast<Index>(y[row])] - detail::log_sum_exp(x);
  }
  return total;
}

TEST_P(NeuralKernels, ABayesianNetworksGradientsAreDerivatives) {
  constexpr Index kRows = 35;
  constexpr double kMultiplier = 2.5;
  const auto backend = make_backend();
  const Matrix inputs = normal_matrix(kRows, 3, 1);
  std::vector<Matrix> noise(3 + kernels::kMostExtras);
  for (std::uint32_t stream = 0; Matrix& own : noise) own = noise_of(5, kRows, stream++);
  std::vector<Index> picks(kRows);
  std::iota(picks.begin(), picks.end(), 0);
  for (const Output& output : detail::all_outputs()) {
    SCOPED_TRACE(detail::output_name(output));
    const detail::BayesianNetwork network{
        {3, 5, 4, output ? 1 : 3},
        output,
        output == Likelihood::student ? std::optional(0.7) : std::nullopt,
        {half_normal_prior()}};
    Vector y = normal_matrix(kRows, 1, 2);
    if (const kernels::Support support =
            output ? detail::traits_of(*output).support : kernels::kCounts;
        support.whole) {
      y = (2 * y).cwiseAbs().array().floor().min(std::min(support.high, 2.0));
    } else if (support.low == 0) {
      y = 1 / (1 / support.high + (-y.array()).exp());
    }
    RowMatrix table(kRows, 3 + detail::kResponseColumns);
    double constant = 0;
    for (Index i = 0; i < kRows; ++i) {
      const kernels::Observation seen = detail::observe(output, y[i]);
      table.row(i) << inputs.row(i), seen.anchor, seen.row.first, seen.row.second;
      constant += seen.constant;
    }
    Vector start = 0.3 * normal_matrix(detail::count_weights(network.shapes()), 1, 3);
    start.tail(start.size() / 2).array() -= 1.5;

    detail::Workspace memory(*backend);
    const detail::Weights weights(memory, network.shapes());
    const detail::Weights gradient(memory, network.shapes());
    weights.put(flatten(start));
    detail::BayesianPass pass(*backend, network, table, kRows);
    pass.forward(weights, memory.copy_of<Index>(picks), kRows, {.seed = 7}, 0);
    EXPECT_NEAR(pass.log_likelihoods().sum() + constant,
                plain_log_likelihood(network, flatten(start), inputs, y, noise),
                single() ? 1e-3 : 1e-10);
    pass.differentiate(weights, kMultiplier,
                       memory.copy_of<double>(network.priors_at(flatten(start)).precisions),
                       gradient);
    expect_derivatives(gradient.fetch(), flatten(start), single() ? 1e-4 : 1e-6,
                       [&](const Values& at) {
                         return kMultiplier * plain_log_likelihood(network, at, inputs, y, noise) -
                                network.priors_at(at).kl;
                       });
  }
}

TEST(BayesianNetwork, TheKlTermIsThatOfTheStatedPriors) {
  // Two layers of a weight and a bias, and the noise. With the best q(precision), a weight's term
  // is log E exp(E_q log p(weight | precision)), which a grid gives, as it does the noise's.
  const Values weights{0.8, -0.3, 0.02, 1.5, 0.2, -1, -0.5, -3, -2, -1.2};
  const double pi = std::acos(-1);
  Eigen::Array4d integrals = Eigen::Array4d::Zero();
  double noise_term = 0;
  for (int step = -30'000; step < 20'000; ++step) {
    const double u = step * 1e-3;
    const double precision = std::exp(u);
    for (std::size_t i = 0; i < 4; ++i) {
      const double prior = i < 2 ? std::exp(-precision)
                                 : std::sqrt(1e-4 / precision / pi) * std::exp(-1e-4 * precision);
      const double square = weights[i] * weights[i] + std::exp(2 * weights[5 + i]);
      integrals[static_cast<Index>(i)] += 1e-3 * precision * prior *
                                          std::sqrt(precision / (2 * pi)) *
                                          std::exp(-precision * square / 2);
    }
    noise_term += 1e-3 * std::exp(log_normal(u, 0.2, std::exp(-1.2))) *
                  (std::log(2) + log_normal(std::exp(u), 0, 2.5) + u);
  }
  const double entropy = -7.7 + 2.5 * std::log(2 * pi) + 2.5;
  const detail::BayesianNetwork network{{1, 1, 1}, Likelihood::gaussian, {}, {half_normal_prior()}};
  EXPECT_NEAR(network.priors_at(weights).kl, -entropy - integrals.log().sum() - noise_term, 1e-7);
}

}  // namespace
}  // namespace cuelbo::test
