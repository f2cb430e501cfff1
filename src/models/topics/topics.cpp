// topics(text, k=10): latent Dirichlet allocation, its held-out perplexity, and its results.
#include <fmt/format.h>

#include <boost/random/binomial_distribution.hpp>
#include <numeric>

#include "base/memory_limit.hpp"
#include "base/require.hpp"
#include "models/topics/topic_factors.hpp"

namespace cuelbo::detail {
namespace {

constexpr Index kMostTopics = 500;
/// Below this, the product of two exp E log could underflow.
constexpr double kLeastTopicPrior = 0.002;
constexpr Index kMostTopicNumbers = Index{1} << 27;
/// A longer corpus starts with stochastic steps, on batches of the second size.
constexpr Index kLongCorpus = 10'000;
constexpr Index kBatchDocuments = 1024;
constexpr double kHeldOutShare = 0.1;
constexpr double kLeastHeldOut = 100;

RowMatrix normalised_rows(const RowMatrix& x) {
  return x.array().colwise() / x.array().rowwise().sum();
}

class TopicQ final : public FactorisedQ {
 public:
  TopicQ(const Job& job, const Corpus& corpus, const TopicPrior& prior, int starts)
      : job_(job), corpus_(corpus), prior_(prior), starts_(starts) {}

  /// The starts compete on nine tenths of the tokens. The best is judged on the rest, and then
  /// goes on with them all.
  Convergence search() override {
    const Index documents = corpus_.documents();
    const Index batch = job_.options.batch_rows;
    require_between<Index>("batch_rows", batch, 0, documents);
    const bool stochastic = batch > 0 || documents > kLongCorpus;
    Backend& backend = job_.session.backend();
    Random random(job_.options.seed, Purpose::hold_out);
    PlacedCorpus& placed = placed_.emplace(backend, corpus_, prior_.topics,
                                           batch > 0    ? batch
                                           : stochastic ? kBatchDocuments
                                                        : documents,
                                           random);

    const std::vector<double> held_out = hold_out(random);
    placed.set_counts(flatten(as_vector(corpus_.counts) - as_vector(held_out)));
    const Tolerance rough{.nats = 1e-6, .share = stochastic ? 1e-3 : 1e-4};
    ascent_ = ascend(
        job_, {.starts = prior_.topics == 1 ? 1 : starts_, .each = rough, .best = rough},
        [&](int /*start*/, Random& own) {
          auto factors = std::make_unique<TopicFactors>(backend, placed, prior_, own);
          constexpr Index kLeastSteps = 60;
          for (Index steps = 0; stochastic && steps < kLeastSteps; steps += size_of(placed.batches))
            factors->run_epoch(job_.session);
          return factors;
        });
    auto& q = ascent_.as<TopicFactors>();
    perplexities_ = perplexities(q, held_out);

    placed.set_counts(corpus_.counts);
    q.forget_elbo();
    ascent_.convergence = {};
    job_.session.begin("optimising on every token");
    ascent_.convergence.stop =
        ascent_.climb(job_, {.nats = 1e-9, .share = stochastic ? 1e-5 : 1e-6});
    return ascent_.convergence;
  }

  /// With one topic, q is the posterior.
  [[nodiscard]] std::optional<double> log_evidence() const override {
    if (prior_.topics > 1 || ascent_.convergence.stop != Stop::converged) return {};
    return ascent_.elbo();
  }

  [[nodiscard]] Details describe(const Fitted& /*fitted*/, const Integral& /*integral*/) override {
    Details details{.figures = perplexities_};
    add_tables(ascent_.as<TopicFactors>(), details);
    return details;
  }

 private:
  /// Nothing, if too few tokens would be.
  std::vector<double> hold_out(Random& random) const {
    std::vector<double> held(corpus_.counts.size());
    if (as_vector(corpus_.counts).sum() * kHeldOutShare < kLeastHeldOut) return held;
    std::ranges::transform(corpus_.counts, held.begin(), [&](double count) {
      return static_cast<double>(boost::random::binomial_distribution<Index>(
          static_cast<Index>(count), kHeldOutShare)(random));
    });
    return held;
  }

  /// With errors that take the documents as the independent units.
  [[nodiscard]] std::vector<Figure> perplexities(const TopicFactors& q,
                                                 const std::vector<double>& held_out) const {
    const double tokens = as_vector(held_out).sum();
    if (tokens == 0) return {};
    const RowMatrix dirichlets = q.word_dirichlets();
    const RowMatrix words = normalised_rows(dirichlets.transpose()).transpose();
    const RowMatrix shares = normalised_rows(q.document_dirichlets());
    Vector pooled = dirichlets.rowwise().sum().array() -
                    static_cast<double>(prior_.topics - 1) * prior_.of_words;
    pooled /= pooled.sum();
    const auto measure = [&](const char* name, const auto& probability) {
      Eigen::ArrayXd surprise = Eigen::ArrayXd::Zero(corpus_.documents());
      Eigen::ArrayXd lengths = surprise;
      for (Index d = 0; d < corpus_.documents(); ++d) {
        for (auto entry = to_size(corpus_.starts[to_size(d)]);
             entry < to_size(corpus_.starts[to_size(d + 1)]); ++entry) {
          if (held_out[entry] > 0)
            surprise[d] -= held_out[entry] * std::log(probability(d, corpus_.words[entry]));
          lengths[d] += held_out[entry];
        }
      }
      const double mean = surprise.sum() / tokens;
      const double error = corpus_.documents() > 1
                               ? (surprise - mean * lengths).matrix().norm() / tokens
                               : kernels::kInfinity;
      return Figure{name, std::exp(mean), std::exp(mean) * error};
    };
    return {measure("held_out_perplexity",
                    [&](Index d, Index word) { return shares.row(d).dot(words.row(word)); }),
            measure("perplexity_with_one_topic",
                    [&](Index /*d*/, Index word) { return pooled[word]; })};
  }

  /// Those that add most to a topic's divergence from the whole corpus, which common words do not.
  [[nodiscard]] std::string telling_words(const Vector& own, const Vector& overall) const {
    constexpr Index kShown = 10;
    const Vector scores =
        prior_.topics == 1 ? own : Vector(own.array() * (own.array() / overall.array()).log());
    std::vector<Index> order(corpus_.vocabulary.size());
    std::iota(order.begin(), order.end(), 0);
    const auto shown = order.begin() + std::min(kShown, size_of(order));
    std::ranges::partial_sort(order, shown, {},
                              [&](Index word) { return std::pair(-scores[word], word); });
    std::string text;
    for (auto word = order.begin(); word != shown && (text.empty() || scores[*word] > 0); ++word) {
      text += (text.empty() ? "" : ", ") + corpus_.vocabulary[to_size(*word)];
    }
    return text;
  }

  void add_tables(const TopicFactors& q, Details& details) const {
    const RowMatrix dirichlets = q.word_dirichlets();
    const Vector sizes = (dirichlets.array() - prior_.of_words).colwise().sum().max(0);
    std::vector<Index> order(to_size(prior_.topics));
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](Index k) { return sizes[k]; });
    const RowMatrix topics = normalised_rows(dirichlets(Eigen::all, order).transpose());
    const RowMatrix shares = normalised_rows(q.document_dirichlets()(Eigen::all, order));
    const Vector overall = dirichlets.rowwise().sum() / dirichlets.sum();

    Table documents;
    Table words;
    words.add_text("word", corpus_.vocabulary);
    std::vector<std::string> telling;
    for (Index k = 0; k < prior_.topics; ++k) {
      documents.add_numbers(fmt::format("topic{}", k + 1), flatten(shares.col(k)));
      words.add_numbers(fmt::format("topic{}", k + 1), flatten(topics.row(k)));
      telling.push_back(telling_words(topics.row(k), overall));
    }
    details.tables = {{"rows", with_labels(corpus_.labels, documents)},
                      {"topics", Table()
                                     .add_numbers("share", flatten(sizes(order) / sizes.sum()))
                                     .add_text("words", telling)},
                      {"words", words}};
    details.notes.push_back(fmt::format("{} documents, {:.0f} tokens, {} distinct words.",
                                        corpus_.documents(), as_vector(corpus_.counts).sum(),
                                        corpus_.vocabulary.size()));
  }

  const Job& job_;
  const Corpus& corpus_;
  TopicPrior prior_;
  int starts_;
  std::optional<PlacedCorpus> placed_;
  Ascent ascent_;
  std::vector<Figure> perplexities_;
};

class TopicModel final : public Target, public Conjugate {
 public:
  TopicModel(ModelInfo info, Corpus corpus, const TopicPrior& prior, int starts)
      : Target(std::move(info)), corpus_(std::move(corpus)), prior_(prior), starts_(starts) {}

  [[nodiscard]] std::vector<OptionGroup> options() const override {
    return {OptionGroup::minibatches};
  }
  [[nodiscard]] Workload fit_workload(const FitOptions& /*options*/) const override {
    constexpr double kUpdates = 100;
    constexpr double kEntryCost = 40;  // for one topic, over a document's inner steps
    const double update = kEntryCost * static_cast<double>(size_of(corpus_.words) * prior_.topics);
    const Workload one{.operations = update,
                       .span = update / static_cast<double>(corpus_.documents()) / 32,
                       .bytes = 12 * static_cast<double>(corpus_.words.size()),
                       .in_double = true};
    return one.times(kUpdates * starts_, kUpdates * starts_);
  }

  [[nodiscard]] std::unique_ptr<FactorisedQ> factorise(const Job& job) const override {
    return std::make_unique<TopicQ>(job, corpus_, prior_, starts_);
  }

 private:
  Corpus corpus_;
  TopicPrior prior_;
  int starts_;
};

}  // namespace

Model make_topic_model(const Source& source) {
  const Index topics = source.count("k", 1, kMostTopics).value_or(10);
  const double even = 1 / static_cast<double>(topics);
  const TopicPrior prior{topics, source.number("topic_prior", kLeastTopicPrior, 1e6).value_or(even),
                         source.number("word_prior", kLeastTopicPrior, 1e6).value_or(even)};
  const auto starts = static_cast<int>(source.count("starts", 1, 1000).value_or(4));
  Corpus corpus = read_corpus(source);
  if (topics * (corpus.documents() + size_of(corpus.vocabulary)) > kMostTopicNumbers) {
    source.fail(
        "k", fmt::format("k x (documents + distinct words) is limited to {}", kMostTopicNumbers));
  }
  require_memory(to_size(topics * (corpus.documents() + size_of(corpus.vocabulary))),
                 fmt::format("a model of {} topics in {} documents", topics, corpus.documents()));
  ModelInfo info = source.describe(true);
  info.observations.rows = to_size(corpus.documents());
  info.observations.fingerprint = corpus.fingerprint();
  info.priors = {fmt::format("Dirichlet({:.4g}) for each document's topics", prior.of_shares),
                 fmt::format("Dirichlet({:.4g}) for each topic's words", prior.of_words)};
  return Model(std::make_shared<TopicModel>(std::move(info), std::move(corpus), prior, starts));
}

}  // namespace cuelbo::detail
