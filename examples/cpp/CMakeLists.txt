# A standalone project, built against an installed foldwise. docs/installing.md has the commands.
cmake_minimum_required(VERSION 4.4)
project(foldwise_example LANGUAGES CXX)

find_package(foldwise 0.3 REQUIRED)
add_executable(pick_model pick_model.cpp)
target_link_libraries(pick_model PRIVATE foldwise::foldwise)
