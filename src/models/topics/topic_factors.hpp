// A topic model's q: a Dirichlet for each topic's words, and one for each document's topics.
#pragma once

#include "infer/fitters/coordinate_ascent.hpp"
#include "models/common/support.hpp"
#include "models/topics/corpus.hpp"

namespace cuelbo::detail {

struct TopicPrior {
  Index topics = 0;
  double of_shares = 0;
  double of_words = 0;
};

/// A corpus on a back end, shuffled and cut into batches. It can hold back some of its tokens.
class PlacedCorpus {
 public:
  PlacedCorpus(Backend& backend, const Corpus& own, Index topics, Index batch_documents,
               Random& random);

  struct Batch {
    Index first = 0;
    Index documents = 0;
    Index first_entry = 0;
    Index entries = 0;
    kernels::CountWords by_word{};
  };

  /// One for each of the corpus's entries.
  void set_counts(const std::vector<double>& own);

  const Corpus& corpus;
  std::vector<Index> order;  ///< The corpus's document at each place.
  std::vector<double> lengths;
  std::vector<Batch> batches;
  kernels::InferDocuments infer;  ///< With the arrays that all starts share.

 private:
  kernels::CountWords index_by_word(const Batch& batch, const std::vector<std::int32_t>& words);

  Workspace memory_;
  std::vector<Index> starts_;  ///< With each document padded.
  double* counts_;
};

class TopicFactors final : public Factors {
 public:
  TopicFactors(Backend& backend, const PlacedCorpus& corpus, const TopicPrior& prior,
               Random& random);

  /// One pass of stochastic natural-gradient steps (Hoffman et al. 2013), a batch at a time.
  void run_epoch(Session& session);
  double update() override;
  /// After the corpus's counts have changed.
  void forget_elbo() {
    elbo_ = -kernels::kInfinity;
    restarts_ = true;
  }

  /// The Dirichlets' parameters: words by topics, and the corpus's documents by topics.
  [[nodiscard]] RowMatrix word_dirichlets() const;
  [[nodiscard]] RowMatrix document_dirichlets() const;

 private:
  void infer(const PlacedCorpus::Batch& batch, bool restart);
  void update_topics(double step, double scale);

  Workspace memory_;
  const PlacedCorpus& corpus_;
  TopicPrior prior_;
  kernels::InferDocuments infer_;
  kernels::UpdateTopics update_;
  Vector totals_;         ///< Of each topic's Dirichlet.
  bool counted_ = false;  ///< Whether the expected counts await an update.
  bool restarts_ = true;
  double elbo_ = -kernels::kInfinity;
  int steps_ = 0;
};

}  // namespace cuelbo::detail
