# This folder is also a project of its own, which uses an installed Ingot: cmake -S examples -B build-examples
cmake_minimum_required(VERSION 3.22)
project(ingot_examples LANGUAGES C CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(ingot 0.1 REQUIRED)
endif()
set(CMAKE_CXX_STANDARD 17)

add_executable(example_classify classify.cpp)
target_link_libraries(example_classify PRIVATE ingot::vision)

add_executable(example_zero_copy zero_copy.cpp)
target_link_libraries(example_zero_copy PRIVATE ingot::ingot)

add_executable(example_detect detect.cpp)
target_link_libraries(example_detect PRIVATE ingot::vision)

add_executable(example_ros_node ros_node.cpp)
target_link_libraries(example_ros_node PRIVATE ingot::vision)

if(TARGET ingot::c)
  add_executable(example_c run_from_c.c)
  target_link_libraries(example_c PRIVATE ingot::c)
  set_target_properties(example_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
endif()
