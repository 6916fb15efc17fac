find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cpp support/*.cpp)
add_executable(foldwise_tests ${test_sources})
target_include_directories(foldwise_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(foldwise_tests PRIVATE foldwise foldwise_dependencies GTest::gmock_main rapidcheck)
# Most test time is spent in the engine; optimising the tests themselves would only slow the build.
target_compile_options(foldwise_tests PRIVATE -O0)
set_property(SOURCE support/files.cpp PROPERTY COMPILE_DEFINITIONS FOLDWISE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
enable_unity_build(foldwise_tests)
gtest_discover_tests(foldwise_tests DISCOVERY_MODE PRE_TEST)
