cmake_minimum_required(VERSION 3.22)
project(ingot VERSION 0.1.0 DESCRIPTION "An inference engine for NVIDIA GPUs and CPUs" LANGUAGES CXX)

option(INGOT_BUILD_TESTS "Build the tests and the examples" ${PROJECT_IS_TOP_LEVEL})
option(INGOT_BUILD_TENSORRT "Build TensorRT's headers, libraries and trtexec" ON)
option(INGOT_BUILD_C "Build the C API" ON)
option(INGOT_BUILD_PYTHON "Build the Python package; needs nanobind" OFF)
option(INGOT_INSTALL "Add the rules for installing and packaging" ${PROJECT_IS_TOP_LEVEL})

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
# Unoptimised kernels are of no use, even to a project that names no build type.
if(NOT INGOT_SANITIZE)
  add_compile_options($<$<CONFIG:>:-O2>)
endif()
include(cmake/sanitizers.cmake)
include(cmake/unity.cmake)

# Parsing these is over half of the work of compiling a typical file, so larger targets precompile them.
set(INGOT_COMMON_HEADERS <algorithm> <array> <atomic> <cmath> <filesystem> <functional> <map> <memory> <mutex> <numeric>
                         <optional> <random> <set> <span> <string> <unordered_map> <unordered_set> <variant> <vector>)

# In fmt 8, as on Ubuntu 22.04, format.h may not follow a use of core.h.
find_package(fmt REQUIRED)
if(fmt_VERSION VERSION_LESS 9)
  list(PREPEND INGOT_COMMON_HEADERS <fmt/format.h>)
endif()

# It is only headers, and its CMake target has another name in each release.
find_file(INGOT_UTFCPP_HEADER utf8cpp/utf8.h REQUIRED)

add_subdirectory(src)
add_subdirectory(apps)
add_subdirectory(integrations)
if(INGOT_BUILD_TENSORRT)
  add_subdirectory(compat/tensorrt)
endif()
if(INGOT_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(INGOT_INSTALL)
  include(cmake/install.cmake)
  include(cmake/debian.cmake)
endif()
if(INGOT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
  add_subdirectory(fuzz)
endif()
