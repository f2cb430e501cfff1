#include "c_api/option_reader.hpp"

#include <algorithm>
#include <sstream>

namespace cuelbo::c_api {

void OptionReader::finish() const {
  if (options_ == nullptr) return;
  for (const auto& [name, value] : options_->values) {
    if (std::ranges::find(known_, name) != known_.end()) continue;
    throw InputError(
        fmt::format("there is no option '{}'; the options are {}", name, fmt::join(known_, ", ")));
  }
}

const OptionValue* OptionReader::look_up(std::string_view name) {
  if (std::ranges::find(known_, name) == known_.end()) known_.push_back(name);
  if (options_ == nullptr) return nullptr;
  const auto found = options_->values.find(name);
  return found == options_->values.end() ? nullptr : &found->second;
}

std::vector<OptionValue> OptionReader::items(const OptionValue& list) {
  if (const auto* numbers = std::get_if<std::vector<double>>(&list))
    return {numbers->begin(), numbers->end()};
  if (const auto* texts = std::get_if<std::vector<std::string>>(&list))
    return {texts->begin(), texts->end()};
  const auto* text = std::get_if<std::string>(&list);
  if (text == nullptr) return {list};
  std::vector<OptionValue> pieces;
  std::istringstream stream(*text);
  for (std::string piece; std::getline(stream >> std::ws, piece, ',');) pieces.emplace_back(piece);
  return pieces;
}

std::optional<std::string> OptionReader::as_text(const OptionValue& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return fmt::to_string(*integer);
  if (const auto* number = std::get_if<double>(&value)) return fmt::to_string(*number);
  return std::nullopt;
}

void OptionReader::refuse(std::string_view name, std::string_view needed,
                          const OptionValue& value) {
  const auto text = as_text(value);
  throw InputError(fmt::format("the option '{}' must be {}{}", name, needed,
                               text ? fmt::format(", not '{}'", *text) : ""));
}

Memory read_memory(OptionReader& reader) {
  const std::string memory = reader.find<std::string>("memory").value_or("host");
  if (memory == "host") return Memory::host;
  if (memory == "device") return Memory::device;
  throw InputError(fmt::format("there is no memory '{}'; the choices are host, device", memory));
}

}  // namespace cuelbo::c_api
