#include "schema/design_json.hpp"

#include <limits>

#include "base/limits.hpp"
#include "base/stored_json.hpp"
#include "formula/expression_parser.hpp"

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

ordered_json describe_group(const GroupDesign& group) {
  ordered_json json{{"factors", ordered_json::array()},
                    {"combinations", group.combinations},
                    {"effects", describe_design(group.effects)},
                    {"correlated", group.correlated}};
  for (const Predictor& factor : group.factors)
    json["factors"].push_back(describe_predictor(factor));
  return json;
}

GroupDesign read_group(const ordered_json& json) {
  require_sound_design(!json.at("effects").contains("groups"));
  GroupDesign group{{}, {}, read_design(json["effects"]), json.at("correlated")};
  for (const ordered_json& own : json.at("factors")) group.factors.push_back(read_predictor(own));
  json.at("combinations").get_to(group.combinations);
  for (const std::vector<std::uint32_t>& levels : group.combinations) {
    require_sound_design(levels.size() == group.factors.size() && levels.size() > 1);
    for (std::size_t f = 0; f < levels.size(); ++f)
      require_sound_design(levels[f] < group.factors[f].levels.size());
  }
  require_sound_design(group.size() > 0 && !group.effects.columns.empty());
  return group;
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
  for (const GroupDesign& group : design.groups) json["groups"].push_back(describe_group(group));
  if (!design.classes.empty())
    json.update({{"classes", design.classes}, {"ordered", design.ordered}});
  if (design.trials_need_response) json["trials_need_response"] = true;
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
  for (const ordered_json& own : json.value("groups", ordered_json::array()))
    design.groups.push_back(read_group(own));
  design.classes = json.value("classes", design.classes);
  design.ordered = json.value("ordered", false);
  require_sound_design(design.classes.empty() ? !design.ordered : design.classes.size() > 1);
  require_sound_design(!design.ordered || design.has_intercept());
  design.trials_need_response = json.value("trials_need_response", false);
  if (json.contains("trials")) design.trials = parse_expression(json["trials"].get<std::string>());
  return design;
}

}  // namespace cuelbo::detail
