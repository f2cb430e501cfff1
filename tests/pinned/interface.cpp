// The C++ interface of version 1.0. Every later release must build and pass this as it is.
#include <cmath>
#include <cuelbo/cuelbo.hpp>
#include <iostream>

using namespace cuelbo;

namespace {

template <class T>
T& some() {
  static T* volatile unset = nullptr;
  return *unset;
}

template <class T>
void gives(const T& /*value*/) {}

// These two are compiled and linked, but never run.
void name_everything() {
  gives<Approximation>(Approximation::mean_field(some<std::size_t>()));
  gives<Approximation>(Approximation::full_rank(some<std::size_t>()));
  gives<Approximation>(
      Approximation::mean_field(some<std::span<const double>>(), some<std::span<const double>>()));
  gives<Approximation>(
      Approximation::full_rank(some<std::span<const double>>(), some<std::span<const double>>()));
  gives<Approximation>(Approximation::bernoulli(some<std::span<const double>>()));
  gives<Approximation>(Approximation::categorical(some<std::vector<std::vector<double>>>()));
  gives<Approximation>(some<Approximation>().convert(some<Family>(), some<int>()));
  gives<Approximation>(some<Approximation>().convert(some<Family>()));
  gives<Family>(some<Approximation>().family());
  gives<std::size_t>(some<Approximation>().dim());
  gives<int>(some<Approximation>().size());
  gives<std::vector<std::size_t>>(some<Approximation>().outcomes());
  gives<std::vector<double>>(some<Approximation>().mean());
  gives<std::vector<double>>(some<Approximation>().sd());
  gives<std::vector<double>>(
      some<Approximation>().draw(some<std::size_t>(), some<std::uint64_t>()));
  gives<std::vector<double>>(some<Approximation>().draw(some<std::size_t>()));
  gives<std::vector<double>>(some<Approximation>().log_density(some<std::span<const double>>()));
  gives<std::vector<double>>(some<Approximation>().parameters());
  gives<Approximation>(some<Approximation>().with_parameters(some<std::vector<double>>()));
  const Context made19(some<ContextOptions>());
  const Context made20;
  gives<Device>(some<Context>().device());
  gives<Precision>(some<Context>().precision());
  gives<void*>(some<Context>().stream());
  const Estimator made24(some<Context>(), some<Model>(), some<Approximation>(),
                         some<EstimateOptions>());
  const Estimator made25(some<Context>(), some<Model>(), some<Approximation>());
  some<Estimator>().enqueue(some<Approximation>(), some<DeviceEstimate*>(), some<double*>());
  gives<std::size_t>(some<Model>().dim());
  gives<ModelInfo>(some<Model>().info());
  gives<std::vector<std::string>>(some<Model>().reported());
  gives<std::vector<double>>(some<Model>().constrain(some<std::span<const double>>()));
  gives<std::vector<double>>(some<Model>().tuned());
  gives<Model>(some<Model>().with_tuned(some<std::vector<double>>()));
  const Table made33;
  gives<Table>(some<Table>().add_numbers(some<std::string>(), some<std::vector<double>>()));
  gives<Table>(some<Table>().add_text(some<std::string>(), some<std::vector<std::string>>()));
  gives<Table>(some<Table>().add_text("name", {"a", "b"}, some<std::vector<std::string>>()));
  gives<Table>(some<Table>().add_fields(some<std::string>(), some<std::vector<std::string>>()));
  gives<std::size_t>(some<Table>().rows());
  gives<std::vector<std::string>>(some<Table>().column_names());
  gives<bool>(some<Table>().is_text(some<std::string_view>()));
  gives<std::vector<double>>(some<Table>().numbers(some<std::string_view>()));
  gives<std::vector<std::string>>(some<Table>().text(some<std::string_view>()));
  gives<std::vector<Family>>({Family::mean_field, Family::full_rank, Family::softplus,
                              Family::symmetric, Family::low_rank, Family::student, Family::mixture,
                              Family::flow, Family::bernoulli, Family::categorical});
  gives<std::vector<Device>>({Device::automatic, Device::cpu, Device::cuda});
  gives<std::vector<Precision>>({Precision::f64, Precision::f32});
  gives<std::vector<Memory>>({Memory::host, Memory::device});
  gives<std::vector<Meaning>>(
      {Meaning::lower_bound, Meaning::upper_bound, Meaning::estimate, Meaning::training_objective});
  gives<std::vector<Gradient>>({Gradient::none, Gradient::reparam, Gradient::stl, Gradient::dreg,
                                Gradient::score, Gradient::rloo, Gradient::vimco,
                                Gradient::linearised, Gradient::local, Gradient::exact,
                                Gradient::gumbel});
  gives<std::vector<Sampling>>({Sampling::iid, Sampling::antithetic, Sampling::rqmc});
  gives<std::vector<Optimiser>>({Optimiser::automatic, Optimiser::lbfgs, Optimiser::adam});
  gives<std::vector<Stop>>(
      {Stop::converged, Stop::iteration_limit, Stop::sample_limit, Stop::stalled, Stop::diverged});
  gives<std::vector<Likelihood>>({Likelihood::logistic, Likelihood::probit, Likelihood::poisson,
                                  Likelihood::negbin, Likelihood::gaussian, Likelihood::student,
                                  Likelihood::gamma});
  gives<std::vector<ModelStatus>>({ModelStatus::ok, ModelStatus::unreliable, ModelStatus::failed});
  gives<Model>(make_callback_model(some<Callback>()));
  gives<GradientCheck>(check_gradient(some<Context>(), some<Model>(),
                                      some<std::span<const double>>(), some<double>()));
  gives<GradientCheck>(
      check_gradient(some<Context>(), some<Model>(), some<std::span<const double>>()));
  gives<Comparison>(compare(some<Context>(), some<std::vector<Model>>(), some<FitOptions>()));
  gives<Comparison>(compare(some<Context>(), some<std::vector<Model>>()));
  gives<std::vector<DeviceInfo>>(devices());
  gives<std::string_view>(version());
  gives<Estimate>(
      estimate(some<Context>(), some<Model>(), some<Approximation>(), some<EstimateOptions>()));
  gives<Estimate>(estimate(some<Context>(), some<Model>(), some<Approximation>()));
  gives<Fit>(fit(some<Context>(), some<Model>(), some<FitOptions>()));
  gives<Fit>(fit(some<Context>(), some<Model>()));
  save_fit(some<Fit>(), some<std::filesystem::path>());
  gives<Fit>(load_fit(some<std::filesystem::path>()));
  gives<std::string>(to_json(some<Fit>()));
  gives<Gap>(explain_gap(some<Context>(), some<Model>(), some<Fit>(), some<std::uint64_t>()));
  gives<Gap>(explain_gap(some<Context>(), some<Model>(), some<Fit>()));
  gives<Observations>(
      observations_of(some<std::string>(), some<std::span<const double>>(), some<bool>()));
  gives<Model>(make_model(some<Table>(), some<std::string_view>(), some<ModelOptions>()));
  gives<Model>(make_model(some<Table>(), some<std::string_view>()));
  gives<std::vector<Model>>(
      make_models(some<Table>(), some<std::vector<std::string>>(), some<ModelOptions>()));
  gives<std::vector<Model>>(make_models(some<Table>(), some<std::vector<std::string>>()));
  gives<Model>(make_regression(some<RegressionArrays>()));
  gives<Model>(make_gaussian_target(some<GaussianTarget>()));
  gives<Model>(make_two_mode_target(some<std::size_t>(), some<double>()));
  gives<Model>(make_banana_target(some<std::size_t>(), some<double>()));
  gives<std::string_view>(name(some<Device>()));
  gives<std::string_view>(name(some<Precision>()));
  gives<std::string_view>(name(some<Family>()));
  gives<std::string_view>(name(some<Bound::Kind>()));
  gives<std::string_view>(name(some<Gradient>()));
  gives<std::string_view>(name(some<Sampling>()));
  gives<std::string_view>(name(some<Stop>()));
  gives<std::string_view>(name(some<Meaning>()));
  gives<std::string_view>(name(some<Optimiser>()));
  gives<std::string_view>(name(some<Likelihood>()));
  gives<std::string_view>(name(some<ModelStatus>()));
  parse(some<std::string_view>(), some<Device>());
  parse(some<std::string_view>(), some<Precision>());
  parse(some<std::string_view>(), some<Family>());
  parse(some<std::string_view>(), some<Bound::Kind>());
  parse(some<std::string_view>(), some<Gradient>());
  parse(some<std::string_view>(), some<Sampling>());
  parse(some<std::string_view>(), some<Optimiser>());
  parse(some<std::string_view>(), some<Likelihood>());
  parse(some<std::string_view>(), some<ModelPrior>());
  gives<Scores>(score(some<Context>(), some<Fit>(), some<Table>(), some<ScoreOptions>()));
  gives<Scores>(score(some<Context>(), some<Fit>(), some<Table>()));
  gives<Scores>(score_file(some<Context>(), some<Fit>(), some<std::filesystem::path>(),
                           some<ScoreOptions>()));
  gives<Scores>(score_file(some<Context>(), some<Fit>(), some<std::filesystem::path>()));
  gives<Estimate>(estimate_shared(some<Context>(), some<Model>(), some<Approximation>(),
                                  some<EstimateOptions>(), some<Sharing>()));
  gives<Sweep>(
      sweep_subsets(some<Context>(), some<Table>(), some<Subsets>(), some<SweepOptions>()));
  gives<Sweep>(sweep_subsets(some<Context>(), some<Table>(), some<Subsets>()));
  gives<Sweep>(
      sweep_repeats(some<Context>(), some<Table>(), some<Repeats>(), some<SweepOptions>()));
  gives<Sweep>(sweep_repeats(some<Context>(), some<Table>(), some<Repeats>()));
  gives<Sweep>(sweep_calls(some<Context>(), some<Table>(), some<std::vector<std::string>>(),
                           some<SweepOptions>()));
  gives<Sweep>(sweep_calls(some<Context>(), some<Table>(), some<std::vector<std::string>>()));
  gives<Sweep>(sweep(some<Context>(), some<std::vector<Model>>(), some<SweepOptions>()));
  gives<Sweep>(sweep(some<Context>(), some<std::vector<Model>>()));
  gives<std::vector<std::string>>(read_calls(some<std::filesystem::path>()));
  gives<Table>(read_table(some<std::filesystem::path>()));
  gives<Table>(read_table(some<std::filesystem::path>(), {.encoding = some<std::string>()}));
  write_table(some<Table>(), some<std::filesystem::path>());
  gives<VarianceReport>(
      variance(some<Context>(), some<Model>(), some<Approximation>(), some<VarianceOptions>()));
  gives<VarianceReport>(variance(some<Context>(), some<Model>(), some<Approximation>()));
  gives<WeightsSummary>(
      weights(some<Context>(), some<std::span<const double>>(), some<WeightsOptions>()));
  gives<WeightsSummary>(weights(some<Context>(), some<std::span<const double>>()));
  gives<Estimate>(
      weights_bound(some<Context>(), some<std::span<const double>>(), some<WeightsOptions>()));
  gives<Estimate>(weights_bound(some<Context>(), some<std::span<const double>>()));
  gives<WeightsSummary>(
      weights(some<Context>(), some<Table>(), some<std::string_view>(), some<std::int64_t>()));
  gives<WeightsSummary>(weights(some<Context>(), some<Table>(), some<std::string_view>()));
  gives<Allocator>({.allocate = some<std::function<void*(std::size_t bytes)>>(),
                    .release = some<std::function<void(void* memory, std::size_t bytes)>>()});
  gives<AveragedCoefficient>({.name = some<std::string>(),
                              .mean = some<double>(),
                              .sd = some<double>(),
                              .standard_error = some<double>()});
  gives<Bound>(
      {.kind = some<Bound::Kind>(), .k = some<std::int64_t>(), .parameter = some<double>()});
  gives<std::vector<Bound::Kind>>(
      {Bound::Kind::elbo, Bound::Kind::importance_weighted, Bound::Kind::miwae, Bound::Kind::ciwae,
       Bound::Kind::piwae, Bound::Kind::renyi, Bound::Kind::jackknife, Bound::Kind::thermodynamic,
       Bound::Kind::cubo, Bound::Kind::beta_weighted, Bound::Kind::annealed});
  gives<Bound>(Bound::elbo());
  gives<Bound>(Bound::importance_weighted(some<std::int64_t>()));
  gives<Bound>(Bound::miwae(some<std::int64_t>()));
  gives<Bound>(Bound::ciwae(some<std::int64_t>(), some<double>()));
  gives<Bound>(Bound::piwae(some<std::int64_t>()));
  gives<Bound>(Bound::renyi(some<std::int64_t>(), some<double>()));
  gives<Bound>(Bound::jackknife(some<std::int64_t>()));
  gives<Bound>(Bound::thermodynamic(some<std::int64_t>(), some<int>()));
  gives<Bound>(Bound::cubo(some<double>()));
  gives<Bound>(Bound::cubo());
  gives<Bound>(Bound::beta_weighted(some<double>()));
  gives<Bound>(Bound::annealed(some<double>()));
  gives<Callback>({.evaluate = some<std::function<void(const Draws&)>>(),
                   .names = some<std::vector<std::string>>(),
                   .has_gradient = some<bool>(),
                   .memory = some<Memory>(),
                   .name = some<std::string>(),
                   .start = some<std::vector<double>>(),
                   .observations = some<Observations>()});
  gives<Cluster>(
      {.rank = some<int>(),
       .size = some<int>(),
       .all_gather = some<std::function<std::vector<std::string>(const std::string&)>>()});
  gives<ComparedModel>({.fit = some<Fit>(),
                        .rank = some<std::size_t>(),
                        .probability = some<double>(),
                        .probability_error = some<double>(),
                        .log_bayes_factor = some<double>(),
                        .log_bayes_factor_error = some<double>(),
                        .too_close_to = some<std::vector<std::size_t>>()});
  gives<Comparison>({.models = some<std::vector<ComparedModel>>(), .reliable = some<bool>()});
  gives<EvidenceKind>(some<ComparedModel>().evidence_kind);
  gives<EvidenceKind>(some<SweptModel>().evidence_kind);
  gives<std::vector<EvidenceKind>>({EvidenceKind::evidence, EvidenceKind::lower_bound,
                                    EvidenceKind::optimised, EvidenceKind::unnormalised});
  gives<std::string_view>(name(some<EvidenceKind>()));
  gives<std::optional<Meaning>>(some<ComparedModel>().log_bayes_factor_meaning);
  gives<std::vector<std::string>>(some<Comparison>().notes);
  gives<double>(some<WeightsSummary>().autocorrelation_time);
  gives<ContextOptions>({.device = some<Device>(),
                         .precision = some<Precision>(),
                         .threads = some<int>(),
                         .gpu = some<int>(),
                         .stream = some<void*>(),
                         .allocator = some<Allocator>(),
                         .progress = some<std::function<bool(const Progress&)>>()});
  gives<CurvePoint>(
      {.k = some<std::int64_t>(), .value = some<double>(), .standard_error = some<double>()});
  gives<DeviceEstimate>({.value = some<double>(),
                         .standard_error = some<double>(),
                         .reliable = some<std::int64_t>()});
  gives<DeviceInfo>({.device = some<Device>(),
                     .gpu = some<int>(),
                     .usable = some<bool>(),
                     .name = some<std::string>(),
                     .detail = some<std::string>()});
  gives<Difference>({.value = some<double>(), .standard_error = some<double>()});
  gives<Draws>({.count = some<std::size_t>(),
                .dim = some<std::size_t>(),
                .z = some<const double*>(),
                .log_density = some<double*>(),
                .gradient = some<double*>(),
                .stream = some<void*>()});
  gives<Estimate>({.value = some<double>(),
                   .standard_error = some<double>(),
                   .reliable = some<bool>(),
                   .samples = some<std::int64_t>(),
                   .gradient = some<std::vector<double>>(),
                   .meaning = some<Meaning>(),
                   .pareto_k = some<std::optional<double>>(),
                   .parts = some<std::vector<Figure>>(),
                   .curve = some<std::vector<CurvePoint>>(),
                   .tuned_gradient = some<std::vector<double>>(),
                   .biased = some<bool>()});
  gives<EstimateOptions>({.bound = some<Bound>(),
                          .gradient = some<std::optional<Gradient>>(),
                          .samples = some<std::int64_t>(),
                          .seed = some<std::uint64_t>(),
                          .sampling = some<Sampling>(),
                          .scrambles = some<int>(),
                          .exact_entropy = some<bool>(),
                          .split = some<bool>(),
                          .curve = some<bool>(),
                          .batch_rows = some<std::int64_t>(),
                          .batches = some<int>(),
                          .temperature = some<double>()});
  gives<EstimatorVariance>({.gradient = some<Gradient>(),
                            .sampling = some<Sampling>(),
                            .k = some<std::int64_t>(),
                            .samples = some<std::int64_t>(),
                            .variance = some<double>(),
                            .variance_low = some<double>(),
                            .variance_high = some<double>(),
                            .snr = some<double>(),
                            .bias = some<double>(),
                            .bias_noise = some<double>(),
                            .seconds = some<double>(),
                            .cost = some<double>(),
                            .best = some<bool>(),
                            .biased = some<bool>()});
  gives<Evidence>({.value = some<double>(),
                   .standard_error = some<double>(),
                   .pareto_k = some<std::optional<double>>(),
                   .ess = some<double>(),
                   .samples = some<std::int64_t>(),
                   .reliable = some<bool>(),
                   .lower_bound = some<bool>(),
                   .method = some<Evidence::Method>()});
  gives<Finding>({.code = some<std::string>(), .message = some<std::string>()});
  gives<std::vector<Finding>>(some<Fit>().findings);
  gives<Fit>({.model = some<ModelInfo>(),
              .q = some<Approximation>(),
              .stop = some<Stop>(),
              .iterations = some<int>(),
              .trace = some<std::vector<double>>(),
              .elbo = some<Estimate>(),
              .iw_bound = some<Estimate>(),
              .k = some<std::int64_t>(),
              .log_evidence = some<Evidence>(),
              .posterior = some<std::vector<Marginal>>(),
              .warnings = some<std::vector<std::string>>(),
              .bound = some<Bound>(),
              .objective = some<Estimate>(),
              .tuned = some<std::vector<double>>(),
              .bounds = some<std::vector<Figure>>(),
              .figures = some<std::vector<Figure>>(),
              .tables = some<std::vector<NamedTable>>(),
              .notes = some<std::vector<std::string>>()});
  gives<bool>(some<Fit>().converged());
  gives<Table>(some<Fit>().table(some<std::string_view>()));
  gives<FitOptions>({.family = some<std::optional<Family>>(),
                     .seed = some<std::uint64_t>(),
                     .start = some<std::optional<Approximation>>(),
                     .max_iterations = some<std::optional<int>>(),
                     .k = some<std::int64_t>(),
                     .target_error = some<double>(),
                     .max_samples = some<std::optional<std::int64_t>>(),
                     .family_size = some<int>(),
                     .bound = some<Bound>(),
                     .optimiser = some<Optimiser>(),
                     .batch_rows = some<std::int64_t>(),
                     .predict = some<std::optional<Table>>(),
                     .coverage = some<double>(),
                     .training = some<TrainingOptions>()});
  gives<Gap>({.total = some<Difference>(),
              .optimiser = some<Difference>(),
              .family = some<Difference>(),
              .richer = some<std::vector<RicherFamily>>(),
              .advice = some<std::optional<Family>>(),
              .reliable = some<bool>()});
  gives<GaussianTarget>({.mean = some<std::vector<double>>(),
                         .covariance = some<std::vector<double>>(),
                         .log_evidence = some<double>()});
  gives<GradientCheck>({.passed = some<bool>(),
                        .message = some<std::string>(),
                        .faults = some<std::vector<std::size_t>>(),
                        .supplied = some<std::vector<double>>(),
                        .numerical = some<std::vector<double>>()});
  gives<Inclusion>({.term = some<std::string>(),
                    .probability = some<double>(),
                    .standard_error = some<double>()});
  gives<Marginal>({.name = some<std::string>(), .mean = some<double>(), .sd = some<double>()});
  gives<ModelInfo>({.call = some<std::string>(),
                    .observations = some<Observations>(),
                    .parameters = some<std::vector<Parameter>>(),
                    .warnings = some<std::vector<std::string>>(),
                    .tuned = some<std::vector<Parameter>>(),
                    .priors = some<std::vector<std::string>>()});
  gives<ModelOptions>({.drop_missing = some<bool>()});
  gives<ModelPrior>({.kind = some<ModelPrior::Kind>(), .a = some<double>(), .b = some<double>()});
  gives<std::vector<ModelPrior::Kind>>(
      {ModelPrior::Kind::uniform, ModelPrior::Kind::bernoulli, ModelPrior::Kind::beta_binomial});
  gives<ModelPrior>(ModelPrior::bernoulli(some<double>()));
  gives<ModelPrior>(ModelPrior::beta_binomial(some<double>(), some<double>()));
  gives<ModelPrior>(ModelPrior::beta_binomial());
  gives<NamedTable>({.name = some<std::string>(), .table = some<Table>()});
  gives<Observations>({.response = some<std::string>(),
                       .rows = some<std::size_t>(),
                       .dropped_rows = some<std::size_t>(),
                       .discrete = some<bool>(),
                       .fingerprint = some<std::uint64_t>(),
                       .bayes_factor = some<bool>(),
                       .success = some<std::string>()});
  gives<Parameter>({.name = some<std::string>(),
                    .prior = some<std::string>(),
                    .positive = some<bool>(),
                    .centre = some<double>(),
                    .scale = some<double>()});
  gives<Figure>(
      {.name = some<std::string>(), .value = some<double>(), .standard_error = some<double>()});
  gives<Progress>({.task = some<std::string_view>(),
                   .done = some<std::int64_t>(),
                   .total = some<std::int64_t>()});
  gives<RegressionArrays>({.likelihood = some<Likelihood>(),
                           .predictors = some<std::span<const double>>(),
                           .response = some<std::span<const double>>(),
                           .offset = some<std::span<const double>>(),
                           .trials = some<std::span<const double>>(),
                           .names = some<std::vector<std::string>>(),
                           .intercept = some<bool>(),
                           .standardize = some<bool>(),
                           .prior_scale = some<std::optional<double>>(),
                           .priors = some<std::string>(),
                           .adapt_priors = some<bool>()});
  gives<Repeats>({.call = some<std::string>(),
                  .responses = some<std::vector<std::string>>(),
                  .by = some<std::string>()});
  gives<RicherFamily>({.family = some<Family>(), .gain = some<Difference>()});
  gives<ScoreOptions>({.k = some<std::int64_t>(),
                       .seed = some<std::uint64_t>(),
                       .false_alarms = some<double>(),
                       .refine = some<bool>(),
                       .columns = some<int>(),
                       .top = some<int>(),
                       .drop_missing = some<bool>(),
                       .csv = some<std::filesystem::path>(),
                       .each_part = some<std::function<void(const Table&)>>()});
  gives<Scores>({.table = some<Table>(),
                 .strangest = some<Table>(),
                 .rows = some<std::int64_t>(),
                 .dropped_rows = some<std::int64_t>(),
                 .alarms = some<std::int64_t>(),
                 .unreliable = some<std::int64_t>(),
                 .threshold = some<double>(),
                 .false_alarms = some<double>(),
                 .figures = some<std::vector<Figure>>(),
                 .warnings = some<std::vector<std::string>>()});
  gives<SearchCoverage>(
      {.possible = some<double>(), .explored = some<double>(), .found_late = some<double>()});
  gives<Sharing>({.contexts = some<std::vector<Context*>>(), .cluster = some<Cluster>()});
  gives<Subsets>({.call = some<std::string>(),
                  .force = some<std::vector<std::string>>(),
                  .force_all = some<bool>(),
                  .max_terms = some<std::optional<int>>(),
                  .likelihoods = some<std::vector<Likelihood>>(),
                  .prior_scales = some<std::vector<double>>(),
                  .model_prior = some<ModelPrior>(),
                  .search = some<std::int64_t>()});
  gives<Sweep>({.ranked = some<bool>(),
                .bayes_factors = some<bool>(),
                .reliable = some<bool>(),
                .evaluated = some<std::int64_t>(),
                .failed = some<std::int64_t>(),
                .unreliable = some<std::int64_t>(),
                .resumed = some<std::int64_t>(),
                .models = some<std::vector<SweptModel>>(),
                .troubled = some<std::vector<SweptModel>>(),
                .inclusion = some<std::vector<Inclusion>>(),
                .coefficients = some<std::vector<AveragedCoefficient>>(),
                .search = some<std::optional<SearchCoverage>>(),
                .warnings = some<std::vector<std::string>>()});
  gives<SweepOptions>({.seed = some<std::uint64_t>(),
                       .top = some<std::optional<std::int64_t>>(),
                       .target_error = some<double>(),
                       .model = some<ModelOptions>(),
                       .csv = some<std::filesystem::path>(),
                       .checkpoint = some<std::filesystem::path>(),
                       .checkpoint_seconds = some<double>(),
                       .sharing = some<Sharing>()});
  gives<SweptModel>({.call = some<std::string>(),
                     .group = some<std::string>(),
                     .terms = some<std::vector<std::string>>(),
                     .rank = some<std::int64_t>(),
                     .status = some<ModelStatus>(),
                     .failure = some<std::string>(),
                     .log_evidence = some<Evidence>(),
                     .elbo = some<double>(),
                     .elbo_error = some<double>(),
                     .probability = some<double>(),
                     .probability_error = some<double>(),
                     .too_close_to_next = some<bool>(),
                     .posterior = some<std::vector<Marginal>>()});
  gives<TrainingOptions>({.rate = some<std::optional<double>>(),
                          .round_steps = some<std::optional<std::int64_t>>(),
                          .warm_up = some<std::optional<std::int64_t>>(),
                          .gradient = some<std::optional<Gradient>>(),
                          .validation = some<std::optional<double>>(),
                          .checkpoint = some<std::filesystem::path>(),
                          .checkpoint_seconds = some<double>()});
  gives<VarianceOptions>({.gradients = some<std::vector<Gradient>>(),
                          .ks = some<std::vector<std::int64_t>>(),
                          .samplings = some<std::vector<Sampling>>(),
                          .samples = some<std::int64_t>(),
                          .repeats = some<int>(),
                          .seed = some<std::uint64_t>()});
  gives<VarianceReport>(
      {.rows = some<std::vector<EstimatorVariance>>(), .notes = some<std::vector<std::string>>()});
  gives<WeightsOptions>({.k = some<std::int64_t>(), .memory = some<Memory>()});
  gives<WeightsSummary>({.elbo = some<Estimate>(),
                         .iw_bound = some<Estimate>(),
                         .k = some<std::int64_t>(),
                         .log_evidence = some<Evidence>(),
                         .zero_weights = some<std::int64_t>(),
                         .warnings = some<std::vector<std::string>>()});
}

void name_everything_traced() {
  using namespace traced;
  const Builder made0(some<std::string>());
  const Builder made1;
  gives<Value>(some<Builder>().real(some<std::string>(), some<std::size_t>()));
  gives<Value>(some<Builder>().real(some<std::string>()));
  gives<Value>(some<Builder>().positive(some<std::string>(), some<std::size_t>()));
  gives<Value>(some<Builder>().positive(some<std::string>()));
  gives<Value>(some<Builder>().interval(some<std::string>(), some<double>(), some<double>(),
                                        some<std::size_t>()));
  gives<Value>(some<Builder>().interval(some<std::string>(), some<double>(), some<double>()));
  gives<Value>(some<Builder>().simplex(some<std::string>(), some<std::size_t>()));
  gives<Value>(some<Builder>().ordered(some<std::string>(), some<std::size_t>()));
  gives<Value>(some<Builder>().tuned(some<std::string>(), some<std::vector<double>>()));
  gives<Value>(some<Builder>().tuned_positive(some<std::string>(), some<std::vector<double>>()));
  some<Builder>().prior(some<Value>(), some<Distribution>());
  some<Builder>().prior(some<Value>());
  some<Builder>().observe(some<Value>(), some<Distribution>());
  some<Builder>().observe(some<Value>(), some<Value>(), some<bool>());
  some<Builder>().observe(some<Value>(), some<Value>());
  some<Builder>().report(some<std::string>(), some<Value>());
  gives<Model>(some<Builder>().build());
  gives<Value>(some<Distribution>().log_density(some<Value>()));
  const Value made20(some<double>());
  gives<std::size_t>(some<Value>().size());
  gives<Value>(some<Value>().operator[](some<std::size_t>()));
  gives<Value>(some<Value>().operator[](some<Value>()));
  gives<Value>(traced::data(some<std::string>(), some<std::span<const double>>()));
  gives<Value>(traced::column(some<Table>(), some<std::string_view>()));
  gives<std::vector<std::string>>(traced::levels(some<Table>(), some<std::string_view>()));
  gives<Value>(traced::operator-(some<Value>()));
  gives<Value>(traced::operator+(some<Value>(), some<Value>()));
  gives<Value>(traced::operator-(some<Value>(), some<Value>()));
  gives<Value>(traced::operator*(some<Value>(), some<Value>()));
  gives<Value>(traced::operator/(some<Value>(), some<Value>()));
  gives<Value>(traced::operator<(some<Value>(), some<Value>()));
  gives<Value>(traced::operator>(some<Value>(), some<Value>()));
  gives<Value>(traced::operator<=(some<Value>(), some<Value>()));
  gives<Value>(traced::operator>=(some<Value>(), some<Value>()));
  gives<Value>(traced::where(some<Value>(), some<Value>(), some<Value>()));
  gives<Value>(traced::min(some<Value>(), some<Value>()));
  gives<Value>(traced::max(some<Value>(), some<Value>()));
  gives<Value>(traced::abs(some<Value>()));
  gives<Value>(traced::square(some<Value>()));
  gives<Value>(traced::sqrt(some<Value>()));
  gives<Value>(traced::pow(some<Value>(), some<Value>()));
  gives<Value>(traced::exp(some<Value>()));
  gives<Value>(traced::expm1(some<Value>()));
  gives<Value>(traced::log(some<Value>()));
  gives<Value>(traced::log1p(some<Value>()));
  gives<Value>(traced::sin(some<Value>()));
  gives<Value>(traced::cos(some<Value>()));
  gives<Value>(traced::atan(some<Value>()));
  gives<Value>(traced::tanh(some<Value>()));
  gives<Value>(traced::lgamma(some<Value>()));
  gives<Value>(traced::logit(some<Value>()));
  gives<Value>(traced::inv_logit(some<Value>()));
  gives<Value>(traced::softplus(some<Value>()));
  gives<Value>(traced::normal_cdf(some<Value>()));
  gives<Value>(traced::normal_log_cdf(some<Value>()));
  gives<Value>(traced::log_add_exp(some<Value>(), some<Value>()));
  gives<Value>(traced::sum(some<Value>()));
  gives<Value>(traced::log_sum_exp(some<Value>()));
  gives<Value>(traced::dot(some<Value>(), some<Value>()));
  gives<Value>(traced::product(some<std::vector<Value>>(), some<Value>()));
  gives<Value>(traced::join(some<std::vector<Value>>()));
  gives<Distribution>(traced::normal(some<Value>(), some<Value>()));
  gives<Distribution>(traced::half_normal(some<Value>()));
  gives<Distribution>(traced::log_normal(some<Value>(), some<Value>()));
  gives<Distribution>(traced::student_t(some<Value>(), some<Value>(), some<Value>()));
  gives<Distribution>(traced::cauchy(some<Value>(), some<Value>()));
  gives<Distribution>(traced::half_cauchy(some<Value>()));
  gives<Distribution>(traced::laplace(some<Value>(), some<Value>()));
  gives<Distribution>(traced::logistic(some<Value>(), some<Value>()));
  gives<Distribution>(traced::exponential(some<Value>()));
  gives<Distribution>(traced::gamma(some<Value>(), some<Value>()));
  gives<Distribution>(traced::inverse_gamma(some<Value>(), some<Value>()));
  gives<Distribution>(traced::weibull(some<Value>(), some<Value>()));
  gives<Distribution>(traced::beta(some<Value>(), some<Value>()));
  gives<Distribution>(traced::uniform(some<Value>(), some<Value>()));
  gives<Distribution>(traced::dirichlet(some<Value>()));
  gives<Distribution>(traced::bernoulli(some<Value>()));
  gives<Distribution>(traced::bernoulli_logit(some<Value>()));
  gives<Distribution>(traced::bernoulli_probit(some<Value>()));
  gives<Distribution>(traced::binomial(some<Value>(), some<Value>()));
  gives<Distribution>(traced::binomial_logit(some<Value>(), some<Value>()));
  gives<Distribution>(traced::poisson(some<Value>()));
  gives<Distribution>(traced::poisson_log(some<Value>()));
  gives<Distribution>(traced::negative_binomial(some<Value>(), some<Value>()));
  gives<Distribution>(traced::categorical(some<Value>()));
}

bool defaults_hold() {
  const FitOptions fit;
  const EstimateOptions estimate;
  const ScoreOptions score;
  const VarianceOptions variance;
  const ContextOptions context;
  return fit.seed == 0 && fit.k == 64 && fit.target_error == 0.003 && fit.coverage == 0.95 &&
         estimate.bound.kind == Bound::Kind::elbo && estimate.sampling == Sampling::iid &&
         score.k == 1000 && score.false_alarms == 0.01 && variance.samples == 1024 &&
         context.device == Device::automatic && context.precision == Precision::f64 &&
         SweepOptions().target_error == 0.003 && !ModelOptions().drop_missing;
}

bool results_hold(const char* pima) {
  Context context({Device::cpu});
  const Table table = read_table(pima);
  const std::vector<Model> models =
      make_models(table, {"logistic(type ~ npreg + glu + bmi + ped, prior_scale=10)",
                          "logistic(type ~ npreg + glu + bmi + ped + age, prior_scale=10)"});
  const Comparison ranked = compare(context, models);
  const Fit& best = ranked.models[0].fit;
  const Estimate e = estimate(context, models[0], best.q);
  return ranked.reliable && ranked.models[0].rank == 1 &&
         std::abs(best.log_evidence.value + 257.23261) < 5 * best.log_evidence.standard_error &&
         std::abs(e.value - best.elbo.value) <
             5 * std::hypot(e.standard_error, best.elbo.standard_error) &&
         e.gradient.size() == 20 && best.posterior[2].name == "glu";
}

bool errors_hold() {
  static_assert(std::is_base_of_v<std::runtime_error, Error> &&
                std::is_base_of_v<Error, Cancelled>);
  try {
    make_model(Table(), "logistic(");
  } catch (const InputError&) {
    return true;
  }
  return false;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 2) {
    name_everything();
    name_everything_traced();
  }
  return argc == 2 && defaults_hold() && results_hold(argv[1]) && errors_hold() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
