// Input past a stated limit is refused before the memory for it is taken.
#include <fmt/format.h>

#include "cli/program.hpp"
#include "support/gzip.hpp"

namespace cuelbo::test {
namespace {

class UnderAMemoryCap : public Program {
 protected:
  void SetUp() override {
#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
    return;  // Sanitizers reserve terabytes.
#endif
#endif
    launcher_ = "ulimit -d 800000; OMP_NUM_THREADS=2";
  }

  /// A file of this size that takes no room: the text, and then zeros.
  [[nodiscard]] std::string sparse(const std::string& text, std::uintmax_t bytes) const {
    const std::filesystem::path path = folder_.write("sparse.csv", text);
    std::filesystem::resize_file(path, bytes);
    return path;
  }
};

TEST_F(UnderAMemoryCap, TablesPastTheirLimitsAreRefused) {
  std::string header = "y";
  std::string row = "1";
  for (int i = 0; i < 1 << 17; ++i) {
    header += fmt::format(",c{}", i);
    row += ",1";
  }
  expect_refusal({"fit", folder_.write("wide.csv", header + "\n" + row + "\n"), "gaussian(y ~ 1)"},
                 "more than 131072 columns");
  expect_refusal({"fit", sparse("y\n1\n", (1ULL << 34) + 1), "gaussian(y ~ 1)"},
                 "more than 17179869184 bytes");
  expect_refusal({"fit", folder_.write("long.csv", "y\n" + std::string((1 << 26) + 9, '1')),
                  "gaussian(y ~ 1)"},
                 "bytes in one line");
  expect_refusal({"fit",
                  folder_.write("tall.csv",
                                [] {
                                  std::string text(2 * ((std::size_t{1} << 28) + 2), '1');
                                  for (std::size_t i = 1; i < text.size(); i += 2) text[i] = '\n';
                                  return text.replace(0, 1, "y");
                                }()),
                  "gaussian(y ~ 1)"},
                 "more than 268435456 rows");
}

TEST_F(UnderAMemoryCap, ModelsPastTheirLimitsAreRefused) {
  const auto logistic = [](const std::string& terms) { return "logistic(type ~ " + terms + ")"; };
  expect_refusal(
      {"fit", pima_, logistic(std::string(50000, '(') + "glu" + std::string(50000, ')'))},
      "limited to 64 levels");
  expect_refusal({"fit", pima_, logistic("factor(glu) * factor(bmi) * factor(ped)")}, "65536");
  expect_refusal({"fit", data_file("sp500.csv"), "gaussian(ret ~ factor(I(ret * 2)))"}, "2048");
  expect_refusal({"fit", pima_, "mlp(type ~ ., hidden=c(4096, 4096, 4096))"}, "8388608");
  expect_refusal({"fit", pima_, "mixture(glu, k=100000)"}, "256");
}

TEST_F(UnderAMemoryCap, ACompressedFileIsMeasuredByWhatComesOut) {
  const auto swollen = [&](const std::string& piece, int mebibytes) {
    std::string text;
    while (text.size() < 1 << 20) text += piece;
    const std::string member = gzipped(text);
    std::string bytes = gzipped("y\n");
    for (int i = 0; i < mebibytes; ++i) bytes += member;
    return Arguments{"fit", folder_.write("swollen.gz", bytes), "gaussian(y ~ 1)"};
  };
  expect_refusal(swollen("1", 2000), "bytes in one line");
  expect_refusal(swollen("\n", 2000), "more than 268435456 rows");
}

TEST_F(UnderAMemoryCap, AWideDesignIsRefusedBeforeItIsBuilt) {
  std::string text = "y,g,a,b\n";
  for (int i = 0; i < 100'000; ++i)
    text += fmt::format("{},g{},a{},b{}\n", i % 7, i % 5000, i % 71, i % 73);
  const std::string data = folder_.write("levels.csv", text);
  expect_refusal({"fit", data, "gaussian(y ~ g)"}, "'g' has 5000 levels, and (1 | g) takes");
  for (const Arguments& arguments :
       {Arguments{"compare", data, "poisson(y ~ 1)", "poisson(y ~ a * b)"},
        {"fit", data, "poisson(y ~ g + (1 | a))"},
        {"sweep", data, "gaussian(y ~ a + g)"},
        {"sweep", data, "gaussian(y ~ g)", "--responses", "y"}}) {
    expect_refusal(arguments, "up to 2048 unknowns");
  }
  expect_refusal({"fit", data, "mlp(y ~ g, hidden=4096)"}, "8388608");
}

TEST_F(UnderAMemoryCap, DrawsPastTheirLimitsAreRefused) {
  ASSERT_EQ(run({"fit", pima_, kPimaSmall, "--save", file("q")}).status, 0);
  const auto estimate = [&](const char* flag, const char* value) {
    return Arguments{"estimate", pima_, kPimaSmall, "--q", file("q"), flag, value};
  };
  expect_refusal(estimate("--samples", "281474976710657"), "281474976710656");
  expect_refusal(estimate("--k", "16777217"), "16777216");
  // Each is 1 in 32 bits.
  expect_refusal(estimate("--k", "4294967297"), "4294967297");
  expect_refusal({"fit", pima_, kPimaSmall, "--max-samples", "4294967297"}, "4294967297");
  expect_refusal({"fit", pima_, kPimaSmall, "--max-iterations", "4294967297"}, "out of range");
  Arguments odd = estimate("--samples", "4294967297");
  odd.insert(odd.end(), {"--k", "2"});
  expect_refusal(odd, "4294967297");
}

}  // namespace
}  // namespace cuelbo::test
