# The readers are also in every ordinary build, where core_tests gives them what fuzzing has found.
add_library(quantloupe_fuzz_readers STATIC readers.cpp)
target_link_libraries(quantloupe_fuzz_readers PUBLIC quantloupe_core)
target_compile_options(quantloupe_fuzz_readers PRIVATE -O0)
target_compile_definitions(quantloupe_fuzz_readers
                           PRIVATE QUANTLOUPE_FUZZ_HOST="${CMAKE_CURRENT_SOURCE_DIR}/host.tflite")

find_package(ZLIB REQUIRED)
add_library(quantloupe_fuzz_driver OBJECT driver.cpp)
target_link_libraries(quantloupe_fuzz_driver PUBLIC quantloupe_fuzz_readers ZLIB::ZLIB)

if(QUANTLOUPE_FUZZ)
  add_executable(quantloupe-fuzz)
  target_link_libraries(quantloupe-fuzz PRIVATE quantloupe_fuzz_driver)
  target_link_options(quantloupe-fuzz PRIVATE -fsanitize=fuzzer)
endif()
