#pragma once

#include <cstddef>

namespace cuelbo::detail {

// What a model may ask for. Each is checked before the memory that it guards is allocated.

constexpr std::size_t kMaxCallBytes = 1'000'000;
constexpr std::size_t kMaxNesting = 64;
constexpr std::size_t kMaxDesignColumns = 65'536;  ///< Also bounds the terms of an expansion.
constexpr std::size_t kMaxGroupTerms = 32;
constexpr std::size_t kMaxBasisColumns = 256;
constexpr std::size_t kMaxDesignCells = std::size_t{1} << 30U;
/// Those that `fit` takes with a continuous q.
constexpr std::size_t kMaxFittedUnknowns = 2048;
/// A design with more is built unasked only while that is quick.
constexpr std::size_t kMaxUnfittableCells = std::size_t{1} << 25U;
/// Variables handled while expanding one formula, which bounds the time that takes.
constexpr std::size_t kMaxExpansionSteps = 10'000'000;

}  // namespace cuelbo::detail
