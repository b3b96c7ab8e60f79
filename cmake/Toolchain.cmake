# Compiler settings shared by every target.

option(QUANTLOUPE_WERROR "Treat warnings as errors" OFF)
option(QUANTLOUPE_FUZZ "Build only the fuzzer, which needs Clang" OFF)
set(QUANTLOUPE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Designated initialisers leave fields at their defaults on purpose. Contraction into fused
# multiply-adds is off so that scales and rounded weights are the same on every processor.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off
                    -fno-semantic-interposition -fno-math-errno)
if(QUANTLOUPE_WERROR)
  add_compile_options(-Werror)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 reports these falsely inside std::string, std::optional and std::variant.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized -Wno-stringop-overflow)
endif()
if(QUANTLOUPE_SANITIZE)
  add_compile_options(-fsanitize=${QUANTLOUPE_SANITIZE} -O1 -g1 -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${QUANTLOUPE_SANITIZE})
endif()
if(QUANTLOUPE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link -fno-sanitize-recover=all)
  add_compile_definitions(_GLIBCXX_ASSERTIONS HWY_COMPILE_ONLY_STATIC)
endif()

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)
endif()
find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
endif()
add_link_options(LINKER:--as-needed)

set(QUANTLOUPE_STANDARD_HEADERS
    <algorithm> <array> <atomic> <cmath> <cstdint> <cstring> <filesystem> <functional> <map>
    <memory> <mutex> <numeric> <optional> <set> <span> <string> <unordered_map> <variant>
    <vector> <fmt/format.h> <flatbuffers/flatbuffers.h>)
set(QUANTLOUPE_WINDOW_HEADERS ${QUANTLOUPE_STANDARD_HEADERS} <QtWidgets>
                              ${PROJECT_SOURCE_DIR}/core/model/model.h)

# Sets `variable` to every source file below the given folders.
function(quantloupe_sources variable)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE sources)
  list(TRANSFORM ARGN APPEND /*.h OUTPUT_VARIABLE headers)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${sources} ${headers})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

# Compiles the files of each of a target's folders as one, which saves parsing and instantiating
# the same templates for each. File-local names differ within a folder; see scripts/tidy.py.
function(quantloupe_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP "in_${group}")
  endforeach()
endfunction()

# The window's code waits for a person or for Qt, so it gets only the optimisations that are
# quick to compile.
function(quantloupe_window_target target)
  set_target_properties(${target} PROPERTIES AUTOMOC ON AUTOGEN_ORIGIN_DEPENDS OFF)
  target_compile_options(${target} PRIVATE -Og)
  quantloupe_compile_by_folder(${target})
endfunction()
