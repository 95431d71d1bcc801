add_protobuf_schema(import/caffe/weights)
add_protobuf_schema(import/caffe/prototxt)
