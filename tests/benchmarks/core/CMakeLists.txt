find_package(benchmark REQUIRED)

quantloupe_sources(sources .)
add_executable(core_benchmarks ${sources})
target_link_libraries(core_benchmarks PRIVATE quantloupe_test_support benchmark::benchmark_main)
