# Ways into Ingot from other languages and runtimes. Each uses only the public API.
find_package(fmt REQUIRED)

add_library(ingot_named_options OBJECT named_options.cpp)
target_include_directories(ingot_named_options PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(ingot_named_options PUBLIC ingot::ingot fmt::fmt)

if(INGOT_BUILD_C)
  add_library(ingot_c SHARED c/c.cpp)
  add_library(ingot::c ALIAS ingot_c)
  target_link_libraries(ingot_c PRIVATE ingot_named_options)
  target_include_directories(ingot_c PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_options(ingot_c PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/c/exports.map)
  set_target_properties(ingot_c PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
endif()

# The provider needs only ONNX Runtime's headers, which `make onnxruntime` puts in the build folder.
find_path(INGOT_ONNXRUNTIME_HEADERS onnxruntime_ep_c_api.h
          HINTS ${PROJECT_BINARY_DIR}/onnxruntime/include PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(INGOT_ONNXRUNTIME_HEADERS)
  # It hands its nodes over as an ONNX file, which it writes with the importer's description of that format.
  find_package(Protobuf REQUIRED)
  set(schema ${PROJECT_SOURCE_DIR}/src/import/onnx)
  set(generated ${PROJECT_BINARY_DIR}/generated/provider)
  add_custom_command(OUTPUT ${generated}/model.pb.cc ${generated}/model.pb.h
                     COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
                     COMMAND protobuf::protoc -I ${schema} --cpp_out ${generated} model.proto
                     DEPENDS ${schema}/model.proto)
  file(GLOB sources CONFIGURE_DEPENDS onnxruntime/*.cpp)
  add_library(ingot_onnxruntime MODULE ${sources} ${generated}/model.pb.cc)
  target_include_directories(ingot_onnxruntime SYSTEM PRIVATE ${INGOT_ONNXRUNTIME_HEADERS} ${generated})
  target_link_libraries(ingot_onnxruntime PRIVATE ingot_named_options protobuf::libprotobuf)
  compile_by_folder(ingot_onnxruntime)
endif()

# So does the backend for Triton. They come with the server, and are in its `core` repository.
find_path(INGOT_TRITON_HEADERS triton/core/tritonbackend.h HINTS /opt/tritonserver/include)
if(INGOT_TRITON_HEADERS)
  find_package(nlohmann_json REQUIRED)
  file(GLOB sources CONFIGURE_DEPENDS triton/*.cpp)
  add_library(triton_ingot MODULE ${sources})
  target_include_directories(triton_ingot SYSTEM PRIVATE ${INGOT_TRITON_HEADERS})
  target_link_libraries(triton_ingot PRIVATE ingot_named_options nlohmann_json::nlohmann_json)
  # Ingot's threads and its record of GPUs last as long as the process, so it is never unloaded.
  target_link_options(triton_ingot PRIVATE -Wl,-z,nodelete
                      -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/triton/exports.map)
  set_target_properties(triton_ingot PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/backends/ingot)
  compile_by_folder(triton_ingot)
endif()
