# A project of its own, built against an installed cuelbo:
#   cmake -S examples -B DIR -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.25)
project(cuelbo_examples LANGUAGES CXX)

find_package(cuelbo REQUIRED)

foreach(example compare_pima estimate_arrays)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE cuelbo::cuelbo)
endforeach()

enable_testing()

# The true log evidences are -257.233 and -259.858.
add_test(NAME compare_pima COMMAND compare_pima ${PROJECT_SOURCE_DIR}/../data/pima.csv)
set_tests_properties(compare_pima PROPERTIES PASS_REGULAR_EXPRESSION
  "rank 1: log evidence -257\\.2[1-4].*rank 2: log evidence -259\\.8[4-7]")

# In closed form the ELBO is -17.859. The bound lies just under the log evidence, -16.831.
add_test(NAME estimate_arrays COMMAND estimate_arrays)
set_tests_properties(estimate_arrays PROPERTIES PASS_REGULAR_EXPRESSION
  "ELBO -17\\.8[56].*IW bound -16\\.8[2-4]")
