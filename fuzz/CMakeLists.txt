# libFuzzer targets, under AddressSanitizer and UBSan. They need Clang; README.md has the commands.
if(NOT CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  # So that editors and clang-tidy know how these files compile.
  file(GLOB fuzzer_sources CONFIGURE_DEPENDS *.cpp)
  add_library(fuzzer_objects OBJECT ${fuzzer_sources})
  target_link_libraries(fuzzer_objects PRIVATE foldwise PkgConfig::LibZip)
  return()
endif()

set(engine_directory ${PROJECT_SOURCE_DIR}/src)

# Instrumented code is slow to compile, so each fuzzer takes only the parts of the engine that it can reach.
function(add_fuzzed_library name)
  list(TRANSFORM ARGN PREPEND ${engine_directory}/)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${engine_directory} ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${name} PRIVATE foldwise_dependencies)
  target_compile_definitions(${name} PRIVATE FOLDWISE_VERSION="${PROJECT_VERSION}")
  target_compile_options(${name} PUBLIC -O1 -gline-tables-only
    -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
  target_link_options(${name} PUBLIC -fsanitize=fuzzer,address,undefined)
endfunction()

add_fuzzed_library(fuzzed_reader core/*.cpp io/*.cpp)
add_fuzzed_library(fuzzed_models data/*.cpp split/*.cpp learners/*.cpp metrics/*.cpp serialization/*.cpp
  diagnostics/drift.cpp diagnostics/levels.cpp diagnostics/diagnostic_model.cpp diagnostics/row_filter.cpp)
target_link_libraries(fuzzed_models PUBLIC fuzzed_reader)

add_executable(read_table_fuzzer read_table_fuzzer.cpp)
target_link_libraries(read_table_fuzzer PRIVATE fuzzed_reader)
add_executable(read_workbook_fuzzer read_workbook_fuzzer.cpp)
target_link_libraries(read_workbook_fuzzer PRIVATE fuzzed_reader PkgConfig::LibZip)
add_executable(model_spec_fuzzer model_spec_fuzzer.cpp)
target_link_libraries(model_spec_fuzzer PRIVATE fuzzed_models)
add_executable(load_model_fuzzer load_model_fuzzer.cpp)
target_link_libraries(load_model_fuzzer PRIVATE fuzzed_models)
add_custom_target(fuzzers DEPENDS read_table_fuzzer read_workbook_fuzzer model_spec_fuzzer load_model_fuzzer)
