// What a series takes from its table: the order of its rows, and returns rather than prices.
#include "latent/latent.hpp"
#include "support/stored_jobs.hpp"
#include "support/temp_dir.hpp"

namespace cuelbo::test {
namespace {

using Dates = std::vector<std::string>;

std::string stated_regimes(const std::string& options = "") {
  return "regimes(ret, means=c(0, 0), sds=c(0.7, 2), transition=c(.95, .05, .1, .9)" + options +
         ")";
}

Table three_rows(const Dates& dates) {
  return Table().add_numbers("ret", {0.1, -3, 1}).add_fields("when", dates);
}

TEST_P(LatentOnCpu, AShuffledSeriesIsFittedInTheOrderOfItsDates) {
  const Table shuffled = read_table(test_file("faults/shuffled_dates.csv"));
  std::map<std::string, double> by_date;
  for (std::size_t i = 0; const std::string& date : shuffled.text("date"))
    by_date[date] = shuffled.numbers("ret")[i++];
  Values sorted;
  for (const auto& entry : by_date) sorted.push_back(entry.second);

  const Fit f = fitted(shuffled, stated_regimes());
  EXPECT_EQ(f.log_evidence.value,
            fitted(Table().add_numbers("ret", sorted), stated_regimes()).log_evidence.value);
  EXPECT_TRUE(std::ranges::is_sorted(f.table("rows").text("date")));
  EXPECT_EQ(f.model.observations.fingerprint,
            make_model(shuffled, "normal(ret)").info().observations.fingerprint);
}

TEST_P(LatentOnCpu, ASeriesIsSortedOnlyWhereItsOrderIsPlain) {
  const auto rows = [&](const Table& table, const std::string& options = "") {
    return fitted(table, stated_regimes(options)).table("rows").numbers("row");
  };
  const Values forward{1, 2, 3};
  const Values backward{3, 2, 1};
  const Values sorted{2, 3, 1};
  for (const auto& [dates, order] :
       std::vector<std::pair<Dates, Values>>{{{"2020-01", "2020-01", "2020-02"}, forward},
                                             {{"2020-01-01", "NA", "2020-02-01"}, forward},
                                             {{"01/02/2020", "02/02/2020", "01/03/2020"}, forward},
                                             {{"08:00", "20:00", "08:00"}, forward},
                                             {{"3/1/20", "2/1/20", "1/1/20"}, backward},
                                             {{"20200301", "20191231", "20200101"}, sorted}}) {
    EXPECT_EQ(rows(three_rows(dates)), order) << dates[0];
  }
  const Table one_day = three_rows(Dates(3, "2020-01-01"));
  EXPECT_EQ(rows(Table(one_day).add_fields("at", {"10:00", "8:00", "9:00"})), sorted);
  const Table unnamed = three_rows({"a", "b", "c"});
  EXPECT_EQ(rows(Table(unnamed).add_numbers("Date", {199003, 199001, 199002})), sorted);
  EXPECT_THAT(refusal(Table(unnamed).add_numbers("year", {1993, 1991, 1992}), stated_regimes()),
              HasSubstr("give time=year"));
  const TempDir folder;
  EXPECT_EQ(rows(read_table(folder.write("named.csv", ",ret\n2020-03,1\n2020-01,2\n2020-02,0\n"))),
            sorted);

  const Table two = three_rows({"2020-03", "2020-01", "2020-02"})
                        .add_fields("paid", {"2021-02", "2021-03", "2021-01"});
  EXPECT_THAT(refusal(two, stated_regimes()), HasSubstr("name one with time="));
  EXPECT_EQ(rows(two, ", time=when"), sorted);
  EXPECT_EQ(rows(two, ", time=false"), forward);
  for (const auto& [dates, cause] : std::vector<std::pair<Dates, std::string>>{
           {{"2020-02", "2020-01", "2020-02"}, "row 1 has '2020-02' too"},
           {{"03/04/2020", "01/02/2020", "02/03/2020"}, "ambiguous"},
           {{"10:00", "8:00", "9:00"}, "several days"}}) {
    EXPECT_THAT(refusal(three_rows(dates), stated_regimes()), HasSubstr(cause));
  }
}

TEST_P(LatentOnCpu, VolatilityTellsReturnsFromLevels) {
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    const Values returns = normals(200, seed);
    Values walk(returns.size());
    std::partial_sum(returns.begin(), returns.end(), walk.begin());
    Table table = Table().add_numbers("r", returns).add_numbers("walk", walk);
    EXPECT_NO_THROW(make_model(table, "volatility(r)"));
    for (const char* levels : {"walk", "exp(walk / 50)", "I(1 + r / 100)", "abs(r)"}) {
      EXPECT_THAT(
          error_from([&] { return make_model(table, fmt::format("volatility({})", levels)); }),
          HasSubstr("not returns"));
    }
  }
}

}  // namespace
}  // namespace cuelbo::test
