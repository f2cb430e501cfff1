#include "neural/neural.hpp"

namespace cuelbo::test {

INSTANTIATE_TEST_SUITE_P(On, NeuralKernels, testing::ValuesIn(platforms(/*every_width=*/true)),
                         platform_name);
INSTANTIATE_TEST_SUITE_P(On, Neural, testing::ValuesIn(platforms()), platform_name);
INSTANTIATE_TEST_SUITE_P(On, NeuralInFull, testing::ValuesIn(platforms()), platform_name);
INSTANTIATE_TEST_SUITE_P(On, NeuralOnCpu, testing::Values(Platform{Device::cpu, Precision::f64}),
                         platform_name);

}  // namespace cuelbo::test
