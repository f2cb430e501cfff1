#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "cases.hpp"

namespace cuelbo::bench {
namespace {

constexpr std::size_t kRows = 100000;
constexpr int kNumericColumns = 15;

/// A temporary file of numeric columns and one factor.
class SampleFile {
 public:
  SampleFile()
      : path_(std::filesystem::temp_directory_path() /
              ("cuelbo-bench-" + std::to_string(getpid()) + ".csv")) {
    std::ofstream out(path_);
    for (int column = 0; column < kNumericColumns; ++column) out << 'x' << column << ',';
    out << "group\n";
    std::mt19937_64 random(kRows);
    std::normal_distribution<double> normal;
    for (std::size_t row = 0; row < kRows; ++row) {
      for (int column = 0; column < kNumericColumns; ++column) out << normal(random) << ',';
      out << "level" << random() % 20 << '\n';
    }
    if (!out.flush()) throw Error("cannot write " + path_.string());
  }
  SampleFile(const SampleFile&) = delete;
  SampleFile& operator=(const SampleFile&) = delete;
  ~SampleFile() {
    std::error_code ignored;
    std::filesystem::remove(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace

void add_read_cases() {
  const std::string shape = std::to_string(kRows) + "x" + std::to_string(kNumericColumns + 1);
  add_case("cpu/read_csv/" + shape, [](benchmark::State& state) {
    const SampleFile file;
    for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(read_table(file.path()));
    state.counters["bytes"] = per_second(static_cast<double>(file_size(file.path())));
  });
}

}  // namespace cuelbo::bench
