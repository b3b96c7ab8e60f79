find_package(FlatBuffers REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(TBB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(Highway REQUIRED IMPORTED_TARGET libhwy)
pkg_check_modules(Sound REQUIRED IMPORTED_TARGET sndfile)
pkg_check_modules(Zip REQUIRED IMPORTED_TARGET libzip)

set(generated ${PROJECT_BINARY_DIR}/generated)
file(GLOB schemas schema/*.fbs)
set(schema_headers metadata_generated.h enums_generated.h options_generated.h tflite_generated.h tflite_bfbs_generated.h)
list(TRANSFORM schema_headers PREPEND ${generated}/schema/)
add_custom_command(
  OUTPUT ${schema_headers}
  COMMAND flatbuffers::flatc --cpp --scoped-enums --bfbs-gen-embed --no-warnings
          -o ${generated}/schema ${schemas}
  DEPENDS ${schemas})

quantloupe_sources(sources .)
add_library(quantloupe_core STATIC ${sources} ${schema_headers})
target_include_directories(quantloupe_core PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(quantloupe_core SYSTEM PUBLIC ${generated})
target_link_libraries(
  quantloupe_core
  PUBLIC fmt::fmt flatbuffers::flatbuffers nlohmann_json::nlohmann_json
  PRIVATE Qt6::Core $<LINK_ONLY:Qt6::Gui> TBB::tbb PkgConfig::Highway PkgConfig::Zip
          $<LINK_ONLY:PkgConfig::Sound>)
target_precompile_headers(quantloupe_core PRIVATE ${QUANTLOUPE_STANDARD_HEADERS})
target_compile_definitions(quantloupe_core PRIVATE QT_NO_KEYWORDS)

if(QUANTLOUPE_FUZZ)
  quantloupe_compile_by_folder(quantloupe_core)
  foreach(source IN LISTS sources)
    file(STRINGS ${source} includes_itself REGEX "HWY_TARGET_INCLUDE")
    if(includes_itself)
      set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    endif()
  endforeach()
endif()

# The sanitizers bring an allocator of their own.
if(NOT QUANTLOUPE_SANITIZE)
  find_package(mimalloc REQUIRED)
  target_link_libraries(quantloupe_core PRIVATE $<LINK_ONLY:mimalloc>)
  set_source_files_properties(support/allocator.cpp PROPERTIES
                              COMPILE_DEFINITIONS QUANTLOUPE_MIMALLOC SKIP_PRECOMPILE_HEADERS ON)
endif()

if(QUANTLOUPE_SANITIZE MATCHES thread)
  # TBB's templates synchronise through its library, which is not instrumented. This one file that
  # holds them is left out too, and says where work changes threads.
  set_source_files_properties(
    support/parallel.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
    COMPILE_OPTIONS "-fno-sanitize=thread;-DQUANTLOUPE_THREAD_SANITIZER")
endif()
