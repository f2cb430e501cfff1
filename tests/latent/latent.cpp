#include "latent/latent.hpp"

namespace cuelbo::test {

INSTANTIATE_TEST_SUITE_P(On, Latent, testing::ValuesIn(platforms()), platform_name);
INSTANTIATE_TEST_SUITE_P(On, LatentOnCpu, testing::Values(Platform{Device::cpu, Precision::f64}),
                         platform_name);

}  // namespace cuelbo::test
