#include "models/topics/corpus.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>
#include <locale>
#include <map>
#include <unordered_map>

namespace cuelbo::detail {
namespace {

class CorpusBuilder {
 public:
  explicit CorpusBuilder(std::size_t documents) : documents_(documents) {}

  void add(std::size_t document, const std::string& word, double count) {
    if (count > 0)
      documents_[document].emplace_back(numbers_.try_emplace(word, numbers_.size()).first->second,
                                        count);
  }

  Corpus finish(Table labels) && {
    if (numbers_.empty()) throw InputError("the documents hold no words");
    Corpus corpus;
    corpus.labels = std::move(labels);
    std::vector<std::int32_t> places(numbers_.size());
    for (const auto& [word, number] : std::map(numbers_.begin(), numbers_.end())) {
      places[to_size(number)] = static_cast<std::int32_t>(corpus.vocabulary.size());
      corpus.vocabulary.push_back(word);
    }
    for (auto& shared : documents_) {
      auto entries = std::move(shared);
      for (auto& entry : entries) entry.first = places[to_size(entry.first)];
      std::ranges::sort(entries);
      for (const auto& [word, count] : entries) {
        if (size_of(corpus.words) == corpus.starts.back() || corpus.words.back() != word) {
          corpus.words.push_back(word);
          corpus.counts.push_back(0);
        }
        corpus.counts.back() += count;
      }
      corpus.starts.push_back(size_of(corpus.words));
    }
    return corpus;
  }

 private:
  std::unordered_map<std::string, std::int32_t> numbers_;
  std::vector<std::vector<std::pair<std::int32_t, double>>> documents_;
};

/// Runs of letters and digits in lower case, with any apostrophes inside them.
Corpus split_text(const Factor& text, const Source& source) {
  namespace conv = boost::locale::conv;
  const std::locale unicode("C.UTF-8");
  const auto& letters = std::use_facet<std::ctype<wchar_t>>(unicode);
  const auto is_letter = [&](wchar_t c) { return letters.is(std::ctype_base::alnum, c); };
  // Accents, the signs of Indic scripts but for their full stops, and joiners: none is a letter.
  const auto is_combining = [](wchar_t c) {
    return (c >= 0x300 && c <= 0x36F) || (c >= 0x900 && c <= 0xDFF && c != 0x964 && c != 0x965) ||
           c == 0x200C || c == 0x200D;
  };
  CorpusBuilder builder(source.rows.size());
  for (std::size_t i = 0; i < source.rows.size(); ++i) {
    const std::wstring all =
        conv::utf_to_utf<wchar_t>(std::string(text.at(source.rows.kept()[i])) + ' ');
    std::wstring word;
    for (std::size_t at = 0; at < all.size(); ++at) {
      if (is_letter(all[at]) || (!word.empty() && is_combining(all[at]))) {
        word += letters.tolower(all[at]);
      } else if (!word.empty() && (all[at] == L'\'' || all[at] == L'\u2019') &&
                 is_letter(all[at + 1])) {
        word += L'\'';
      } else if (!word.empty()) {
        builder.add(i, conv::utf_to_utf<char>(std::exchange(word, {})), 1);
      }
    }
  }
  return std::move(builder).finish(source.labels());
}

std::vector<double> read_counts(const Expression& column, const Source& source) {
  std::vector<double> counts = evaluate_numbers(column, source.table, source.rows);
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] >= 0 && counts[i] <= 1e9 && counts[i] == std::floor(counts[i])) continue;
    source.rows.fail(
        label_of(column), i,
        fmt::format("{} is not allowed: a word's count is a whole number from 0 to 1e9",
                    counts[i]));
  }
  return counts;
}

Corpus gather_entries(const Expression& words, const std::string& document, const Source& source) {
  const auto column = [](const std::string& name) {
    return Expression{.kind = Expression::Kind::column, .name = name};
  };
  // Through factor(), which takes levels that differ only in letter case.
  const auto levels_of = [&](const Expression& e) {
    return evaluate_factor(
        e.makes_levels()
            ? e
            : Expression{.kind = Expression::Kind::function, .name = "factor", .operands = {e}},
        source.table, source.rows);
  };
  const Factor documents = levels_of(column(document));
  const Factor vocabulary = levels_of(words);
  const std::optional<std::string> counted = source.word("counts");
  const std::vector<double> counts =
      counted ? read_counts(column(*counted), source) : std::vector<double>(source.rows.size(), 1);
  CorpusBuilder builder(documents.levels.size());
  for (std::size_t i = 0; i < counts.size(); ++i)
    builder.add(documents.codes[i], vocabulary.levels[vocabulary.codes[i]], counts[i]);
  return std::move(builder).finish(Table().add_text(document, documents.levels));
}

}  // namespace

std::uint64_t Corpus::fingerprint() const {
  std::vector<double> values(starts.begin(), starts.end());
  values.insert(values.end(), words.begin(), words.end());
  values.insert(values.end(), counts.begin(), counts.end());
  return detail::fingerprint(values, Rows(values.size()));
}

Corpus read_corpus(const Source& source) {
  const std::vector<Expression>& variables = source.plain_variables();
  if (const std::optional<std::string> document = source.word("document")) {
    if (variables.size() != 1)
      source.fail("document", "with document=, topics takes one column, of words");
    return gather_entries(variables[0], *document, source);
  }
  if (source.has("counts")) source.fail("counts", "counts= needs document=");
  if (variables.size() == 1 && variables[0].kind == Expression::Kind::column) {
    const Column& column = source.table.column(variables[0].name);
    if (const std::optional<Factor>& text = column.text ? column.text : column.spelling)
      return split_text(*text, source);
  }
  if (variables.size() < 2)
    throw InputError(
        "topics takes a column of text, or a column of counts for each of several words");
  CorpusBuilder builder(source.rows.size());
  for (const Expression& variable : variables) {
    const std::string word =
        variable.kind == Expression::Kind::column ? variable.name : label_of(variable);
    for (std::size_t i = 0; const double count : read_counts(variable, source))
      builder.add(i++, word, count);
  }
  return std::move(builder).finish(source.labels());
}

}  // namespace cuelbo::detail
