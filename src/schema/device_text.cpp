#include <fmt/format.h>

#include "schema/result_text.hpp"
#include "schema/text_table.hpp"

namespace cuelbo::schema {

std::string to_text(const std::vector<DeviceInfo>& devices) {
  TextTable table("<<<<", {"Device", "Name", "Usable", "Details"});
  for (const DeviceInfo& info : devices) {
    const std::string kind(name(info.device));
    table.add({info.gpu < 0 ? kind : fmt::format("{}:{}", kind, info.gpu), info.name,
               info.usable ? "yes" : "no", info.detail});
  }
  return table.str();
}

std::string device_line(const Placement& placement) {
  if (placement.device == Device::automatic) return {};
  const std::string line =
      fmt::format("Ran on the {} ({}){}{}.", placement.device == Device::cuda ? "GPU" : "CPU",
                  placement.hardware, placement.reason.empty() ? "" : ": ", placement.reason);
  return "\n" + printable(line) + "\n";
}

}  // namespace cuelbo::schema
