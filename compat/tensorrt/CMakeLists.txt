# Lays out include/, lib/ and bin/ as TensorRT's archive does.
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
set(root ${PROJECT_BINARY_DIR}/tensorrt)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${root}/lib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${root}/bin)

# This code only passes calls on, so it is compiled for a short build.
add_compile_options($<$<CONFIG:Release>:-O1>)

file(GLOB headers CONFIGURE_DEPENDS v8/include/*.h)
foreach(header ${headers})
  get_filename_component(name ${header} NAME)
  configure_file(${header} ${root}/include/${name} COPYONLY)
endforeach()
foreach(pair Infer:NvInfer caffeParser:NvCaffeParser NvInferRuntimeCommon:NvInferRuntimePlugin NvUtils:NvInfer
             NvInferLegacyDims:NvInferRuntimeBase NvInferPluginUtils:NvInferRuntimePlugin)
  string(REGEX MATCH "(.*):(.*)" pair ${pair})
  file(CONFIGURE OUTPUT ${root}/include/${CMAKE_MATCH_1}.h CONTENT "#pragma once\n#include \"${CMAKE_MATCH_2}.h\"\n")
endforeach()

# One library answers to all five link names. Its own name is not NVIDIA's, so no binary loads the wrong one.
file(GLOB sources CONFIGURE_DEPENDS v8/src/*.cpp)
add_library(ingot_tensorrt SHARED ${sources})
add_library(ingot::tensorrt ALIAS ingot_tensorrt)
target_include_directories(ingot_tensorrt PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/v8/include> PRIVATE .)
target_link_libraries(ingot_tensorrt PRIVATE ingot fmt::fmt nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
compile_by_folder(ingot_tensorrt)
target_precompile_headers(ingot_tensorrt PRIVATE ${INGOT_COMMON_HEADERS} <deque> <sstream> <fmt/core.h>)
foreach(name nvinfer nvparsers nvcaffe_parser nvonnxparser nvinfer_plugin)
  add_custom_command(TARGET ingot_tensorrt POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE_NAME:ingot_tensorrt> ${root}/lib/lib${name}.so)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS trtexec/*.cpp)
add_executable(trtexec ${sources})
target_include_directories(trtexec PRIVATE .)
target_link_libraries(trtexec PRIVATE ingot_tensorrt ingot fmt::fmt nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

add_executable(tensorrt_overhead EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/tensorrt_overhead.cpp)
target_link_libraries(tensorrt_overhead PRIVATE ingot_tensorrt ingot)
set_target_properties(tensorrt_overhead PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
