# This folder is also a project of its own, which uses an installed Ingot: cmake -S examples -B build-examples
cmake_minimum_required(VERSION 3.22)
project(ingot_examples LANGUAGES CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(ingot 0.1 REQUIRED)
endif()
find_package(PNG REQUIRED)
set(CMAKE_CXX_STANDARD 17)

add_executable(example_classify classify.cpp)
target_link_libraries(example_classify PRIVATE ingot::vision)

add_executable(example_zero_copy zero_copy.cpp)
target_link_libraries(example_zero_copy PRIVATE ingot::ingot)

add_executable(example_detect detect.cpp)
target_link_libraries(example_detect PRIVATE ingot::vision PNG::PNG)
