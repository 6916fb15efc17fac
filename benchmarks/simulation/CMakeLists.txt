add_executable(foldwise_simulation main.cpp)
target_link_libraries(foldwise_simulation PRIVATE foldwise fmt::fmt)
target_compile_options(foldwise_simulation PRIVATE -O1)
