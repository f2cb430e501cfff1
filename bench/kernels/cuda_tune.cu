// Times every candidate shape of the logistic regression kernels, checks each against the plainest
// kernel, and prints the fastest under the names in kernels/cuda/tuning.hpp.
#include <cstdio>
#include <map>
#include <string>

#include "cuda/regression_narrow.cuh"
#include "cuda/regression_tensor.cuh"
#include "cuda/regression_wide.cuh"
#include "kernels/tune.hpp"

namespace cuelbo::bench {
namespace {

using namespace kernels;
using namespace kernels::cuda;

struct Size {
  Index rows;
  Index features;
  Index draws;
};

struct Candidate {
  std::string label;
  RegressionGrid grid;
  Launch (*plan)(const RegressionRows&, const RegressionGrid&);
};

std::string spell(const char* name, Spread spread) {
  return std::string(name) + "{" + std::to_string(spread.block_warps) + ", " +
         std::to_string(spread.resident_warps) + ", " + std::to_string(spread.split_rows) + "}";
}

template <class Real, int Width, int Draws>
void add_narrow(std::vector<Candidate>& all, Size size, Spread spread) {
  if (size.features > Width || (Width > 8 && size.features <= Width / 2)) return;
  all.push_back(
      {"kNarrowThreadDraws = " + std::to_string(Draws) + ", " + spell("kNarrowSpread", spread),
       narrow_grid(size.draws, Draws, spread), plan_narrow<Real, Logistic, Width, Draws>});
}

template <class Real, int Rows>
void add_tensor(std::vector<Candidate>& all, Size size, Spread spread, const Card& card) {
  if (!tensor_fits<Real>(size.features, Rows, spread.block_warps, card)) return;
  all.push_back(
      {"kTensorTileRows = " + std::to_string(Rows) + ", " + spell("kTensorSpread", spread),
       tensor_grid<Real>(size.features, size.draws, spread), plan_tensor<Real, Logistic, Rows>});
}

/// The first is the one that the others must agree with.
template <class Real>
std::vector<Candidate> candidates(Size size, const Card& card, bool few) {
  std::vector<Candidate> all;
  for (const int resident : few ? std::vector{8} : std::vector{8, 16, 32, 64}) {
    for (const Index split_rows :
         few ? std::vector<Index>{64} : std::vector<Index>{32, 64, 128, 256}) {
      const Spread whole{kBlockThreads / kWarp, resident, split_rows};
      all.push_back({spell("kWideSpread", whole), wide_grid(whole), plan_wide<Real, Logistic>});
      for (const int warps : few ? std::vector{4} : std::vector{2, 4, 8}) {
        const Spread spread{warps, resident, split_rows};
        add_narrow<Real, 8, 1>(all, size, spread);
        add_narrow<Real, 8, 2>(all, size, spread);
        add_narrow<Real, 8, 4>(all, size, spread);
        add_narrow<Real, 16, 1>(all, size, spread);
        add_narrow<Real, 16, 2>(all, size, spread);
        add_narrow<Real, 32, 1>(all, size, spread);
        if constexpr (kIsSingle<Real>) add_narrow<Real, 32, 2>(all, size, spread);
        add_tensor<Real, 16>(all, size, spread, card);
        add_tensor<Real, 32>(all, size, spread, card);
      }
    }
  }
  return all;
}

template <class Real>
void tune(Size size, const Card& card, bool few) {
  Trial trial(size.rows, size.features, size.draws, kIsSingle<Real>);
  std::multimap<double, std::string> ranking;
  for (const Candidate& candidate : candidates<Real>(size, card, few)) {
    const Index splits = candidate.grid.splits(size.rows, size.draws, card);
    const auto plan = [&](const RegressionRows& s) { return candidate.plan(s, candidate.grid); };
    ranking.emplace(trial.time(candidate.label, splits, plan, few), candidate.label);
  }
  std::printf("\n%s, %ld rows x %ld features x %ld draws, fastest first\n",
              kIsSingle<Real> ? "f32" : "f64", size.rows, size.features, size.draws);
  for (const auto& [seconds, label] : ranking)
    std::printf("%10.1f us  %s\n", seconds * 1e6, label.c_str());
}

}  // namespace

void tune_regressions(const Card& card, bool few) {
  const std::vector<Size> small{{70, 7, 40}, {70, 13, 40}, {70, 20, 40}, {70, 140, 20}};
  const std::vector<Size> full{{532, 8, 16384},   {100000, 8, 32},   {10000, 16, 1024},
                               {10000, 32, 1024}, {10000, 63, 1024}, {100000, 128, 256},
                               {20000, 512, 256}};
  for (const Size size : few ? small : full) {
    tune<float>(size, card, few);
    tune<double>(size, card, few);
  }
}

}  // namespace cuelbo::bench
