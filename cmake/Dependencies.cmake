# Every library that the engine uses, as the one target `foldwise_dependencies`.
# Missing dependencies are collected first, so that one error lists them all with the install command.
set(missing_dependencies "")

macro(require_package name)
  find_package(${name} ${ARGN} QUIET)
  if(NOT ${name}_FOUND)
    list(APPEND missing_dependencies ${name})
  endif()
endmacro()

macro(require_pkg_config_modules name)
  if(PkgConfig_FOUND)
    pkg_check_modules(${name} QUIET IMPORTED_TARGET ${ARGN})
    if(NOT ${name}_FOUND)
      list(APPEND missing_dependencies ${name})
    endif()
  endif()
endmacro()

macro(require_header name header)
  find_path(${name}_INCLUDE_DIR ${header})
  if(NOT ${name}_INCLUDE_DIR)
    list(APPEND missing_dependencies ${name})
  endif()
endmacro()

require_package(PkgConfig)
require_package(CLI11)
require_package(Eigen3 NO_MODULE)
require_package(TBB)
require_package(fmt)
require_package(nlohmann_json)
require_package(EXPAT)
require_package(FastFloat)
require_package(Iconv)
require_package(ZLIB)
require_pkg_config_modules(OpenBLAS openblas)
require_pkg_config_modules(Highway libhwy libhwy-contrib)
require_pkg_config_modules(LibZip libzip)
require_pkg_config_modules(Utf8proc libutf8proc)
require_pkg_config_modules(xxHash libxxhash)
require_header(BoostMath boost/math/distributions/students_t.hpp)
require_header(Random123 Random123/philox.h)
require_header(LAPACK lapack.h)
set(package_lists engine)
if(FOLDWISE_PYTHON)
  require_package(Python 3.11 COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
  list(APPEND package_lists python)
endif()

if(missing_dependencies)
  set(packages "")
  foreach(package_list ${package_lists})
    file(STRINGS ${PROJECT_SOURCE_DIR}/scripts/packages/${package_list}.txt package_names)
    list(APPEND packages ${package_names})
  endforeach()
  list(JOIN packages " " packages)
  list(JOIN missing_dependencies ", " missing_dependencies)
  message(FATAL_ERROR
    "Required dependencies were not found: ${missing_dependencies}. On Debian or Ubuntu, run:\n"
    "  sudo apt-get install ${packages}\n"
    "Elsewhere, environment.yml lists the same from conda-forge.")
endif()

add_library(foldwise_dependencies INTERFACE)
target_include_directories(foldwise_dependencies SYSTEM INTERFACE ${BoostMath_INCLUDE_DIR} ${Random123_INCLUDE_DIR}
  ${LAPACK_INCLUDE_DIR})
target_link_libraries(foldwise_dependencies INTERFACE
  Eigen3::Eigen TBB::tbb fmt::fmt nlohmann_json::nlohmann_json
  EXPAT::EXPAT FastFloat::fast_float Iconv::Iconv ZLIB::ZLIB PkgConfig::LibZip PkgConfig::Utf8proc
  PkgConfig::OpenBLAS PkgConfig::Highway PkgConfig::xxHash)
if(fmt_VERSION VERSION_GREATER_EQUAL 12)
  # Debian's fmt has fmt::format in the light fmt/core.h; version 12 needs this definition for that.
  target_compile_definitions(fmt::fmt INTERFACE FMT_DEPRECATED_HEAVY_CORE)
endif()
# Each SIMD target compiles every kernel again. An x86 processor without AVX2 runs the scalar target.
# Kernels store vectors in arrays, which the sizeless SVE types do not allow; NEON is used instead.
target_compile_definitions(foldwise_dependencies INTERFACE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")

# Debian has no Arrow; conda-forge has. Without it, a Parquet file is rejected with an error that gives a workaround.
find_package(Parquet QUIET CONFIG)
if(Parquet_FOUND AND Parquet_VERSION VERSION_GREATER_EQUAL 21)
  target_link_libraries(foldwise_dependencies INTERFACE Parquet::parquet_shared)
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/src/io/parquet.cpp PROPERTY COMPILE_DEFINITIONS FOLDWISE_PARQUET)
endif()
