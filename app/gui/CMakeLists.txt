# All but main() is a library, so that tests drive the very window that users get.
quantloupe_sources(sources .)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(quantloupe_window STATIC ${sources})
target_link_libraries(quantloupe_window PUBLIC quantloupe_widgets)
target_compile_definitions(quantloupe_window PUBLIC QUANTLOUPE_VERSION="${PROJECT_VERSION}")
quantloupe_window_target(quantloupe_window)

set(example ${PROJECT_SOURCE_DIR}/resources/example)
qt_add_resources(quantloupe_window example PREFIX / BASE ${PROJECT_SOURCE_DIR}/resources
                 FILES ${example}/digits.tflite ${example}/digits.npz)

add_executable(quantloupe main.cpp)
target_link_libraries(quantloupe PRIVATE quantloupe_window)
quantloupe_window_target(quantloupe)
install(TARGETS quantloupe)
install(FILES ${PROJECT_SOURCE_DIR}/resources/icons/quantloupe.svg
        DESTINATION ${CMAKE_INSTALL_DATADIR}/icons/hicolor/scalable/apps)
