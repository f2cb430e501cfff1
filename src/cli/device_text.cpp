#include "device_text.hpp"

#include <fmt/format.h>

#include "text_table.hpp"

namespace cuelbo::cli {

std::string device_line(const json::Json& result) {
  if (!result.contains("device_name")) return {};
  const std::string reason = result.at("device_reason");
  return "\n" +
         printable(fmt::format(
             "Ran on the {} ({}){}{}.", result.at("device") == name(Device::cuda) ? "GPU" : "CPU",
             result.at("device_name").get<std::string>(), reason.empty() ? "" : ": ", reason)) +
         "\n";
}

}  // namespace cuelbo::cli
