find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

quantloupe_sources(sources support)
add_library(quantloupe_test_support STATIC ${sources})
target_link_libraries(quantloupe_test_support PUBLIC quantloupe_core GTest::gmock)
target_compile_definitions(quantloupe_test_support
                           PRIVATE QUANTLOUPE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_subdirectory(fuzz)
add_subdirectory(core)
add_subdirectory(benchmarks/core)
add_subdirectory(benchmarks/synthetic)
add_subdirectory(gui)
add_subdirectory(benchmarks/window)
