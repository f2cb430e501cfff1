// Doubles as text that is half as long as their digits, and as exact: Base64 of their bytes.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace cuelbo::detail {

std::string pack_numbers(std::span<const double> numbers);
/// Throws an InputError for any text that pack_numbers does not make.
std::vector<double> unpack_numbers(const std::string& text);

}  // namespace cuelbo::detail
