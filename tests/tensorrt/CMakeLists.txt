set(cache INGOT_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)

add_library(ingot_tensorrt_generations OBJECT generations.cpp)
target_link_libraries(ingot_tensorrt_generations PRIVATE ingot::tensorrt)
target_compile_options(ingot_tensorrt_generations PRIVATE -Wpedantic)
set_target_properties(ingot_tensorrt_generations PROPERTIES CXX_STANDARD 11)

add_executable(ingot_tensorrt_tests
  driver_test.cpp factories_test.cpp layers_test.cpp runtime_test.cpp ../support/allocations.cpp)
target_include_directories(ingot_tensorrt_tests PRIVATE ..)
target_link_libraries(ingot_tensorrt_tests
  PRIVATE ingot_tensorrt_generations ingot::tensorrt ingot GTest::gmock GTest::gtest_main)
gtest_discover_tests(ingot_tensorrt_tests DISCOVERY_MODE PRE_TEST PROPERTIES ENVIRONMENT ${cache})
add_tests_on_stand_in(ingot_tensorrt_tests TensorRtDriver*)

# It is AddressSanitizer that judges this one.
add_executable(ingot_tensorrt_destruction destruction.cpp)
target_include_directories(ingot_tensorrt_destruction PRIVATE ..)
target_link_libraries(ingot_tensorrt_destruction PRIVATE ingot::tensorrt ingot)
add_test(NAME TensorRt.EveryOrderOfDestruction COMMAND ingot_tensorrt_destruction)
set_tests_properties(TensorRt.EveryOrderOfDestruction PROPERTIES ENVIRONMENT "${cache};CUDA_VISIBLE_DEVICES=")

add_executable(ingot_tensorrt10_tests plugins_test.cpp version10_test.cpp)
target_include_directories(ingot_tensorrt10_tests PRIVATE ..)
target_link_libraries(ingot_tensorrt10_tests PRIVATE ingot::tensorrt10 ingot GTest::gmock GTest::gtest_main)
gtest_discover_tests(ingot_tensorrt10_tests DISCOVERY_MODE PRE_TEST PROPERTIES ENVIRONMENT ${cache})
set_target_properties(ingot_tensorrt_tests ingot_tensorrt10_tests PROPERTIES UNITY_BUILD ${INGOT_UNITY_BUILD})

add_library(ingot_tensorrt_plugins MODULE plugin_library.cpp)
target_link_libraries(ingot_tensorrt_plugins PRIVATE ingot::tensorrt)

# What both sets of headers share is tested through the Python module, which takes no time to compile.
add_test(NAME tensorrt_module COMMAND ${INGOT_TEST_PYTHON} -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/module)
set_tests_properties(tensorrt_module PROPERTIES ENVIRONMENT "${cache};PYTHONPATH=${PROJECT_BINARY_DIR}/python")

add_test(NAME trtexec COMMAND ${INGOT_TEST_PYTHON} -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/test_trtexec.py)
set_tests_properties(trtexec PROPERTIES ENVIRONMENT TRTEXEC=$<TARGET_FILE:trtexec>)

# nvcc is called as a TensorRT user's makefile would call it. It links the CUDA runtime statically.
find_program(INGOT_NVCC nvcc PATHS /usr/local/cuda/bin)
if(INGOT_NVCC)
  set(detector ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/ingot_tensorrt_detector)
  add_custom_command(OUTPUT ${detector}
    COMMAND ${INGOT_NVCC} -std=c++14 -arch=sm_75 ${CMAKE_CURRENT_SOURCE_DIR}/detector.cu -o ${detector}
            -I${PROJECT_BINARY_DIR}/tensorrt/include -L${PROJECT_BINARY_DIR}/tensorrt/lib -lnvinfer
            -Xlinker "-rpath=$ORIGIN/../tensorrt/lib"
    DEPENDS detector.cu ingot_tensorrt VERBATIM)
  add_custom_target(ingot_tensorrt_detector ALL DEPENDS ${detector})
  add_test(NAME TensorRt.DetectorWithCudaPlugin COMMAND ${detector})
else()
  add_test(NAME TensorRt.DetectorWithCudaPlugin COMMAND sh -c "echo 'skipped: there is no nvcc'; exit 77")
endif()
set_tests_properties(TensorRt.DetectorWithCudaPlugin PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT ${cache})
