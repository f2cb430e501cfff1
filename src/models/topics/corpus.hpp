#pragma once

#include "models/common/source.hpp"

namespace cuelbo::detail {

/// Documents as counts of words. An entry is one word in one document.
struct Corpus {
  std::vector<std::string> vocabulary;  ///< In byte order, and only words that occur.
  std::vector<Index> starts{0};         ///< Each document's first entry, and then the end.
  std::vector<std::int32_t> words;
  std::vector<double> counts;
  Table labels;  ///< A row for each document.

  [[nodiscard]] Index documents() const { return size_of(starts) - 1; }
  /// The same for the same counts, in whichever form they were given.
  [[nodiscard]] std::uint64_t fingerprint() const;
};

/// From a column of text, a column of counts for each word, or a row for each entry.
Corpus read_corpus(const Source& source);

}  // namespace cuelbo::detail
