find_package(Protobuf REQUIRED)

foreach(schema import/caffe/weights import/caffe/prototxt)
  add_custom_command(
    OUTPUT ${INGOT_GENERATED_DIR}/${schema}.pb.cc ${INGOT_GENERATED_DIR}/${schema}.pb.h
    COMMAND ${CMAKE_COMMAND} -E make_directory ${INGOT_GENERATED_DIR}
    COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out ${INGOT_GENERATED_DIR} ${schema}.proto
    DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${schema}.proto)
  target_sources(ingot_objects PRIVATE ${INGOT_GENERATED_DIR}/${schema}.pb.cc)
endforeach()
target_link_libraries(ingot_objects PUBLIC protobuf::libprotobuf)
