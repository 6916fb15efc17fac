# `cmake --install`: the program, and the engine for find_package(foldwise).
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# The same objects as a shared library, so that its users need none of the engine's development packages.
add_library(foldwise_shared SHARED ${engine_objects})
target_link_libraries(foldwise_shared PRIVATE foldwise_dependencies)
target_compile_features(foldwise_shared INTERFACE cxx_std_23)
set_target_properties(foldwise_shared PROPERTIES
  OUTPUT_NAME foldwise
  EXPORT_NAME foldwise
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
set_target_properties(foldwise_shared foldwise_cli PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/foldwise)
install(TARGETS foldwise_cli)
install(TARGETS foldwise_shared EXPORT foldwise INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT foldwise NAMESPACE foldwise:: FILE foldwiseConfig.cmake DESTINATION ${package_directory})
write_basic_package_version_file(foldwiseConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/foldwiseConfigVersion.cmake DESTINATION ${package_directory})
install(FILES LICENSE TYPE DOC)

install(DIRECTORY include/foldwise TYPE INCLUDE)

# The example is a standalone project. This target tells clang-tidy and editors how it compiles.
add_library(foldwise_example OBJECT EXCLUDE_FROM_ALL examples/cpp/pick_model.cpp)
target_link_libraries(foldwise_example PRIVATE foldwise)
