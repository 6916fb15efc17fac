# Compiles many sources as one translation unit, so that headers and their templates are compiled once for all of them.
# A file-local name must therefore be unique in its namespace.

# The compiler needs up to 1,500 MB for a unit, so Ninja runs no more of them than fit in memory.
cmake_host_system_information(RESULT memory_megabytes QUERY TOTAL_PHYSICAL_MEMORY)
math(EXPR max_compiler_count "1 + ${memory_megabytes} / 2000")
set_property(GLOBAL APPEND PROPERTY JOB_POOLS compilers=${max_compiler_count})
set(CMAKE_JOB_POOL_COMPILE compilers)

# The directories of src/ that share a unit. A source belongs to the first entry that matches it.
set(unit_patterns
  "core|data|metrics|split"
  "io"
  "learners/trees"
  "learners/linear"
  "learners/(discriminant|logistic|neighbors|neural|svm)"
  "learners"
  "conformal|diagnostics|inference|model_selection"
  "api|serialization"
  "report")
# The same for Highway kernels, which the compiler reads once for each SIMD target.
set(kernel_unit_patterns "learners/trees" "learners/(logistic|neighbors|neural|objectives|svm)" "core|data|io|learners|metrics")

# Sets `result` to the name of the unit of `source`: that of its entry in `patterns`, or else that of its directory.
function(get_unit_name source patterns result)
  cmake_path(GET source PARENT_PATH directory)
  cmake_path(RELATIVE_PATH directory BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE name)
  foreach(pattern IN LISTS patterns)
    if(NOT FOLDWISE_SMALL_UNITS AND name MATCHES "^src/(${pattern})(/|$)")
      set(name ${pattern})
      break()
    endif()
  endforeach()
  string(REGEX REPLACE "[^a-z]+" "_" name ${name})
  set(${result} ${name} PARENT_SCOPE)
endfunction()

# Highway includes the file that HWY_TARGET_INCLUDE names once for each target. That file is here the whole unit.
function(add_kernel_unit target name sources)
  set(generated_directory ${PROJECT_BINARY_DIR}/generated)
  set(unit kernel_units/${name}.cpp)
  set(definition "#undef HWY_TARGET_INCLUDE\n#define HWY_TARGET_INCLUDE \"${unit}\"\n")
  set(content "${definition}#include <hwy/foreach_target.h>\n")
  foreach(source IN LISTS sources)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR}/src)
    string(APPEND content "#include \"${source}\"  // NOLINT(bugprone-suspicious-include)\n")
  endforeach()
  file(CONFIGURE OUTPUT ${generated_directory}/${unit} CONTENT "${content}${definition}" @ONLY)
  target_sources(${target} PRIVATE ${generated_directory}/${unit})
  target_include_directories(${target} PRIVATE ${generated_directory})
  set_source_files_properties(${sources} PROPERTIES HEADER_FILE_ONLY ON)
  # Without AVX-512, Highway's Compress reads a local table of 1 KB, which GCC would copy to the stack at every use.
  set_source_files_properties(${generated_directory}/${unit} PROPERTIES COMPILE_OPTIONS -fmerge-all-constants)
endfunction()

function(enable_unity_build target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP UNITY_BUILD_RELOCATABLE ON)
  get_target_property(sources ${target} SOURCES)
  set(kernel_units "")
  foreach(source IN LISTS sources)
    file(STRINGS ${source} kernel_include REGEX "hwy/foreach_target\\.h" LIMIT_COUNT 1)
    if(kernel_include)
      get_unit_name(${source} "${kernel_unit_patterns}" name)
      list(APPEND kernel_units ${name})
      list(APPEND kernel_sources_${name} ${source})
    else()
      get_unit_name(${source} "${unit_patterns}" name)
      set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${name})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES kernel_units)
  foreach(name IN LISTS kernel_units)
    add_kernel_unit(${target} ${name} "${kernel_sources_${name}}")
  endforeach()
endfunction()
