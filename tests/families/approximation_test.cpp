#include <gmock/gmock.h>

#include "reference/plain.hpp"
#include "support/errors.hpp"

namespace cuelbo::test {
namespace {

using testing::DoubleEq;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Approximation, ListsItsParametersInTheDocumentedOrder) {
  const auto q = Approximation::full_rank(Values{7, 8, 9}, Values{1, 0, 0, 3, 4, 0, 2, 3, 6});
  EXPECT_THAT(q.parameters(), ElementsAre(7, 8, 9, 0, std::log(4), std::log(6), 3, 2, 3));
  EXPECT_THAT(q.sd(), ElementsAre(1, DoubleEq(5), DoubleEq(7)));
  EXPECT_THAT(q.mean(), ElementsAre(7, 8, 9));
}

TEST(Approximation, RefusesWhatIsNotADistribution) {
  EXPECT_THAT(error_from([] { return Approximation::mean_field(Values{0, 0}, Values{1, -1}); }),
              HasSubstr("sd[1]"));
  EXPECT_THAT(error_from([] { return Approximation::full_rank(Values{0, 0}, Values{1, 2, 0, 1}); }),
              HasSubstr("(0, 1)"));
  EXPECT_THAT(error_from([] { return Approximation::mean_field(1).with_parameters({0, NAN}); }),
              HasSubstr("parameter 1"));
  EXPECT_THAT(error_from([] { return Approximation::mean_field(1).with_parameters({0}); }),
              HasSubstr("2 parameters"));
  EXPECT_THAT(error_from([] { return Approximation::full_rank(1U << 30); }), HasSubstr("4096"));
  EXPECT_THAT(error_from([] { return make_gaussian_target({{0, 0}, {1, 2, 2, 1}}); }),
              HasSubstr("positive definite"));
}

}  // namespace
}  // namespace cuelbo::test
