quantloupe_sources(sources .)
add_executable(core_tests ${sources})
target_link_libraries(core_tests PRIVATE quantloupe_test_support quantloupe_fuzz_readers
                                         GTest::gmock_main rapidcheck hwy)
# Tests are quicker to build unoptimised; what they test is in the optimised library.
target_compile_options(core_tests PRIVATE -O0)
target_precompile_headers(core_tests PRIVATE ${QUANTLOUPE_STANDARD_HEADERS} <gmock/gmock.h>)
add_test(NAME core COMMAND core_tests --gtest_brief=1)
set_tests_properties(core PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")
