// From a file's bytes to its text: gzip and encodings.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cstdio>

#include "data/table_parts.hpp"
#include "support/errors.hpp"
#include "support/gzip.hpp"
#include "support/temp_dir.hpp"

namespace cuelbo {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

class Bytes : public testing::Test {
 protected:
  [[nodiscard]] Table read(const std::string& bytes, const std::string& encoding = "UTF-8") const {
    return read_table(folder_.write("data", bytes), {.encoding = encoding});
  }
  [[nodiscard]] std::string refusal(const std::string& bytes,
                                    const std::string& encoding = "UTF-8") const {
    return test::error_from([&] { return read(bytes, encoding); });
  }

  test::TempDir folder_;
};

TEST_F(Bytes, GzipIsReadWhateverTheFilesName) {
  const std::string members = test::gzipped("x\n1\n") + test::gzipped("2\n");
  EXPECT_EQ(read(members).numbers("x"), std::vector({1.0, 2.0}));
  ASSERT_NE(std::freopen(folder_.write("in", members).c_str(), "rb", stdin), nullptr);
  EXPECT_EQ(read_table("-").rows(), 2U);
}

TEST_F(Bytes, BrokenGzipLosesNoRowsSilently) {
  std::string bytes = test::gzipped("x\n1\n2\n3\n");
  EXPECT_THAT(refusal(bytes.substr(0, bytes.size() - 4)), HasSubstr("cut short"));
  bytes[bytes.size() - 6] ^= 1;
  EXPECT_THAT(refusal(bytes), HasSubstr("damaged"));
}

TEST_F(Bytes, AnotherEncodingIsNamedAndNeverGuessed) {
  const std::string windows = "g\ncaf\xE9\n\x80\n";
  EXPECT_THAT(read(windows, "windows-1252").text("g"), testing::ElementsAre("café", "€"));
  EXPECT_EQ(read(windows, "latin-1").text("g")[0], "café");
  EXPECT_THAT(refusal(windows), testing::AllOf(HasSubstr("line 2"), HasSubstr("--encoding")));
  EXPECT_THAT(refusal(windows, "ascii"), HasSubstr("not ascii text: line 2"));

  const std::string wide = "\xFE\xFF\0g\0\n\0\xE9"s;
  EXPECT_THAT(read(wide, "UTF-16").text("g"), testing::ElementsAre("é"));
  EXPECT_THAT(refusal(wide), HasSubstr("--encoding"));
  EXPECT_THAT(refusal(wide + "x", "UTF-16"), HasSubstr("not UTF-16 text"));
  for (const char* name : {"", "klingon", "ascii//IGNORE"})
    EXPECT_THAT(refusal(windows, name), HasSubstr("unknown encoding"));
}

// Rows of changing lengths put the ends of chunks inside characters, and between CR and LF.
TEST_F(Bytes, PartsOfACompressedFileJoinUp) {
  constexpr int kRows = 150'000;
  for (const std::u16string line_end : {u"\r\n", u"\r"}) {
    std::u16string text = u"\uFEFFx,g" + line_end;
    for (int i = 0; i < kRows; ++i) {
      for (const char digit : std::to_string(i)) text += static_cast<char16_t>(digit);
      text += u",\U0001F600" + line_end;
    }
    const auto path = folder_.write(
        "parts", test::gzipped({reinterpret_cast<const char*>(text.data()), 2 * text.size()}));
    int parts = 0;
    std::size_t rows = 0;
    const auto check = [&](const detail::TableData& part, std::size_t /*expected_rows*/) {
      ++parts;
      EXPECT_THAT(part.column("g").text.value().levels, testing::ElementsAre("😀"));
      EXPECT_THAT(part.locate(0), HasSubstr(fmt::format("(line {} of", rows + 2)));
      rows += part.rows;
      EXPECT_EQ(part.numbers("x").back(), static_cast<double>(rows - 1));
    };
    detail::read_parts(path, {.encoding = "UTF-16"}, {"X"}, check);
    EXPECT_GT(parts, 1);
    EXPECT_EQ(rows, kRows);
  }
}

}  // namespace
}  // namespace cuelbo
