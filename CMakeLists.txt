cmake_minimum_required(VERSION 4.4)
project(foldwise VERSION 0.3.0 LANGUAGES C CXX)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "foldwise needs GCC 16, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}. "
    "Set CC and CXX to a newer one, and configure in an empty directory. conda-forge has one: see environment.yml.")
endif()

option(FOLDWISE_TESTS "Build the tests" OFF)
option(FOLDWISE_PYTHON "Build the Python module" OFF)
option(FOLDWISE_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(FOLDWISE_SMALL_UNITS "Compile each directory separately: slower from scratch, quicker after an edit" OFF)
option(FOLDWISE_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# There are no modules, and scanning for them would preprocess every file twice and defeat the compiler cache.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

# Designated initialisers leave fields at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-math-errno -fno-semantic-interposition)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC reports false positives on correct uses of nested aggregates.
  add_compile_options(-Wno-maybe-uninitialized)
endif()
if(FOLDWISE_WERROR)
  add_compile_options(-Werror)
endif()
if(FOLDWISE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  # These checks of every pointer nearly double the compile time. AddressSanitizer reports the invalid accesses.
  add_compile_options(-fno-sanitize=null,alignment,vptr,pointer-overflow,object-size)
  add_link_options(-fsanitize=address,undefined)
endif()

include(cmake/Dependencies.cmake)
include(cmake/UnityBuild.cmake)

# The layers above the numerical code have no hot loops, and compile in half the time at a lower optimisation level.
file(GLOB_RECURSE frontend_sources CONFIGURE_DEPENDS src/serialization/*.cpp src/api/*.cpp src/report/*.cpp)
file(GLOB_RECURSE backend_sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER backend_sources EXCLUDE REGEX "/src/cli/[^/]*$")
list(REMOVE_ITEM backend_sources ${frontend_sources})
foreach(layer backend frontend)
  add_library(foldwise_${layer} OBJECT ${${layer}_sources})
  target_include_directories(foldwise_${layer} PRIVATE src include)
  target_link_libraries(foldwise_${layer} PRIVATE foldwise_dependencies)
  enable_unity_build(foldwise_${layer})
endforeach()
target_compile_options(foldwise_frontend PRIVATE -O1)
set(engine_objects $<TARGET_OBJECTS:foldwise_backend> $<TARGET_OBJECTS:foldwise_frontend>)
add_library(foldwise STATIC ${engine_objects})
target_include_directories(foldwise PUBLIC src include)
target_link_libraries(foldwise PRIVATE foldwise_dependencies)
set_property(SOURCE src/core/version.cpp PROPERTY COMPILE_DEFINITIONS FOLDWISE_VERSION="${PROJECT_VERSION}")

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
list(FILTER cli_sources EXCLUDE REGEX "/main\\.cpp$")
# The CLI without `main`. The Python package's entry point links it too.
add_library(foldwise_commands STATIC ${cli_sources})
target_link_libraries(foldwise_commands PUBLIC foldwise PRIVATE CLI11::CLI11 fmt::fmt)
target_compile_options(foldwise_commands PRIVATE -O1)
set_property(SOURCE src/cli/arguments.cpp PROPERTY COMPILE_OPTIONS -O0)
enable_unity_build(foldwise_commands)
add_executable(foldwise_cli src/cli/main.cpp)
target_link_libraries(foldwise_cli PRIVATE foldwise_commands)
set_target_properties(foldwise_cli PROPERTIES OUTPUT_NAME foldwise)

if(FOLDWISE_PYTHON)
  add_subdirectory(python)
endif()
if(NOT SKBUILD)
  include(cmake/Install.cmake)
endif()

if(FOLDWISE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

add_subdirectory(benchmarks/simulation EXCLUDE_FROM_ALL)
add_subdirectory(fuzz EXCLUDE_FROM_ALL)
