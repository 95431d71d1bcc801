cmake_minimum_required(VERSION 3.25)
project(ingot VERSION 0.1.0 DESCRIPTION "An inference engine for NVIDIA GPUs and CPUs" LANGUAGES CXX)

option(INGOT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare)
include(cmake/sanitizers.cmake)

# Parsing these is over half of the work of compiling a typical file, so larger targets precompile them.
set(INGOT_COMMON_HEADERS <algorithm> <array> <atomic> <cmath> <filesystem> <functional> <map> <memory> <mutex> <numeric>
                         <optional> <random> <set> <span> <string> <unordered_map> <unordered_set> <variant> <vector>)

add_subdirectory(src)
add_subdirectory(apps)
add_subdirectory(compat/tensorrt)
add_subdirectory(examples)

if(INGOT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(fuzz)
endif()
