#include "estimate/minibatch.hpp"

#include <algorithm>
#include <unordered_set>

#include "estimate/tally.hpp"

namespace cuelbo::detail {
namespace {

/// Floyd's sample without replacement, whose cost does not grow with the rows.
std::vector<Index> choose_rows(Index rows, const Request& request) {
  std::unordered_set<Index> chosen;
  for (Index last = rows - request.options.batch_rows; last < rows; ++last) {
    const std::uint64_t bits = request.side_bits(kBatchRow, static_cast<std::uint32_t>(last));
    if (!chosen.insert(static_cast<Index>(bits % to_size(last + 1))).second) chosen.insert(last);
  }
  std::vector<Index> sorted(chosen.begin(), chosen.end());
  std::ranges::sort(sorted);
  return sorted;
}

}  // namespace

Estimate average_minibatches(Index rows, const Request& request,
                             const std::function<Estimate(Request)>& run) {
  const int batches = request.options.batches;
  kernels::Moments values;
  std::vector<kernels::Moments> parts;
  std::vector<double> gradient;
  std::vector<double> tuned_gradient;
  const auto average = [batches](std::vector<double>& mean, const std::vector<double>& own) {
    mean.resize(own.size());
    for (std::size_t i = 0; i < own.size(); ++i) mean[i] += own[i] / batches;
  };
  Estimate last;
  for (int batch = 0; batch < batches; ++batch) {
    Request own = request;
    own.options.seed = request.side_bits(kBatchSeed, static_cast<std::uint32_t>(batch));
    own.options.samples /= batches;
    own.options.scrambles = own.options.batches = 1;
    const std::vector<Index> chosen = choose_rows(rows, own);
    own.rows = chosen;
    last = run(own);
    if (last.value == -kernels::kInfinity) return last;

    values = merge(values, {1, last.value});
    parts.resize(last.parts.size());
    for (std::size_t i = 0; i < parts.size(); ++i)
      parts[i] = merge(parts[i], {1, last.parts[i].value});
    average(gradient, last.gradient);
    average(tuned_gradient, last.tuned_gradient);
  }
  Estimate estimate = summarise_units(values, last.samples * batches);
  estimate.gradient = std::move(gradient);
  estimate.tuned_gradient = std::move(tuned_gradient);
  estimate.meaning = last.meaning;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Estimate part = summarise_units(parts[i], estimate.samples);
    estimate.parts.push_back({last.parts[i].name, part.value, part.standard_error});
  }
  return estimate;
}

}  // namespace cuelbo::detail
