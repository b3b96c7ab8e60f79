cmake_minimum_required(VERSION 3.25)
project(Quantloupe VERSION 0.1.0 LANGUAGES CXX)

include(CTest)
include(GNUInstallDirs)
include(cmake/Toolchain.cmake)

find_package(Qt6 6.4 REQUIRED COMPONENTS Core Gui Widgets Svg PrintSupport)

add_subdirectory(core)
add_subdirectory(widgets)
add_subdirectory(app)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
