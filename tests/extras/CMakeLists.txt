# A program of its own, because it compiles the kernels for another list of likelihoods.
add_executable(cuelbo_extras_tests extras_test.cpp $<TARGET_OBJECTS:cuelbo_thread_pool>)
target_include_directories(cuelbo_extras_tests BEFORE PRIVATE .)
target_compile_definitions(cuelbo_extras_tests PRIVATE CUELBO_PACK_BYTES=16)
set_up_tests(cuelbo_extras_tests)
gtest_discover_tests(cuelbo_extras_tests ${discovery})
