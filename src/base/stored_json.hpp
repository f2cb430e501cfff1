// What the stored JSON formats share.
#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <utility>

#include "cuelbo/error.hpp"
#include "cuelbo/names.hpp"

namespace cuelbo {

// Choices that only stored files need to read.
void parse(std::string_view text, Stop& choice);
void parse(std::string_view text, Meaning& choice);

}  // namespace cuelbo

namespace cuelbo::detail {

struct StoredFormat {
  const char* kind;
  int version;  ///< The one that is written. Every earlier one is read too.
  const char* noun;
};

/// The JSON library's own conversions would truncate a fraction, wrap a negative number, and
/// overflow on a huge one.
template <class T = std::int64_t, class Json>
T as_count(const Json& count, const char* name) {
  if (count.is_number_unsigned() && std::in_range<T>(count.template get<std::uint64_t>()))
    return count.template get<T>();
  throw InputError(fmt::format("its {} is not a count", name));
}

template <class T = std::int64_t, class Json>
T read_count(const Json& json, const char* key) {
  return as_count<T>(json.at(key), key);
}

/// Checks the file's kind and version, and returns what `read` makes of it. Any fault becomes an
/// InputError that names the file.
template <class Json, class Read>
auto load_stored(const std::filesystem::path& path, const StoredFormat& format, const Read& read) {
  const auto failure = [&](std::string_view reason) {
    return InputError(fmt::format("cannot load the {} {}: {}", format.noun, path.string(), reason));
  };
  const auto refuse_deep_nesting = [&](int depth, typename Json::parse_event_t /*event*/,
                                       Json& /*parsed*/) {
    constexpr int kMaxDepth = 16;
    if (depth > kMaxDepth)
      throw InputError(fmt::format("it is nested too deeply to be a saved {}", format.noun));
    return true;
  };
  std::ifstream file(path);
  if (!file) throw failure(std::generic_category().message(errno));
  try {
    Json json = Json::parse(file, refuse_deep_nesting);
    if (!json.is_object() || json.value("kind", "") != format.kind)
      throw InputError(fmt::format("it is not a saved {}", format.noun));
    if (const auto version = read_count(json, "version"); version < 1 || version > format.version) {
      throw InputError(fmt::format("it has format version {}, and this release reads up to {}",
                                   version, format.version));
    }
    return read(std::move(json));
  } catch (const typename Json::exception& error) {
    throw failure(fmt::format("it is damaged, or not a saved {} ({})", format.noun, error.what()));
  } catch (const std::ios_base::failure& error) {
    throw failure(error.code().message());
  } catch (const InputError& error) {
    throw failure(error.what());
  }
}

}  // namespace cuelbo::detail
