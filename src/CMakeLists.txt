find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Protobuf REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET GLOBAL libxxhash)

# Tests link these objects directly, as the library exports the public API alone.
add_library(ingot_objects OBJECT)
set(INGOT_GENERATED_DIR ${PROJECT_BINARY_DIR}/generated)
target_include_directories(ingot_objects PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(ingot_objects SYSTEM PUBLIC ${INGOT_GENERATED_DIR})
target_link_libraries(ingot_objects PUBLIC fmt::fmt PkgConfig::xxhash Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(ingot_objects PRIVATE INGOT_VERSION="${PROJECT_VERSION}")
target_precompile_headers(ingot_objects PRIVATE ${INGOT_COMMON_HEADERS} <fmt/core.h>)

function(add_protobuf_schema schema)
  add_custom_command(
    OUTPUT ${INGOT_GENERATED_DIR}/${schema}.pb.cc ${INGOT_GENERATED_DIR}/${schema}.pb.h
    COMMAND ${CMAKE_COMMAND} -E make_directory ${INGOT_GENERATED_DIR}
    COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out ${INGOT_GENERATED_DIR} ${schema}.proto
    DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${schema}.proto)
  target_sources(ingot_objects PRIVATE ${INGOT_GENERATED_DIR}/${schema}.pb.cc)
  # The full runtime holds the lite one, and a program must not link both.
  target_link_libraries(ingot_objects PUBLIC protobuf::libprotobuf)
endfunction()

# A folder with generated code or a dependency of its own says so in its `folder.cmake`.
foreach(folder core graph ops shapes passes plan import quantize stages steps device lower schedule tune backend
               runtime accuracy engine network)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  target_sources(ingot_objects PRIVATE ${sources})
  file(GLOB_RECURSE settings ${folder}/folder.cmake)
  foreach(file ${settings})
    include(${file})
  endforeach()
endforeach()
compile_by_folder(ingot_objects src/lower src/import/onnx)

add_library(ingot SHARED)
add_library(ingot::ingot ALIAS ingot)
target_link_libraries(ingot PRIVATE ingot_objects)
target_include_directories(ingot PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(ingot INTERFACE cxx_std_17)
set_target_properties(ingot PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

add_subdirectory(vision)
