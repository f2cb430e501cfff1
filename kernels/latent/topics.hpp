// Latent Dirichlet allocation. Each token's own factor is never stored: it is proportional to its
// document's exp E log share times its word's exp E log probability.
#pragma once

#include "latent/common.hpp"

namespace cuelbo::kernels {

/// Topics, and each document's words, are padded to a multiple of this.
inline constexpr Index kTopicPadding = 8;

/// One parameter's part of minus a Dirichlet's divergence from its prior. It is 0 at the prior.
template <class V>
CUELBO_INLINE V dirichlet_term(V x, double prior, double log_gamma_of_prior) {
  return (prior - x) * digamma(x) + log_gamma(x) - log_gamma_of_prior;
}

/// Arrays by document or word have `stride` numbers for each, of which `topics` count.
struct TopicStage : TeamStage {
  Index topics = 0;
  Index stride = 0;
  double prior = 0;
  double log_gamma_of_prior = 0;
  double* word_weights = nullptr;  ///< exp E log probability.
};

/// Fits each document's Dirichlet, and gives its part of the ELBO. An entry is a word in a
/// document.
struct InferDocuments : TopicStage {
  const Index* starts = nullptr;  ///< Each document's first entry, and then the end.
  const std::int32_t* words = nullptr;
  const double* counts = nullptr;
  double* dirichlets = nullptr;
  double* bounds = nullptr;
  /// Whether to start afresh, and keep the old fit only if it is better. A document's first topics
  /// would otherwise hold on to it.
  bool restart = false;
  // These cover only the documents and entries at hand.
  double* share_weights = nullptr;  ///< exp E log share, up to a factor.
  double* ratios = nullptr;         ///< Each entry's count over its total weight.
  double* scratch =
      nullptr;  ///< `topics` numbers for each entry, and 2 `stride` for each document.

  template <class Real, class Team>
  CUELBO_INLINE void reduce(const Team& team, Index item) const {
    const Index first = starts[item] - starts[0];
    double* own = scratch + first * topics + 2 * item * stride;
    const Document<Team> document{*this,
                                  team,
                                  starts[item + 1] - starts[item],
                                  counts + starts[item],
                                  dirichlets + item * stride,
                                  share_weights + item * stride,
                                  ratios + first,
                                  own,
                                  own + 2 * stride};
    document.gather(words + starts[item]);
    double* kept = own + stride;
    double bound = -kInfinity;
    // The old fit is updated first. Then comes a fresh one, and the old again if that is worse.
    for (int attempt = 0; attempt < (restart ? 3 : 1); ++attempt) {
      if (attempt > 0) {
        const double even = team.sum(document.entries, [&](auto at) {
          return at(document.counts);
        }) / static_cast<double>(topics);
        team.each(stride, [&](auto at) {
          if (attempt == 1) at.set(kept, at(document.dirichlet));
          at.set(document.dirichlet, attempt == 1 ? at.constant(prior + even) : at(kept));
        });
      }
      const double before = bound;
      bound = document.ascend(attempt == 2 ? 0 : restart && attempt == 0 ? 1 : 100);
      if (attempt == 1 && bound >= before) break;
    }
    if (team.leads()) bounds[item] = bound;
  }

 private:
  template <class Team>
  struct Document {
    const InferDocuments& s;
    const Team& team;
    Index entries;
    const double* counts;
    double* dirichlet;
    double* weights;
    double* ratios;
    double* pulls;
    double* gathered;  ///< Its words' weights, topic after topic.

    CUELBO_INLINE void gather(const std::int32_t* own_words) const {
      team.each(entries, [&](auto at) {
        for (Index i = at.index; i < at.index + kLanes<decltype(at.constant(0))>; ++i) {
          for (Index k = 0; k < s.topics; ++k)
            gathered[k * entries + i] = s.word_weights[own_words[i] * s.stride + k];
        }
      });
      team.each(s.stride, [&](auto at) { at.set(pulls, at.constant(0)); });
    }

    template <class At>
    [[nodiscard]] CUELBO_INLINE auto total_weight(At at) const {
      auto total = at.constant(1e-300);
      for (Index k = 0; k < s.topics; ++k) total += weights[k] * at(gathered + k * entries);
      return total;
    }

    /// Makes up to `steps` updates, at least one for a fresh start, and returns the bound.
    [[nodiscard]] CUELBO_INLINE double ascend(int steps) const {
      constexpr double kSmallChange = 1e-3;
      for (bool settled = false;; --steps) {
        team.each(s.stride, [&](auto at) { at.set(weights, exp(digamma(at(dirichlet)))); });
        team.sync();
        team.each(entries, [&](auto at) { at.set(ratios, at(counts) / total_weight(at)); });
        if (settled || steps == 0) break;
        for (Index k = 0; k < s.topics; ++k) {
          const double pull =
              team.sum(entries, [&](auto at) { return at(ratios) * at(gathered + k * entries); });
          if (team.leads()) pulls[k] = pull;
        }
        team.sync();
        const double change = team.sum(s.stride, [&](auto at) {
          const auto old = at(dirichlet);
          at.set(dirichlet, s.prior + at(weights) * at(pulls));
          return abs(at(dirichlet) - old);
        });
        settled = change < kSmallChange * static_cast<double>(s.topics);
      }
      const double of_words =
          team.sum(entries, [&](auto at) { return at(counts) * log(total_weight(at)); });
      team.sync();
      return of_words + team.sum(s.stride, [&](auto at) {
        return dirichlet_term(at(dirichlet), s.prior, s.log_gamma_of_prior);
      });
    }
  };
};

/// Adds some documents' expected counts to each word that they hold.
struct CountWords : TopicStage {
  const std::int32_t* words = nullptr;
  const Index* starts = nullptr;  ///< Each word's first place in the two lists below.
  const std::int32_t* documents = nullptr;
  const std::int32_t* entries = nullptr;
  const double* share_weights = nullptr;
  const double* ratios = nullptr;
  double* expected = nullptr;

  template <class Real, class Team>
  CUELBO_INLINE void reduce(const Team& team, Index item) const {
    const Index row = words[item] * stride;
    team.each(stride, [&](auto at) {
      auto sum = at.constant(0);
      for (Index i = starts[item]; i < starts[item + 1]; ++i)
        sum += ratios[entries[i]] * at(share_weights + documents[i] * stride);
      at.set(expected + row, at(expected + row) + sum * at(word_weights + row));
    });
  }
};

/// Moves each word's Dirichlet parameters a share `step` of the way to the prior plus `scale` times
/// its expected counts, which it clears. A whole step is the coordinate update.
struct UpdateTopics : TopicStage {
  double step = 1;
  double scale = 1;
  const double* digammas = nullptr;  ///< Of each topic's new total. Infinite in the padding.
  double* expected = nullptr;
  double* dirichlets = nullptr;
  double* bounds = nullptr;

  template <class Real, class Team>
  CUELBO_INLINE void reduce(const Team& team, Index word) const {
    const Index row = word * stride;
    const double bound = team.sum(stride, [&](auto at) {
      const auto x =
          (1 - step) * at(dirichlets + row) + step * (prior + scale * at(expected + row));
      at.set(dirichlets + row, x);
      at.set(expected + row, at.constant(0));
      at.set(word_weights + row, exp(digamma(x) - at(digammas)));
      return dirichlet_term(x, prior, log_gamma_of_prior);
    });
    if (team.leads()) bounds[word] = bound;
  }
};

}  // namespace cuelbo::kernels
