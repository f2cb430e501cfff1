// Scores a million rows of 40 columns at K = 1,000, from a file to a file.
#include <chrono>
#include <cuelbo/cuelbo.hpp>
#include <fstream>
#include <iostream>

#include "memory/peak.hpp"

namespace {

using namespace cuelbo;

constexpr std::size_t kColumns = 40;
constexpr std::size_t kPartRows = 5000;

/// Columns that share one of four causes.
void write_rows(const std::filesystem::path& path, std::size_t rows, std::uint64_t seed) {
  std::ofstream out(path);
  out.exceptions(std::ios::failbit | std::ios::badbit);
  out << "id";
  for (std::size_t j = 0; j < kColumns; ++j) out << ",x" << j;
  std::vector<double> noise;
  for (std::size_t row = 0; row < rows; ++row) {
    if (row % kPartRows == 0)
      noise = Approximation::mean_field(kColumns + 4).draw(kPartRows, seed + row);
    const double* own = &noise[row % kPartRows * (kColumns + 4)];
    out << '\n' << row;
    for (std::size_t j = 0; j < kColumns; ++j)
      out << ',' << 10 + own[kColumns + j % 4] + 0.3 * own[j];
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2 || argc > 3) throw InputError("usage: cuelbo_score_memory FOLDER [cuda]");
  const std::filesystem::path data = std::filesystem::path(argv[1]) / "score_memory.csv";
  const std::filesystem::path results = std::filesystem::path(argv[1]) / "score_memory_results.csv";
  Context context({.device = argc == 3 ? Device::cuda : Device::cpu, .precision = Precision::f32});
  write_rows(data, kPartRows, 1);
  const Fit fitted = fit(context, make_model(read_table(data), "vae(., latent=4)"));
  write_rows(data, 1'000'000, 2);

  const auto start = std::chrono::steady_clock::now();
  const Scores scores = score_file(context, fitted, data, {.csv = results});
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  const double peak = bench::peak_megabytes();
  std::cout << scores.rows << " rows (" << std::filesystem::file_size(data) / 1'000'000
            << " MB) in " << elapsed.count() << " s, with " << scores.alarms
            << " alarms at a rate of " << scores.false_alarms << ". Peak memory: " << peak
            << " MB, of 300 allowed.\n";
  std::filesystem::remove(data);
  std::filesystem::remove(results);
  return scores.rows == 1'000'000 && peak < 300 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
