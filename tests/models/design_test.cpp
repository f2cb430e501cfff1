// A Design meets new rows as it met the fitted ones, before and after it is saved.
#include "formula/design.hpp"

#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <random>

#include "families/distribution.hpp"
#include "support/data.hpp"
#include "support/errors.hpp"
#include "support/specs.hpp"
#include "support/temp_dir.hpp"

namespace cuelbo::detail {
namespace {

using test::error_from;
using testing::ElementsAre;
using testing::HasSubstr;

/// A column of each kind. No row has both g = r and h = v.
Table survey(std::size_t rows) {
  std::mt19937 random(5);
  std::map<std::string, std::vector<std::string>> fields;
  for (std::size_t i = 0; i < rows; ++i) {
    const std::size_t g = random() % 3;
    for (const char* name : {"y", "x", "odd `name`"})
      fields[name].push_back(std::to_string(1 + random() % 1000));
    fields["g"].emplace_back(1, "pqr"[g]);
    fields["h"].emplace_back(g < 2 && random() % 2 == 0 ? "v" : "u");
    fields["code"].emplace_back(std::array{"1.1", "1.10", "2.0"}[random() % 3]);
    fields["paid"].emplace_back(random() % 2 == 0 ? "TRUE" : "FALSE");
    fields["agreed"].emplace_back(random() % 2 == 0 ? "yes" : "no");
    fields["day"].push_back("2020-01-" + std::to_string(13 + random() % 15));
    fields["same"].emplace_back("4");
  }
  Table table;
  for (const auto& [name, values] : fields) table.add_fields(name, values);
  return table;
}

/// Some rows as a file of their own would have them, with the columns reversed and no response.
Table part_of(const Table& table, std::size_t first, std::size_t count) {
  Table part;
  for (auto own = table.data().columns.rbegin(); own != table.data().columns.rend(); ++own) {
    std::vector<std::string> fields(count);
    for (std::size_t i = 0; i < count; ++i) fields[i] = (*own)->field(first + i);
    if ((*own)->name != "y") part.add_fields((*own)->name, fields);
  }
  return part;
}

std::vector<double> encoded(const Design& design, const Table& table) {
  return design.encode(table.data(), design.new_rows(table.data()));
}

class SavedDesign : public testing::Test {
 protected:
  /// A design does not depend on the fit's results, so none are needed.
  [[nodiscard]] std::shared_ptr<const Design> reloaded(const Model& model) const {
    Fit fit{.model = model.info(), .q = no_approximation()};
    fit.model.parameters.clear();
    save_fit(fit, path_);
    return load_fit(path_).model.design;
  }

  Table table_ = survey(60);
  test::TempDir folder_;
  std::filesystem::path path_ = folder_.path() / "fit.json";
};

TEST(Design, ScalesNewRowsAsItDidTheFittedOnes) {
  // x has mean 4 and sd 2, and the dummy of b has mean 1 / 3 and variance 1 / 3.
  Table table;
  table.add_numbers("y", {1, 2, 4}).add_numbers("x", {2, 4, 6}).add_text("g", {"a", "b", "a"});
  const Model model = make_model(table, "gaussian(y ~ x + g)");
  EXPECT_THAT(encoded(*model.info().design, Table().add_text("G", {"b"}).add_numbers("x", {10})),
              ElementsAre(1, 3, testing::DoubleEq(2 / std::sqrt(3))));
}

TEST_F(SavedDesign, EncodesPartsExactlyAsTheFittedOneDidTheWhole) {
  for (const std::string call :
       {"gaussian(y ~ g * h + x:paid + factor(code) + day + log(`odd \\`name\\``))",
        "poisson(y ~ 0 + g:x + I(-x^2 * 0.12345678901234567 / (1e-20 + x)) + offset(log(x) / 3))",
        "negbin(y ~ agreed + (1 | code), standardize=false)", "gp(y ~ x + day + offset(paid))",
        "mlp(y ~ .)", "vae(x + sqrt(x) + paid + agreed)"}) {
    SCOPED_TRACE(call);
    const Model model = make_model(table_, call);
    const Design& fitted = *model.info().design;
    const std::shared_ptr<const Design> loaded = reloaded(model);
    const Rows all = fitted.new_rows(table_.data());
    const auto append = [](auto& to, const auto& more) {
      to.insert(to.end(), more.begin(), more.end());
    };
    for (const std::size_t count : {1U, 4U, 60U}) {
      std::vector<double> values;
      std::vector<double> offset;
      std::vector<std::uint32_t> groups;
      for (std::size_t first = 0; first < table_.rows(); first += count) {
        const Table part = part_of(table_, first, count);
        const Rows rows = loaded->new_rows(part.data());
        append(values, loaded->encode(part.data(), rows));
        append(offset, loaded->offset(part.data(), rows));
        if (!loaded->groups.empty()) append(groups, loaded->groups[0].codes(part.data(), rows));
      }
      EXPECT_EQ(values, fitted.encode(table_.data(), all));
      EXPECT_EQ(offset, fitted.offset(table_.data(), all));
      if (fitted.groups.empty()) continue;
      EXPECT_EQ(groups, fitted.groups[0].codes(table_.data(), all));
    }
  }
}

TEST_F(SavedDesign, GivesTheMatrixThatARegressionWasFittedTo) {
  const std::string call = "gaussian(y ~ g * h + x:paid)";
  EXPECT_EQ(encoded(*reloaded(make_model(table_, call)), table_),
            specify_regressions(table_, {call}, {})[0].design);
  const Model arrays = make_regression(
      {.predictors = table_.numbers("x"), .response = table_.numbers("y"), .names = {"a b"}});
  EXPECT_EQ(encoded(*reloaded(arrays), Table().add_numbers("a b", table_.numbers("x"))),
            specify_regressions(table_, {"gaussian(y ~ x)"}, {})[0].design);
}

TEST_F(SavedDesign, RefusesWhatTheFittedRowsLackedByName) {
  const std::shared_ptr<const Design> design = reloaded(make_model(table_, "gamma(y ~ g * h)"));
  const auto refusal = [&](const std::string& name, const std::string& g) {
    const Table rows = Table().add_text(name, {"p", g}).add_text("h", {"v", "v"});
    return error_from([&] { return encoded(*design, rows); });
  };
  EXPECT_THAT(refusal("group", "q"), HasSubstr("lacks 1 of the fit's columns: 'g'"));
  EXPECT_THAT(refusal("g", "s"), HasSubstr("column 'g', row 2: the level 's' was not among"));
  EXPECT_THAT(refusal("g", "r"), HasSubstr("'gr:hv', row 2: this combination was not among"));
  EXPECT_THAT(refusal("g", ""), testing::EndsWith("missing (1 of 2 in this column)"));
}

TEST_F(SavedDesign, IsRefusedIfDamaged) {
  static_cast<void>(reloaded(make_model(table_, "gaussian(y ~ g * x)")));
  const nlohmann::json whole = nlohmann::json::parse(std::ifstream(path_));
  for (const auto& [key, value] :
       std::vector<std::pair<std::string, nlohmann::json>>{{"terms/0/0/predictor", 2},
                                                           {"terms/0/0/first_level", 4},
                                                           {"columns/1/term", 3},
                                                           {"columns/1/term", nullptr},
                                                           {"columns/1/place", 2},
                                                           {"columns/1/scale", 0},
                                                           {"predictors/1/expression", "x )"}}) {
    nlohmann::json damaged = whole;
    damaged[nlohmann::json::json_pointer("/design/" + key)] = value;
    EXPECT_THAT(error_from([&] { return load_fit(folder_.write("damaged", damaged.dump())); }),
                HasSubstr("cannot load the fit"))
        << key;
  }
}

TEST(Rows, NameAMissingValueByItsRowInTheWholeTable) {
  const Table table = Table().add_numbers("x", {1, 2, 3, NAN});
  EXPECT_THAT(error_from([&] { return Rows(table.data(), {2, 3}, {"x"}, false); }),
              HasSubstr("row 4: the value is missing"));
}

}  // namespace
}  // namespace cuelbo::detail
