# The module foldwise._engine. It links the same static engine as the program does.
if(NOT SKBUILD)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_DIR OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(nanobind CONFIG REQUIRED)

file(GLOB binding_sources CONFIGURE_DEPENDS binding/*.cpp)
# STABLE_ABI takes effect only in a wheel for Python 3.12 or later.
nanobind_add_module(foldwise_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${binding_sources})
target_link_libraries(foldwise_python PRIVATE foldwise_commands fmt::fmt TBB::tbb)
set_target_properties(foldwise_python PROPERTIES OUTPUT_NAME _engine INSTALL_RPATH_USE_LINK_PATH ON)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # Hides the engine's symbols, so that they cannot conflict with another copy in the process.
  target_link_options(foldwise_python PRIVATE LINKER:--exclude-libs,ALL)
endif()
# Only finite.cpp has a hot loop.
target_compile_options(foldwise_python PRIVATE -O1)
set_property(SOURCE binding/finite.cpp PROPERTY COMPILE_OPTIONS -O3)
enable_unity_build(foldwise_python)

if(SKBUILD)
  install(TARGETS foldwise_python LIBRARY DESTINATION foldwise)
endif()
