#include "models/topics/topic_factors.hpp"

#include <algorithm>
#include <numeric>

namespace cuelbo::detail {
namespace {

kernels::TopicStage topic_stage(Index topics, double prior = 1) {
  return {{},
          topics,
          kernels::round_up(topics, kernels::kTopicPadding),
          prior,
          kernels::log_gamma(prior)};
}

/// A document to start each topic. Of a few at random, it is the one that most resembles documents
/// unlike those chosen before. Two topics that start alike would leave two others merged.
std::vector<Index> seed_documents(const PlacedCorpus& placed, Index topics, Random& random) {
  constexpr Index kMostCompared = 2048;
  constexpr int kTrials = 16;
  const Corpus& text = placed.corpus;
  const Index compared = std::min(text.documents(), kMostCompared);
  const auto for_words = [&](Index place, const auto& use) {
    const std::size_t document = to_size(placed.order[to_size(place)]);
    for (Index entry = text.starts[document]; entry < text.starts[document + 1]; ++entry)
      use(text.words[to_size(entry)], text.counts[to_size(entry)]);
  };
  // Likeness is a cosine, with each word weighted by one over its total count.
  Vector totals = Vector::Zero(size_of(text.vocabulary));
  Vector norms = Vector::Constant(compared, 1e-100);
  for (Index d = 0; d < compared; ++d) for_words(d, [&](Index w, double n) { totals[w] += n; });
  for (Index d = 0; d < compared; ++d)
    for_words(d, [&](Index w, double n) { norms[d] += n * n / totals[w]; });
  norms = norms.cwiseSqrt();

  std::vector<Index> seeds(to_size(topics));
  Vector covered = Vector::Zero(compared);
  Vector own = Vector::Zero(totals.size());
  for (Index& seed : seeds) {
    const Vector before = covered;
    for (int trial = 0; trial < kTrials; ++trial) {
      const auto candidate = static_cast<Index>(random() % to_size(compared));
      for_words(candidate, [&](Index w, double n) { own[w] = n / (totals[w] * norms[candidate]); });
      Vector likeness = Vector::Zero(compared);
      for (Index d = 0; d < compared; ++d)
        for_words(d, [&](Index w, double n) { likeness[d] += n * own[w]; });
      for_words(candidate, [&](Index w, double /*n*/) { own[w] = 0; });
      likeness[candidate] = 0;
      const Vector after = before.cwiseMax(likeness.cwiseQuotient(norms));
      if (trial > 0 && after.sum() <= covered.sum()) continue;
      covered = after;
      seed = placed.order[to_size(candidate)];
    }
  }
  return seeds;
}

}  // namespace

PlacedCorpus::PlacedCorpus(Backend& backend, const Corpus& own, Index topics, Index batch_documents,
                           Random& random)
    : corpus(own),
      order(to_size(own.documents())),
      infer{topic_stage(topics)},
      memory_(backend),
      starts_{0} {
  // A batch's scratch has `topics` numbers for each entry.
  const Index most_entries = (Index{1} << (backend.device() == Device::cuda ? 26 : 22)) / topics;
  std::iota(order.begin(), order.end(), 0);
  random.shuffle(std::span(order));
  const Index even_share =
      kernels::ceil_div(size_of(order), kernels::ceil_div(size_of(order), batch_documents));
  std::vector<std::int32_t> words;
  for (const Index document : order) {
    if (batches.empty() || batches.back().documents == even_share ||
        batches.back().entries >= most_entries) {
      batches.push_back({size_of(starts_) - 1, 0, starts_.back()});
    }
    words.insert(words.end(), own.words.begin() + own.starts[to_size(document)],
                 own.words.begin() + own.starts[to_size(document + 1)]);
    starts_.push_back(kernels::round_up(size_of(words), kernels::kTopicPadding));
    words.resize(to_size(starts_.back()), -1);
    ++batches.back().documents;
    batches.back().entries = starts_.back() - batches.back().first_entry;
  }
  const Index documents = std::ranges::max(batches, {}, &Batch::documents).documents;
  const Index entries = std::ranges::max(batches, {}, &Batch::entries).entries;
  infer.share_weights = memory_.array<double>(documents * infer.stride);
  infer.ratios = memory_.array<double>(entries);
  infer.scratch = memory_.array<double>(entries * topics + 2 * documents * infer.stride);
  for (Batch& batch : batches) batch.by_word = index_by_word(batch, words);
  std::ranges::replace(words, -1, 0);
  infer.words = memory_.copy_of<std::int32_t>(words);
  infer.starts = memory_.copy_of<Index>(starts_);
  infer.counts = counts_ = memory_.array<double>(size_of(words));
  set_counts(own.counts);
}

kernels::CountWords PlacedCorpus::index_by_word(const Batch& batch,
                                                const std::vector<std::int32_t>& words) {
  std::vector<std::array<std::int32_t, 3>> places;  // word, document, entry
  for (Index document = 0; document < batch.documents; ++document) {
    for (Index entry = starts_[to_size(batch.first + document)];
         entry < starts_[to_size(batch.first + document + 1)]; ++entry) {
      if (words[to_size(entry)] < 0) continue;
      places.push_back({words[to_size(entry)], static_cast<std::int32_t>(document),
                        static_cast<std::int32_t>(entry - batch.first_entry)});
    }
  }
  kernels::CountWords stage{topic_stage(infer.topics)};
  if (places.empty()) return stage;
  std::ranges::stable_sort(places, {}, [](const auto& place) { return place[0]; });
  std::vector<std::int32_t> distinct;
  std::vector<Index> starts;
  std::vector<std::int32_t> documents;
  std::vector<std::int32_t> entries;
  for (const auto& [word, document, entry] : places) {
    if (distinct.empty() || distinct.back() != word) {
      distinct.push_back(word);
      starts.push_back(size_of(entries));
    }
    documents.push_back(document);
    entries.push_back(entry);
  }
  starts.push_back(size_of(entries));
  stage.items = size_of(distinct);
  stage.width = stage.stride;
  return {stage,
          memory_.copy_of<std::int32_t>(distinct),
          memory_.copy_of<Index>(starts),
          memory_.copy_of<std::int32_t>(documents),
          memory_.copy_of<std::int32_t>(entries),
          infer.share_weights,
          infer.ratios};
}

void PlacedCorpus::set_counts(const std::vector<double>& own) {
  std::vector<double> padded(to_size(starts_.back()));
  lengths.clear();
  for (const Index document : order) {
    const auto first = own.begin() + corpus.starts[to_size(document)];
    const auto last = own.begin() + corpus.starts[to_size(document + 1)];
    std::copy(first, last, padded.begin() + starts_[lengths.size()]);
    lengths.push_back(std::accumulate(first, last, 0.0));
  }
  memory_.backend().upload(counts_, padded.data(), padded.size() * sizeof(double));
}

TopicFactors::TopicFactors(Backend& backend, const PlacedCorpus& corpus, const TopicPrior& prior,
                           Random& random)
    : memory_(backend),
      corpus_(corpus),
      prior_(prior),
      infer_(corpus.infer),
      update_{topic_stage(prior.topics, prior.of_words)} {
  const Corpus& text = corpus.corpus;
  const Index words = size_of(text.vocabulary);
  const Index stride = update_.stride;
  // Nearly flat topics, each with the words of one document. The data then break the ties slowly,
  // which ends higher than a sharp start does.
  RowMatrix start = RowMatrix::Constant(words, stride, prior.of_words);
  const std::vector<Index> seeds = seed_documents(corpus, prior.topics, random);
  for (Index k = 0; k < prior.topics; ++k) {
    for (double& x : start.col(k)) x = 1 + 0.1 * random.uniform();
    const std::size_t document = to_size(seeds[to_size(k)]);
    for (Index entry = text.starts[document]; entry < text.starts[document + 1]; ++entry)
      start(text.words[to_size(entry)], k) += 0.5;
  }
  totals_ = start.leftCols(prior.topics).colwise().sum();
  update_.items = words;
  update_.width = stride;
  update_.dirichlets = memory_.copy_of<double>(flatten(start));
  update_.expected = memory_.zeros<double>(words * stride);
  update_.word_weights = memory_.array<double>(words * stride);
  update_.bounds = memory_.array<double>(words);
  update_.digammas = memory_.array<double>(stride);

  static_cast<kernels::TopicStage&>(infer_) = topic_stage(prior.topics, prior.of_shares);
  infer_.word_weights = update_.word_weights;
  infer_.dirichlets = memory_.copy_of<double>(
      std::vector<double>(to_size(text.documents() * stride), prior.of_shares));
  infer_.bounds = memory_.array<double>(text.documents());
  update_topics(0, 0);
}

void TopicFactors::infer(const PlacedCorpus::Batch& batch, bool restart) {
  kernels::InferDocuments own = infer_;
  own.items = batch.documents;
  // Each document takes many passes, so even a short one is worth a warp.
  own.width = std::clamp<Index>(batch.entries / batch.documents * prior_.topics, 256, 1024);
  own.starts += batch.first;
  own.dirichlets += batch.first * own.stride;
  own.bounds += batch.first;
  own.restart = restart;
  memory_.backend().run_latent({own});
  kernels::CountWords count = batch.by_word;
  count.word_weights = update_.word_weights;
  count.expected = update_.expected;
  if (count.items > 0) memory_.backend().run_latent({count});
}

void TopicFactors::update_topics(double step, double scale) {
  const Index stride = update_.stride;
  const Vector counts = as_rows(memory_.fetch(update_.expected, update_.items * stride), stride)
                            .leftCols(prior_.topics)
                            .colwise()
                            .sum();
  totals_ = (1 - step) * totals_.array() +
            step * (prior_.of_words * static_cast<double>(update_.items) + scale * counts.array());
  Vector digammas = Vector::Constant(stride, kernels::kInfinity);
  digammas.head(prior_.topics) = totals_.unaryExpr([](double x) { return kernels::digamma(x); });
  memory_.backend().upload(const_cast<double*>(update_.digammas), digammas.data(),
                           to_size(stride) * sizeof(double));
  update_.step = step;
  update_.scale = scale;
  memory_.backend().run_latent({update_});
  counted_ = false;
}

void TopicFactors::run_epoch(Session& session) {
  for (const PlacedCorpus::Batch& batch : corpus_.batches) {
    infer(batch, true);
    update_topics(std::pow(1 + ++steps_ / 4.0, -0.7), static_cast<double>(corpus_.lengths.size()) /
                                                          static_cast<double>(batch.documents));
    session.advance(1);
  }
}

double TopicFactors::update() {
  if (counted_) update_topics(1, 1);
  for (const PlacedCorpus::Batch& batch : corpus_.batches) infer(batch, restarts_);
  counted_ = true;

  using kernels::log_gamma;
  double elbo = as_vector(memory_.fetch(infer_.bounds, size_of(corpus_.lengths))).sum() +
                as_vector(memory_.fetch(update_.bounds, update_.items)).sum();
  const double shares = prior_.of_shares * static_cast<double>(prior_.topics);
  const double of_shares = log_gamma(shares);
  for (const double length : corpus_.lengths) elbo += of_shares - log_gamma(shares + length);
  const double words = prior_.of_words * static_cast<double>(update_.items);
  for (const double total : totals_)
    elbo -= kernels::dirichlet_term(total, words, log_gamma(words));
  // Restarts cost most of a sweep, and stop paying once the topics have settled.
  restarts_ = elbo - elbo_ > 2e-5 * std::abs(elbo);
  return elbo_ = elbo;
}

RowMatrix TopicFactors::word_dirichlets() const {
  return as_rows(memory_.fetch(update_.dirichlets, update_.items * update_.stride), update_.stride)
      .leftCols(prior_.topics);
}

RowMatrix TopicFactors::document_dirichlets() const {
  RowMatrix ordered(size_of(corpus_.order), prior_.topics);
  ordered(corpus_.order, Eigen::all) =
      as_rows(memory_.fetch(infer_.dirichlets, ordered.rows() * infer_.stride), infer_.stride)
          .leftCols(prior_.topics);
  return ordered;
}

}  // namespace cuelbo::detail
