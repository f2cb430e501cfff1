#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>

#include "support/data.hpp"
#include "support/errors.hpp"
#include "support/temp_dir.hpp"

namespace cuelbo::test {
namespace {

using testing::HasSubstr;

class FitFile : public testing::Test {
 protected:
  Context context_{{Device::cpu}};
  Model model_ = model_of("leuk.csv", "gamma(time ~ ag + log_wbc)");
  Fit fit_ = fit(context_, model_);
  TempDir folder_;
  std::filesystem::path path_ = folder_.path() / "fit.json";
};

TEST_F(FitFile, LoadsEveryBitThatWasSaved) {
  fit_.log_evidence.pareto_k.reset();
  fit_.iw_bound.standard_error = INFINITY;
  fit_.warnings = {"a \"quoted\" café"};
  save_fit(fit_, path_);
  const Fit loaded = load_fit(path_);
  EXPECT_EQ(to_json(loaded), to_json(fit_));
  EXPECT_EQ(loaded.iw_bound.standard_error, INFINITY);
  EXPECT_EQ(loaded.model.observations.fingerprint, model_.info().observations.fingerprint);
  EXPECT_EQ(estimate(context_, model_, loaded.q).gradient,
            estimate(context_, model_, fit_.q).gradient);
}

TEST_F(FitFile, KeepsFiguresThatAreNotFinite) {
  fit_.trace.at(0) = fit_.log_evidence.value = -HUGE_VAL;
  fit_.posterior.at(0).sd = INFINITY;
  fit_.tables.push_back({"empty", Table().add_numbers("x", {})});
  save_fit(fit_, path_);
  const Fit loaded = load_fit(path_);
  EXPECT_EQ(loaded.trace, fit_.trace);
  EXPECT_EQ(loaded.log_evidence.value, -HUGE_VAL);
  EXPECT_EQ(loaded.posterior.at(0).sd, INFINITY);
  EXPECT_EQ(loaded.table("empty").column_names(), std::vector<std::string>{"x"});
}

TEST_F(FitFile, KeepsWhichColumnIsAPath) {
  const Table steps = Table().add_numbers("sd", {1, 2});
  fit_.tables = {{.name = "plain", .table = steps},
                 {.name = "rows", .table = steps, .series = "sd"}};
  save_fit(fit_, path_);
  const Fit loaded = load_fit(path_);
  EXPECT_EQ(loaded.tables.at(0).series, "");
  EXPECT_EQ(loaded.tables.at(1).series, "sd");
}

TEST_F(FitFile, OtherFilesAreRefusedWithTheCause) {
  const auto refusal = [&](const std::string& text) {
    return error_from([&] { return load_fit(folder_.write("other", text)); });
  };
  const std::string body = to_json(fit_).substr(1);
  const std::string whole = R"({"kind": "cuelbo fit", "version": 1,)" + body;
  EXPECT_THAT(refusal(R"({"kind": "cuelbo fit", "version": 99,)" + body), HasSubstr("version 99"));
  EXPECT_THAT(refusal("{" + body), HasSubstr("not a saved fit"));
  for (const char* dim : {"-1", "4.5", "18446744073709551615"}) {
    std::string changed = whole;
    changed.replace(changed.find("\"dim\": ") + 7, 1, dim);
    EXPECT_THAT(refusal(changed), HasSubstr("dim is not a count"));
  }
  EXPECT_THAT(refusal(std::string(100000, '[')), HasSubstr("nested"));
  for (std::size_t length = 0; length < whole.size(); length += 97) {
    EXPECT_THAT(refusal(whole.substr(0, length)), HasSubstr("damaged"));
  }
  EXPECT_THAT(error_from([&] { return load_fit(path_); }), HasSubstr("No such file"));
  EXPECT_THAT(error_from([&] { return load_fit(folder_.path()); }), HasSubstr("directory"));
}

TEST_F(FitFile, AFailedSaveKeepsTheOldFile) {
  save_fit(fit_, path_);
  const std::string saved = to_json(fit_);
  ++fit_.iterations;

  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tiny{100, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tiny);
  const std::string message = error_from<Error>([&] { save_fit(fit_, path_); });
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);

  EXPECT_THAT(message, HasSubstr("File too large"));
  EXPECT_EQ(to_json(load_fit(path_)), saved);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder_.path()), {}), 1);
}

}  // namespace
}  // namespace cuelbo::test
