#include "schema/design_json.hpp"

#include <limits>

#include "base/limits.hpp"
#include "base/stored_json.hpp"

namespace cuelbo::detail {
namespace {

using nlohmann::ordered_json;

ordered_json describe_predictor(const Predictor& predictor) {
  ordered_json json{{"expression", label_of(predictor.expression, /*exact=*/true)}};
  if (!predictor.levels.empty()) json["levels"] = predictor.levels;
  if (predictor.yes_no) json["yes_no"] = true;
  return json;
}

Predictor read_predictor(const ordered_json& json) {
  Predictor predictor{.expression = parse_expression(json.at("expression").get<std::string>())};
  predictor.levels = json.value("levels", predictor.levels);
  predictor.yes_no = json.value("yes_no", false);
  return predictor;
}

void require_sound_design(bool holds) {
  if (!holds) throw InputError("its design is damaged");
}

}  // namespace

ordered_json describe_design(const Design& design) {
  ordered_json json;
  for (const char* list : {"predictors", "terms", "columns", "offsets"})
    json[list] = ordered_json::array();
  for (const Predictor& predictor : design.predictors)
    json["predictors"].push_back(describe_predictor(predictor));
  for (const std::vector<Contrast>& term : design.terms) {
    ordered_json& own = json["terms"].emplace_back(ordered_json::array());
    for (const Contrast& c : term)
      own.push_back({{"predictor", c.predictor}, {"first_level", c.first_level}});
  }
  for (const DesignColumn& column : design.columns) {
    json["columns"].push_back(
        {{"name", column.name},
         {"term",
          column.term < 0 ? ordered_json() : ordered_json(static_cast<unsigned>(column.term))},
         {"place", column.place},
         {"centre", column.centre},
         {"scale", column.scale}});
  }
  for (const Expression& offset : design.offsets)
    json["offsets"].push_back(label_of(offset, /*exact=*/true));
  if (design.groups) json["groups"] = describe_predictor(*design.groups);
  if (design.trials) json["trials"] = label_of(*design.trials, /*exact=*/true);
  return json;
}

Design read_design(const ordered_json& json) {
  Design design;
  for (const ordered_json& own : json.at("predictors"))
    design.predictors.push_back(read_predictor(own));
  std::vector<std::size_t> widths;
  std::size_t places = 0;
  for (const ordered_json& term : json.at("terms")) {
    std::vector<Contrast>& contrasts = design.terms.emplace_back();
    std::size_t width = 1;
    for (const ordered_json& own : term) {
      const Contrast contrast{.predictor = read_count<std::uint32_t>(own, "predictor"),
                              .first_level = read_count<std::uint32_t>(own, "first_level")};
      require_sound_design(contrast.predictor < design.predictors.size() &&
                           contrast.first_level <= 1);
      width *= design.width(contrast);
      require_sound_design(places + width <= kMaxDesignColumns);
      contrasts.push_back(contrast);
    }
    widths.push_back(width);
    places += width;
  }
  for (const ordered_json& own : json.at("columns")) {
    DesignColumn column{.name = own.at("name").get<std::string>()};
    column.place = read_count<std::size_t>(own, "place");
    column.centre = own.at("centre");
    // A network ignores a constant input by an infinite scale, which JSON has as null.
    column.scale = own.at("scale").is_null() ? std::numeric_limits<double>::infinity()
                                             : own.at("scale").get<double>();
    if (!design.columns.empty() || !own.at("term").is_null()) {
      column.term = read_count<int>(own, "term");
      const auto term = static_cast<std::size_t>(column.term);
      require_sound_design(term < widths.size() && column.place < widths[term]);
    }
    require_sound_design(column.scale > 0 && design.columns.size() < kMaxDesignColumns);
    design.columns.push_back(std::move(column));
  }
  for (const ordered_json& own : json.at("offsets"))
    design.offsets.push_back(parse_expression(own.get<std::string>()));
  if (json.contains("groups")) design.groups = read_predictor(json["groups"]);
  if (json.contains("trials")) design.trials = parse_expression(json["trials"].get<std::string>());
  return design;
}

}  // namespace cuelbo::detail
