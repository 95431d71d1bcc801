# Two folders, tensorrt/ and tensorrt10/, each laid out as TensorRT's archive is. They have the same headers
# but for the version, and the same code, compiled for each.
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

# This code only passes calls on, and is compiled twice, so it is compiled for a short build: many files as one, and
# optimised only where a run goes through it.
add_compile_options($<$<CONFIG:Release>:-O1>)

file(GLOB headers CONFIGURE_DEPENDS include/*.h)
file(GLOB running_sources CONFIGURE_DEPENDS src/*.cpp src/runtime/*.cpp src/plugins/prototype.cpp)
file(GLOB_RECURSE building_sources CONFIGURE_DEPENDS src/*.cpp)
list(REMOVE_ITEM building_sources ${running_sources})
file(GLOB trtexec_sources CONFIGURE_DEPENDS trtexec/*.cpp)

function(compile_as_one)
  set_target_properties(${ARGN} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# What includes no header of TensorRT's is compiled once.
file(GLOB console_sources CONFIGURE_DEPENDS trtexec/console/*.cpp)
add_library(ingot_tensorrt_common OBJECT common/step_text.cpp)
add_library(trtexec_console OBJECT ${console_sources})
foreach(target ingot_tensorrt_common trtexec_console)
  target_include_directories(${target} PRIVATE .)
  target_link_libraries(${target} PRIVATE ingot fmt::fmt nlohmann_json::nlohmann_json)
  compile_as_one(${target})
endforeach()

function(write_headers folder major minor patch)
  foreach(header ${headers})
    cmake_path(GET header FILENAME name)
    configure_file(${header} ${folder}/${name} COPYONLY)
  endforeach()
  configure_file(include/NvInferVersion.h.in ${folder}/NvInferVersion.h @ONLY)
  foreach(pair Infer:NvInfer caffeParser:NvCaffeParser NvInferLegacyDims:NvInferRuntimeBase
               NvInferRuntimeCommon:NvInferPluginV3 NvInferPluginBase:NvInferPluginV3
               NvInferConsistency:NvInferSafeRuntime)
    string(REGEX MATCH "(.*):(.*)" pair ${pair})
    file(CONFIGURE OUTPUT ${folder}/${CMAKE_MATCH_1}.h CONTENT "#pragma once\n#include \"${CMAKE_MATCH_2}.h\"\n")
  endforeach()
endfunction()

function(add_tensorrt suffix major minor patch)
  set(root ${PROJECT_BINARY_DIR}/tensorrt${suffix})
  set(library ingot_tensorrt${suffix})
  write_headers(${root}/include ${major} ${minor} ${patch})

  add_library(${library}_building OBJECT ${building_sources})
  target_include_directories(${library}_building PRIVATE . src include ${root}/include)
  target_link_libraries(${library}_building PRIVATE ingot fmt::fmt PkgConfig::xxhash)

  # One library answers to all five link names. Its own name is not NVIDIA's, so no binary loads the wrong one.
  add_library(${library} SHARED ${running_sources})
  add_library(ingot::tensorrt${suffix} ALIAS ${library})
  target_include_directories(${library} PRIVATE . src
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<BUILD_INTERFACE:${root}/include>)
  target_link_libraries(${library} PRIVATE ${library}_building ingot_tensorrt_common ingot fmt::fmt ${CMAKE_DL_LIBS})
  set_target_properties(${library} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${root}/lib)
  # The two have functions of one name whose Dims differ, so each symbol says which library it is of.
  file(CONFIGURE OUTPUT ${library}.map CONTENT "INGOT_TENSORRT_${major} { global: *; };\n")
  target_link_options(${library} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/${library}.map)
  foreach(name nvinfer nvparsers nvcaffe_parser nvonnxparser nvinfer_plugin)
    add_custom_command(TARGET ${library} POST_BUILD
      COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE_NAME:${library}> ${root}/lib/lib${name}.so)
  endforeach()

  add_executable(trtexec${suffix} ${trtexec_sources})
  target_include_directories(trtexec${suffix} PRIVATE .)
  target_link_libraries(trtexec${suffix} PRIVATE trtexec_console ${library} ingot fmt::fmt ${CMAKE_DL_LIBS})
  set_target_properties(trtexec${suffix} PROPERTIES OUTPUT_NAME trtexec RUNTIME_OUTPUT_DIRECTORY ${root}/bin)

  compile_as_one(${library} ${library}_building trtexec${suffix})
  target_compile_options(${library}_building PRIVATE -O0)
  target_compile_options(trtexec${suffix} PRIVATE -O0)
endfunction()

add_tensorrt("" 8 6 1)
add_tensorrt(10 10 16 0)
# The linter reads the code once.
set_target_properties(ingot_tensorrt ingot_tensorrt_building trtexec PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_subdirectory(python)

add_executable(tensorrt_overhead EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/tensorrt_overhead.cpp)
target_link_libraries(tensorrt_overhead PRIVATE ingot_tensorrt ingot)
