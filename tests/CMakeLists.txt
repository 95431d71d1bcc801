find_package(GTest REQUIRED)

# Tests spend their time in the library, so they are compiled for a short build.
add_compile_options(-O0)

# One program holds the tests of the library's insides.
add_executable(ingot_tests)
target_include_directories(ingot_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(ingot_tests PRIVATE ingot_objects GTest::gmock GTest::gtest_main)
target_compile_definitions(ingot_tests PRIVATE INGOT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_precompile_headers(ingot_tests PRIVATE ${INGOT_COMMON_HEADERS} <fmt/core.h> <gmock/gmock.h>)
foreach(folder support core graph ops import passes shapes stages lower schedule tune quantize backend plan engine)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  target_sources(ingot_tests PRIVATE ${sources})
  include(${folder}/folder.cmake OPTIONAL)
endforeach()
compile_by_folder(ingot_tests)

include(GoogleTest)
gtest_discover_tests(ingot_tests DISCOVERY_MODE PRE_TEST PROPERTIES ENVIRONMENT INGOT_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)

add_subdirectory(stand_in)
add_tests_on_stand_in(ingot_tests Driver*)

# These see only what users see: the shared libraries and the command.
add_executable(ingot_vision_tests vision/classifier_test.cpp vision/frames_test.cpp vision/vision_test.cpp)
target_include_directories(ingot_vision_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(ingot_vision_tests PRIVATE ingot::vision GTest::gmock GTest::gtest_main)
compile_by_folder(ingot_vision_tests)
gtest_discover_tests(ingot_vision_tests DISCOVERY_MODE PRE_TEST PROPERTIES ENVIRONMENT INGOT_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)

set(INGOT_TEST_PYTHON ${PROJECT_SOURCE_DIR}/build/venv/bin/python CACHE FILEPATH "The Python that `make test` sets up")
function(add_pytest name path)
  add_test(NAME ${name} COMMAND ${INGOT_TEST_PYTHON} -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/${path} ${ARGN})
  # Ray starts many processes, each of which would compile its packages again without the byte code.
  set_tests_properties(${name} PROPERTIES ENVIRONMENT INGOT_COMMAND=$<TARGET_FILE:ingot_command>
                                          ENVIRONMENT_MODIFICATION PYTHONDONTWRITEBYTECODE=unset:)
endfunction()

add_pytest(command apps)
add_pytest(examples examples)
add_pytest(import import)
if(INGOT_BUILD_C)
  add_pytest(c integrations)
endif()
add_subdirectory(release)
add_pytest(release release)
add_pytest(scripts scripts)
if(INGOT_BUILD_PYTHON)
  add_pytest(python python --ignore-glob=*/test_ray.py)
  add_pytest(ray python/test_ray.py)
  set_tests_properties(ray PROPERTIES SKIP_RETURN_CODE 5)  # pytest's when Ray is missing, as on Python 3.10
endif()
if(INGOT_BUILD_TENSORRT)
  add_subdirectory(tensorrt)
endif()
