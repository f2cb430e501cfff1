# A program of its own, because it has its own driver and stands in front of the runtime.
add_library(cuelbo_fake_driver SHARED cuda_driver.cpp)
target_include_directories(cuelbo_fake_driver PUBLIC ..)
target_link_libraries(cuelbo_fake_driver PRIVATE cuelbo_warnings CUDA::cudart)
set_target_properties(cuelbo_fake_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                                                    CXX_VISIBILITY_PRESET default)

add_executable(cuelbo_card_tests cuda_cards_test.cpp ${CUELBO_OBJECTS})
add_library(cuelbo_fake_runtime OBJECT cuda_runtime.cpp)
target_link_libraries(cuelbo_fake_runtime PRIVATE cuelbo_warnings cuelbo_fake_driver CUDA::cudart)
set_target_properties(cuelbo_fake_runtime PROPERTIES CXX_VISIBILITY_PRESET default)
target_link_libraries(cuelbo_card_tests PRIVATE cuelbo_fake_driver cuelbo_fake_runtime
                                                cuelbo_test_support CUDA::cudart)
add_dependencies(cuelbo_card_tests cuelbo_cuda)
set_target_properties(cuelbo_card_tests PROPERTIES ENABLE_EXPORTS ON)
set_up_tests(cuelbo_card_tests)
gtest_discover_tests(cuelbo_card_tests ${discovery} PROPERTIES LABELS cuda
                     ENVIRONMENT PTXSIM_DEVICES=2)
