#include "schema/text_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace cuelbo::schema {
namespace {

std::size_t width_of(std::string_view text) {
  // Bytes that continue a UTF-8 character take no room.
  return static_cast<std::size_t>(
      std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; }));
}

std::string to_digits_of(double value, double spread, int digits) {
  if (!(spread > 1e-7 && spread < 1e7 && std::abs(value) < 1e12)) {
    const double more =
        spread > 0 ? std::floor(std::log10(std::abs(value))) - std::floor(std::log10(spread)) : 10;
    return fmt::format("{:.{}g}", value, static_cast<int>(std::clamp(digits + more, 1.0, 15.0)));
  }
  const int decimals = digits - 1 - static_cast<int>(std::floor(std::log10(spread)));
  return format_fixed(value, std::max(decimals, 0));
}

}  // namespace

TextTable::TextTable(std::string_view alignment, std::vector<std::string> header)
    : alignment_(alignment) {
  add(std::move(header));
}

void TextTable::add(std::vector<std::string> row) {
  row.resize(alignment_.size());
  for (std::string& cell : row) cell = printable(cell);
  rows_.push_back(std::move(row));
}

std::string TextTable::str() const {
  constexpr std::size_t kGap = 2;
  std::vector<std::size_t> widths(alignment_.size());
  std::size_t total = kGap * (widths.size() - 1);
  for (std::size_t i = 0; i < widths.size(); ++i) {
    for (const auto& row : rows_) widths[i] = std::max(widths[i], width_of(row[i]));
    total += widths[i];
  }
  std::string text;
  for (const auto& row : rows_) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - width_of(row[i]), ' ');
      line += alignment_[i] == '<' ? row[i] + padding : padding + row[i];
      line.append(kGap, ' ');
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
    if (&row == &rows_.front()) text += std::string(total, '-') + '\n';
  }
  return text;
}

std::string printable(std::string_view text, bool keep_newlines) {
  std::string clean(text);
  const auto is_control = [=](unsigned char c) {
    return (c < ' ' || c == 0x7f) && !(keep_newlines && c == '\n');
  };
  std::ranges::replace_if(clean, is_control, ' ');
  return clean;
}

std::string spaced(std::string_view name) {
  std::string text(name);
  std::ranges::replace(text, '_', ' ');
  return text;
}

std::string format_fixed(double value, int decimals) {
  if (!(std::abs(value) < 1e15)) return fmt::format("{:.6g}", value);
  const bool rounds_to_zero = std::abs(value) * std::pow(10, decimals) < 0.5;
  return fmt::format("{:.{}f}", rounds_to_zero ? 0 : value, decimals);
}

std::string format_error(double error) {
  return std::isinf(error) ? "unknown" : to_digits_of(error, error, 2);
}

std::string format_beside(double value, double spread) { return to_digits_of(value, spread, 3); }

}  // namespace cuelbo::schema
