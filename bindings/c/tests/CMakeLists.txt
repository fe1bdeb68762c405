# A project that uses the installed library, as a user's would.
cmake_minimum_required(VERSION 3.16)
project(vergence_consumer C CXX)
find_package(vergence 0.1 REQUIRED)

add_compile_options(-Wall -Wextra -Werror -fsanitize=address,undefined)
add_link_options(-fsanitize=address,undefined)

add_executable(disparity ../examples/disparity.c)
target_link_libraries(disparity vergence::vergence)

add_executable(border border.cpp)
target_link_libraries(border vergence::static)
