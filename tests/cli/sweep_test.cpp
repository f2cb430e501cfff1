#include "cli/program.hpp"
#include "support/platforms.hpp"

namespace cuelbo::test {
namespace {

class SweepProgram : public Program {
 protected:
  [[nodiscard]] Arguments small() const {
    return {"sweep", pima_, "logistic(type ~ ., prior_scale=10)"};
  }

  /// About a second's work.
  [[nodiscard]] Arguments long_one(bool with_checkpoint) const {
    const std::string call =
        "logistic(type ~ (glu + bmi + ped + age)^2 + npreg + bp + skin + log(bp) + log(age) + "
        "log(bmi))";
    Arguments arguments{"sweep", pima_, call, "--threads", "1"};
    if (with_checkpoint)
      arguments.insert(arguments.end(),
                       {"--checkpoint", file("saved"), "--checkpoint-seconds", "0"});
    return arguments;
  }

  /// Runs the command in the background, and then `action` once the checkpoint holds some models.
  void once_saved(const std::string& action) {
    afterwards_ = "& for i in $(seq 3000); do [ -n \"$(find '" + file("") +
                  "' -name saved -size +2)\" ] && break; sleep 0.01; done; " + action + "; wait $!";
  }

  void expect_to_resume() {
    launcher_ = afterwards_ = "";
    const Result resumed = run(long_one(true));
    EXPECT_THAT(resumed.err, testing::HasSubstr("models were resumed"));
    EXPECT_EQ(resumed.out, run(long_one(false)).out);
    EXPECT_THAT(resumed.out, testing::HasSubstr("7232 models"));
  }
};

TEST_F(SweepProgram, PrintsARankingWithTheContractsKeys) {
  const auto s = json(small());
  EXPECT_EQ(s["evaluated"], 128);
  EXPECT_EQ(s["failed"].get<int>() + s["unreliable"].get<int>(), 0);
  EXPECT_EQ(s["models"][0]["terms"], nlohmann::json({"npreg", "glu", "bmi", "ped"}));
  EXPECT_TRUE(s["models"][0]["log_evidence"]["pareto_k"].is_number());
  EXPECT_NEAR(s["inclusion"]["age"]["value"], 0.1341, 0.001);
  EXPECT_THAT(run(small()).out,
              testing::ContainsRegex("1 +-257.23. +0.00.* 0.80.* ok +npreg . glu . bmi . ped"));
  EXPECT_THAT(
      run({"sweep", pima_, "gaussian(bmi ~ skin, prior=g)", "--model-prior", "bernoulli:0.1"}).out,
      testing::HasSubstr("log Bayes factors"));
  expect_refusal({"sweep", pima_}, "give a MODEL");
  expect_refusal({"sweep", pima_, kPimaSmall, "--csv", pima_}, "it is the data file");
  expect_refusal({"sweep", pima_, kPimaSmall, "--model-prior", "bernoulli"}, "bernoulli:P");
  expect_refusal({"compare", pima_, "gaussian(bmi ~ skin, prior=g)", "gaussian(bmi ~ skin)"},
                 "one has prior=g");
}

TEST_F(SweepProgram, ResumesAfterKillNine) {
  once_saved("kill -KILL $!");
  EXPECT_EQ(run(long_one(true)).status, 137);
  expect_to_resume();
}

TEST_F(SweepProgram, ResumesAfterCtrlC) {
  once_saved("kill -INT $!");
  expect_refusal(long_one(true), "the same command resumes it", 1);
  expect_to_resume();
}

TEST_F(SweepProgram, ResumesAfterAFullDisk) {
  // On a slow disk, the first save with any models could already be too large.
  once_saved("kill -KILL $!");
  EXPECT_EQ(run(long_one(true)).status, 137);
  afterwards_ = "";
  // The thread sanitizer maps a file in TMPDIR if it can, and dies if that is cut short.
  launcher_ = "trap '' XFSZ; ulimit -f 200; TMPDIR=/nonexistent";
  expect_refusal(long_one(true), "cannot write", 1);
  expect_to_resume();
}

#ifdef CUELBO_MPIRUN
class UnderMpi : public SweepProgram {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(CUELBO_MPIRUN)) GTEST_SKIP() << "there is no " << CUELBO_MPIRUN;
  }

  void use_ranks(int ranks) {
    launcher_ =
        "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 "
        "OMPI_MCA_rmaps_base_oversubscribe=1 " CUELBO_MPIRUN " -n " +
        std::to_string(ranks);
  }
};

TEST_F(UnderMpi, OneTwoAndThreeRanksGiveTheSameTables) {
  const Arguments estimate{"estimate",  pima_,       kPimaSmall, "--q",
                           file("fit"), "--samples", "262144"};
  ASSERT_EQ(run({"fit", pima_, kPimaSmall, "--save", file("fit")}).status, 0);
  auto truth = json(small());
  const auto alone = json(estimate);
  for (const int ranks : {1, 2, 3}) {
    use_ranks(ranks);
    const auto shared = json(small());
    truth["seconds"] = shared["seconds"];
    EXPECT_EQ(shared, truth);
    EXPECT_NEAR(json(estimate)["bound"]["value"], alone["bound"]["value"], 1e-11);
  }
}

TEST_F(UnderMpi, AnErrorOnOneRankStopsTheOthers) {
  use_ranks(1);
  launcher_ += " '" + environment("CUELBO_PROGRAM", CUELBO_PROGRAM) + "' sweep '" + pima_ + "' '" +
               kPimaSmall + "' : -n 1";
  const Result result = run({"sweep", file("absent.csv"), kPimaSmall});
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, testing::HasSubstr("absent.csv"));
  EXPECT_THAT(result.err, testing::HasSubstr("Stopping the other ranks"));
}

TEST_F(UnderMpi, AnErrorOnEveryRankNeedsNoAbort) {
  use_ranks(2);
  const Result result = run({"sweep", file("absent.csv"), kPimaSmall});
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, testing::Not(testing::ContainsRegex("MPI_A(BORT|bort)")));
}

TEST_F(UnderMpi, WithoutThreadsEachRankUsesOneCore) {
  const std::string alone = run(small()).out;
  use_ranks(2);
  launcher_ += " env LD_PRELOAD=" CUELBO_MPI_WITHOUT_THREADS;
  const Result result = run(small());
  EXPECT_THAT(result.err, testing::HasSubstr("allows no threads"));
  EXPECT_EQ(result.out, alone);
}

TEST_F(UnderMpi, RanksAgreeOnADevice) {
  use_ranks(2);
  Arguments arguments = small();
  arguments.insert(arguments.end(), {"--device", "auto"});
  const auto shared = json(arguments);
  EXPECT_EQ(shared["device"], "cpu");
  EXPECT_EQ(shared["evaluated"], 128);
}

TEST_F(UnderMpi, ResumesAfterALostRank) {
  use_ranks(3);
  once_saved("kill -KILL $(cut -d' ' -f2 /proc/$!/task/*/children)");
  EXPECT_NE(run(long_one(true)).status, 0);
  expect_to_resume();
}
#endif

TEST_F(SweepProgram, TwoGpusGiveTheTableOfOne_cuda) {
  require_gpu();
  if (IsSkipped() || HasFailure()) return;
  if (environment("PTXSIM") != "1" && devices().size() < 3) GTEST_SKIP() << "there is one GPU";
  launcher_ = "PTXSIM_DEVICES=2";
  const auto on = [&](const std::string& gpus) {
    return json({"sweep", data_file("quine.csv"), "logistic(Lrn ~ Eth + Sex + Days)", "--top", "2",
                 "--device", "cuda", "--gpus", gpus});
  };
  const auto both = on("0,1");
  EXPECT_EQ(both["evaluated"], 8);
  EXPECT_EQ(both["models"], on("1")["models"]);
}

}  // namespace
}  // namespace cuelbo::test
