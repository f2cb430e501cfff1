#include "c_api/result.hpp"

#include "c_api/arguments.hpp"

using namespace cuelbo;
using namespace cuelbo::c_api;

namespace {

using Values = std::vector<const Json*>;

std::string list_keys(const Json& object) {
  std::vector<std::string> keys;
  for (const auto& item : object.items()) keys.push_back(item.key());
  return fmt::format("{}", fmt::join(keys, ", "));
}

/// Follows what is left of `key`, through every element of each list on the way.
void collect(const Json& node, std::string_view rest, std::string_view key, Values& values) {
  if (node.is_array()) {
    for (const Json& element : node) collect(element, rest, key, values);
  } else if (node.is_object()) {
    const std::size_t dot = rest.find('.');
    const auto child = node.find(std::string(rest.substr(0, dot)));
    if (child == node.end()) {
      throw InputError(fmt::format("'{}' is not the key of a value; the choices at its {} are {}",
                                   key, rest.empty() ? "end" : fmt::format("'{}'", rest),
                                   list_keys(node)));
    }
    collect(*child, dot == std::string_view::npos ? "" : rest.substr(dot + 1), key, values);
  } else if (rest.empty()) {
    values.push_back(&node);
  } else {
    throw InputError(fmt::format("'{}' is not a key: its path ends before '{}'", key, rest));
  }
}

Values values_at(const cuelbo_result* result, const char* key) {
  const std::string_view path = non_null(key, "the key");
  Values values;
  collect(non_null(result, "the result")->tree, path, path, values);
  return values;
}

std::vector<double> numbers_at(const cuelbo_result* result, const char* key) {
  std::vector<double> numbers;
  for (const Json* value : values_at(result, key)) {
    if (value->is_string()) throw InputError(fmt::format("'{}' holds text, not numbers", key));
    if (value->is_boolean()) {
      numbers.push_back(value->get<bool>() ? 1 : 0);
    } else {
      numbers.push_back(value->is_null() ? std::numeric_limits<double>::quiet_NaN()
                                         : value->get<double>());
    }
  }
  return numbers;
}

}  // namespace

void cuelbo_result_destroy(cuelbo_result* result) { delete result; }

cuelbo_status cuelbo_result_count(const cuelbo_result* result, const char* key, size_t* count) {
  return guard(__func__, [&] { *non_null(count, "count") = values_at(result, key).size(); });
}

cuelbo_status cuelbo_result_number(const cuelbo_result* result, const char* key, double* value) {
  return guard(__func__, [&] {
    const std::vector<double> numbers = numbers_at(result, key);
    if (numbers.size() != 1)
      throw InputError(fmt::format("'{}' has {} numbers, not one", key, numbers.size()));
    *non_null(value, "value") = numbers.front();
  });
}

cuelbo_status cuelbo_result_numbers(const cuelbo_result* result, const char* key, double* values,
                                    size_t capacity) {
  return guard(__func__, [&] { copy_out(numbers_at(result, key), values, capacity, "values"); });
}

cuelbo_status cuelbo_result_text(const cuelbo_result* result, const char* key, size_t index,
                                 const char** text) {
  return guard(__func__, [&] {
    const Values values = values_at(result, key);
    require_index(index, values.size(), key);
    if (!values[index]->is_string())
      throw InputError(fmt::format("'{}' holds numbers, not text", key));
    *non_null(text, "text") = values[index]->get_ref<const std::string&>().c_str();
  });
}

cuelbo_status cuelbo_result_json(const cuelbo_result* result, const char** json) {
  return guard(__func__, [&] {
    const std::scoped_lock lock(non_null(result, "the result")->json_mutex);
    if (result->json.empty()) result->json = cuelbo::json::dump(result->tree);
    *non_null(json, "json") = result->json.c_str();
  });
}
