find_package(CLI11 REQUIRED)

quantloupe_sources(sources .)
add_executable(quantloupe-cli ${sources})
target_link_libraries(quantloupe-cli PRIVATE quantloupe_core CLI11::CLI11)
target_compile_definitions(quantloupe-cli PRIVATE QUANTLOUPE_VERSION="${PROJECT_VERSION}")
target_precompile_headers(quantloupe-cli PRIVATE ${QUANTLOUPE_STANDARD_HEADERS})
install(TARGETS quantloupe-cli)
