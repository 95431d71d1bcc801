find_package(Protobuf REQUIRED)

set(schema import/onnx/model)
add_custom_command(
  OUTPUT ${INGOT_GENERATED_DIR}/${schema}.pb.cc ${INGOT_GENERATED_DIR}/${schema}.pb.h
  COMMAND ${CMAKE_COMMAND} -E make_directory ${INGOT_GENERATED_DIR}
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out ${INGOT_GENERATED_DIR} ${schema}.proto
  DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${schema}.proto)
target_sources(ingot_objects PRIVATE ${INGOT_GENERATED_DIR}/${schema}.pb.cc)
# The full runtime holds the lite one, and a program must not link both.
target_link_libraries(ingot_objects PUBLIC protobuf::libprotobuf)
