#include <set>

#include "latent/latent.hpp"

namespace cuelbo::test {
namespace {

constexpr std::size_t kTopicWords = 12;

/// Topic k is uniform on words of its own. Each document mixes two topics.
Table planted_topics(std::size_t topics, std::size_t documents, int length) {
  std::mt19937_64 engine(documents);
  std::vector<std::string> texts(documents);
  for (std::string& text : texts) {
    const std::array own{engine() % topics, engine() % topics};
    for (int i = 0; i < length; ++i)
      text += fmt::format("{}{:02} ", static_cast<char>('a' + own.at(engine() % 3 / 2)),
                          engine() % kTopicWords);
  }
  return Table().add_text("text", texts);
}

void expect_planted(const Fit& f, std::size_t topics) {
  std::set<std::size_t> found;
  for (std::size_t k = 1; k <= topics; ++k) {
    const Values& p = f.table("words").numbers(fmt::format("topic{}", k));
    const auto block =
        static_cast<std::size_t>(std::ranges::max_element(p) - p.begin()) / kTopicWords;
    const auto own = std::span(p).subspan(block * kTopicWords, kTopicWords);
    EXPECT_GT(std::accumulate(own.begin(), own.end(), 0.0), 0.97);
    EXPECT_EQ(f.table("topics").text("words")[k - 1][0], static_cast<char>('a' + block));
    found.insert(block);
  }
  EXPECT_EQ(found.size(), topics);
  // Knowing each document's two topics would give between 12 and 24.
  EXPECT_LT(part_of(f.figures, "held_out_perplexity").value, 25);
  const Figure& pooled = part_of(f.figures, "perplexity_with_one_topic");
  EXPECT_NEAR(pooled.value, static_cast<double>(topics * kTopicWords),
              0.5 + 4 * pooled.standard_error);
}

TEST_P(Latent, PlantedTopicsAreRecovered) {
  if (slow() && single()) GTEST_SKIP() << "topics are in double either way";
  const std::size_t topics = slow() ? 3 : 9;
  const Fit f = fitted(planted_topics(topics, slow() ? 24 : 400, 50),
                       fmt::format("topics(text, k={}, starts={})", topics, slow() ? 1 : 4));
  EXPECT_TRUE(f.converged() && f.log_evidence.lower_bound);
  expect_never_falls(f.trace);
  expect_planted(f, topics);
}

TEST_P(LatentOnCpu, StochasticStepsReachTheSameTopics) {
  const Table table = planted_topics(6, 1500, 40);
  const Fit stochastic = fitted(table, "topics(text, k=6)", {.batch_rows = 100});
  expect_planted(stochastic, 6);
  expect_never_falls(stochastic.trace);
  EXPECT_NEAR(stochastic.elbo.value / fitted(table, "topics(text, k=6)").elbo.value, 1, 1e-4);
}

TEST_P(Latent, AnEmptyDocumentAddsNothingAndKeepsThePrior) {
  const Table table = Table().add_text("text", {"cat cat dog", ""});
  const Fit one = fitted(table, "topics(text, k=1, word_prior=1)");
  EXPECT_NEAR(one.elbo.value, std::log(1.0 / 12), 1e-12);
  EXPECT_TRUE(one.log_evidence.reliable);
  const Fit three = fitted(table, "topics(text, k=3)");
  EXPECT_NEAR(three.table("rows").numbers("topic2")[1], 1.0 / 3, 1e-12);
  EXPECT_NEAR(three.elbo.value,
              fitted(Table().add_text("text", {"cat cat dog"}), "topics(text, k=3)").elbo.value,
              1e-4);
}

// Each document keeps to one topic, so q is all but exact for one assignment of the tokens.
TEST_P(LatentOnCpu, TheTopicElboIsTheLogJointOfAClearAssignment) {
  const Fit f = fitted(Table().add_numbers("a", {30, 0}).add_numbers("b", {0, 20}),
                       "topics(a + b, k=2, topic_prior=0.05, word_prior=0.02)");
  const auto all_in_one = [](double n, double prior) {
    return std::lgamma(2 * prior) - std::lgamma(2 * prior + n) + std::lgamma(prior + n) -
           std::lgamma(prior);
  };
  EXPECT_NEAR(
      f.elbo.value,
      all_in_one(30, 0.05) + all_in_one(20, 0.05) + all_in_one(30, 0.02) + all_in_one(20, 0.02),
      1e-6);
}

TEST_P(LatentOnCpu, TextAndCountsInEitherShapeAreOneCorpus) {
  const Fit text =
      fitted(Table().add_text("t", {"Élan, élan\u2014it\u2019s CAT.", "\u201Ccat\u201D it's it's"}),
             "topics(t, k=2)");
  EXPECT_THAT(text.table("words").text("word"), testing::ElementsAre("cat", "it's", "élan"));
  const Fit wide = fitted(Table()
                              .add_numbers("élan", {2, 0})
                              .add_numbers("cat", {1, 1})
                              .add_numbers("it's", {1, 2})
                              .add_numbers("unused", {0, 0}),
                          "topics(., k=2)");
  const Fit entries = fitted(Table()
                                 .add_numbers("d", {2, 1, 1, 2, 1})
                                 .add_text("w", {"cat", "cat", "it's", "it's", "élan"})
                                 .add_numbers("n", {1, 1, 1, 2, 2}),
                             "topics(w, k=2, document=d, counts=n)");
  for (const Fit* other : {&wide, &entries}) {
    EXPECT_EQ(other->elbo.value, text.elbo.value);
    EXPECT_EQ(other->model.observations.fingerprint, text.model.observations.fingerprint);
  }
  EXPECT_THAT(refusal(Table().add_text("t", {"?!", ""}), "topics(t)"), HasSubstr("hold no words"));
  EXPECT_THAT(refusal(Table().add_numbers("a", {1, 2}).add_numbers("b", {1, 0.5}), "topics(.)"),
              HasSubstr("column 'b', row 2"));
}

}  // namespace
}  // namespace cuelbo::test
