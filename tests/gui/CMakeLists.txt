find_package(Qt6 REQUIRED COMPONENTS Test)

quantloupe_sources(sources .)
add_executable(gui_tests ${sources})
target_link_libraries(gui_tests PRIVATE quantloupe_window quantloupe_test_support Qt6::Test)
target_compile_options(gui_tests PRIVATE -O0)

quantloupe_compile_by_folder(gui_tests)
add_dependencies(gui_tests quantloupe quantloupe-cli)
add_test(NAME gui COMMAND gui_tests --gtest_brief=1)
