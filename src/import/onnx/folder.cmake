add_protobuf_schema(import/onnx/model)
