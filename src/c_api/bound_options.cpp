#include "c_api/bound_options.hpp"

#include "schema/bound_settings.hpp"

namespace cuelbo::c_api {

Bound read_bound(OptionReader& reader, Bound::Kind otherwise) {
  const Bound::Kind kind = reader.find<Bound::Kind>("bound").value_or(otherwise);
  return detail::choose_bound(kind, reader.find<std::int64_t>("k"), "the option ",
                              [&](const char* setting) { return reader.find<double>(setting); });
}

}  // namespace cuelbo::c_api
