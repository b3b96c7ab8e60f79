find_package(QCustomPlotQt6 REQUIRED)

quantloupe_sources(sources .)
add_library(quantloupe_widgets STATIC ${sources})
target_link_libraries(
  quantloupe_widgets
  PUBLIC quantloupe_core Qt6::Widgets
  PRIVATE Qt6::Svg Qt6::PrintSupport QCustomPlotQt6::QCustomPlotQt6)
target_compile_definitions(quantloupe_widgets PUBLIC QT_NO_KEYWORDS)
quantloupe_window_target(quantloupe_widgets)
target_precompile_headers(quantloupe_widgets PRIVATE ${QUANTLOUPE_WINDOW_HEADERS})

file(GLOB icons CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/resources/icons/*.svg)
qt_add_resources(quantloupe_widgets icons PREFIX / BASE ${PROJECT_SOURCE_DIR}/resources FILES ${icons})
