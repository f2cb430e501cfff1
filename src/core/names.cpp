#include "cuelbo/names.hpp"

#include <fmt/format.h>

#include <charconv>

#include "base/text.hpp"
#include "core/choices.hpp"
#include "cuelbo/error.hpp"

namespace cuelbo {
namespace {

/// So that "full_rank", "full-rank" and "FullRank" are one name.
std::string bare_name(std::string_view name) {
  std::string bare = detail::lower_ascii(name);
  std::erase_if(bare, [](char c) { return c == '_' || c == '-'; });
  return bare;
}

template <class Choice>
std::string_view name_of_choice(Choice choice) {
  return detail::kChoices<Choice>.names.at(static_cast<std::size_t>(choice));
}

template <class Choice>
void parse_choice(std::string_view text, Choice& choice) {
  const auto& [what, names] = detail::kChoices<Choice>;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (bare_name(names[i]) != bare_name(text)) continue;
    choice = static_cast<Choice>(i);
    return;
  }
  throw InputError(fmt::format("there is no {} {}{}", what, detail::in_quotes(text),
                               detail::suggest(text, names)));
}

}  // namespace

std::string_view name(Device device) { return name_of_choice(device); }
std::string_view name(Precision precision) { return name_of_choice(precision); }
std::string_view name(Memory memory) { return name_of_choice(memory); }
std::string_view name(Family family) { return name_of_choice(family); }
std::string_view name(Bound::Kind kind) { return name_of_choice(kind); }
std::string_view name(Gradient gradient) { return name_of_choice(gradient); }
std::string_view name(Sampling sampling) { return name_of_choice(sampling); }
std::string_view name(Stop stop) { return name_of_choice(stop); }
std::string_view name(Meaning meaning) { return name_of_choice(meaning); }
std::string_view name(Optimiser optimiser) { return name_of_choice(optimiser); }
std::string_view name(Likelihood likelihood) { return name_of_choice(likelihood); }
std::string_view name(ModelStatus status) { return name_of_choice(status); }
std::string_view name(Evidence::Method method) { return name_of_choice(method); }
std::string_view name(EvidenceKind kind) { return name_of_choice(kind); }

void parse(std::string_view text, Device& choice) {
  // The nearest spelling would be "cpu".
  if (bare_name(text) == "gpu") throw InputError("there is no device 'gpu'; did you mean 'cuda'?");
  parse_choice(text, choice);
}
void parse(std::string_view text, Precision& choice) { parse_choice(text, choice); }
void parse(std::string_view text, Memory& choice) { parse_choice(text, choice); }
void parse(std::string_view text, Family& choice) { parse_choice(text, choice); }
void parse(std::string_view text, Bound::Kind& choice) { parse_choice(text, choice); }
void parse(std::string_view text, Gradient& choice) { parse_choice(text, choice); }
void parse(std::string_view text, Sampling& choice) { parse_choice(text, choice); }
void parse(std::string_view text, Stop& choice) { parse_choice(text, choice); }
void parse(std::string_view text, Evidence::Method& choice) { parse_choice(text, choice); }
void parse(std::string_view text, Meaning& choice) { parse_choice(text, choice); }
void parse(std::string_view text, Optimiser& choice) { parse_choice(text, choice); }
void parse(std::string_view text, Likelihood& choice) { parse_choice(text, choice); }

void parse(std::string_view text, ModelPrior& choice) {
  const std::string_view kind = text.substr(0, text.find(':'));
  ModelPrior prior{};
  parse_choice(kind, prior.kind);
  const auto malformed = [&] {
    return InputError(fmt::format(
        "a model prior is uniform, bernoulli:P, beta-binomial or beta-binomial:A,B, not {}",
        detail::in_quotes(text)));
  };
  std::vector<double> numbers;
  for (const char* next = text.begin() + kind.size(); next != text.end();) {
    const auto [stop, error] = std::from_chars(next + 1, text.end(), numbers.emplace_back());
    if (error != std::errc() || (stop != text.end() && *stop != ',')) throw malformed();
    next = stop;
  }
  if (prior.kind == ModelPrior::Kind::beta_binomial && numbers.empty()) numbers = {1, 1};
  if (numbers.size() != static_cast<std::size_t>(prior.kind)) throw malformed();
  numbers.resize(2);
  choice = {prior.kind, numbers[0], numbers[1]};
}

}  // namespace cuelbo
