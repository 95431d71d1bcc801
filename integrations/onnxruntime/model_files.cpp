#include "model_files.h"

#include <fmt/format.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <unordered_set>

#include "ingot/error.h"
#include "model.pb.h"

namespace ingot::onnxruntime {
namespace {

constexpr const char* kWeightsFile = "weights";

std::string name_of(const Ort::ConstValueInfo& value) { return value ? value.GetName() : ""; }

template <class T>
T value_of(const Ort::ConstOpAttr& attribute) {
  T value{};
  Ort::ThrowOnError(attribute.GetValue(value).release());
  return value;
}

template <class T>
std::vector<T> list_of(const Ort::ConstOpAttr& attribute) {
  std::vector<T> values;
  Ort::ThrowOnError(attribute.GetValueArray(values).release());
  return values;
}

void describe(const Ort::ConstValueInfo& value, onnx::ValueInfoProto& proto) {
  proto.set_name(value.GetName());
  const Ort::ConstTypeInfo type = value.TypeInfo();
  if (!type || type.GetONNXType() != ONNX_TYPE_TENSOR) return;
  const Ort::ConstTensorTypeAndShapeInfo tensor = type.GetTensorTypeAndShapeInfo();
  onnx::ValueInfoProto::TensorType& written = *proto.mutable_type()->mutable_tensor_type();
  written.set_elem_type(tensor.GetElementType());
  if (!tensor.HasShape()) return;
  onnx::ValueInfoProto::Shape& shape = *written.mutable_shape();
  for (const int64_t size : tensor.GetShape()) {
    onnx::ValueInfoProto::Dimension& dimension = *shape.add_dim();
    if (size >= 0) dimension.set_dim_value(size);
  }
}

class ModelWriter {
 public:
  explicit ModelWriter(const std::filesystem::path& folder)
      : folder_(folder), weights_(folder / kWeightsFile, std::ios::binary) {}

  void write(const Ort::ConstGraph& graph, const Nodes& nodes, const Values& outputs,
             const std::filesystem::path& path) {
    onnx::ModelProto model;
    model.set_ir_version(graph.GetOnnxIRVersion());
    for (const auto& [domain, version] : graph.GetOperatorSets()) {
      onnx::OpsetProto& opset = *model.add_opset_import();
      opset.set_domain(domain);
      opset.set_version(version);
    }
    write_part(nodes, outputs, *model.mutable_graph());

    std::ofstream file(path, std::ios::binary);
    if (!model.SerializeToOstream(&file) || !file.flush() || !weights_.flush())
      throw Error(fmt::format("cannot write a model to '{}'", folder_.string()));
  }

 private:
  void write_part(const Nodes& nodes, const Values& outputs, onnx::GraphProto& proto) {
    std::unordered_set<std::string> defined;
    for (const Ort::ConstNode& node : nodes) {
      for (const Ort::ConstValueInfo& value : values_read(node)) {
        if (!defined.insert(value.GetName()).second) continue;
        if (value.IsConstantInitializer())
          write_constant(value, *proto.add_initializer());
        else
          describe(value, *proto.add_input());
      }
      for (const Ort::ConstValueInfo& value : node.GetOutputs()) defined.insert(name_of(value));
      write_node(node, *proto.add_node());
    }
    for (const Ort::ConstValueInfo& value : outputs) describe(value, *proto.add_output());
  }

  void write_body(const Ort::ConstGraph& body, onnx::GraphProto& proto) {
    for (const Ort::ConstValueInfo& value : body.GetInputs()) describe(value, *proto.add_input());
    for (const Ort::ConstValueInfo& value : body.GetInitializers())
      write_constant(value, *proto.add_initializer());
    for (const Ort::ConstNode& node : body.GetNodes()) write_node(node, *proto.add_node());
    for (const Ort::ConstValueInfo& value : body.GetOutputs()) describe(value, *proto.add_output());
  }

  void write_node(const Ort::ConstNode& node, onnx::NodeProto& proto) {
    proto.set_name(node.GetName());
    proto.set_op_type(node.GetOperatorType());
    proto.set_domain(node.GetDomain());
    for (const Ort::ConstValueInfo& value : node.GetInputs()) proto.add_input(name_of(value));
    for (const Ort::ConstValueInfo& value : node.GetOutputs()) proto.add_output(name_of(value));
    for (const Ort::ConstOpAttr& attribute : node.GetAttributes())
      if (attribute.GetType() != ORT_OP_ATTR_GRAPH)
        write_attribute(attribute, *proto.add_attribute());
    for (const auto& [name, body] : node.GetSubgraphs()) {
      onnx::AttributeProto& attribute = *proto.add_attribute();
      attribute.set_name(name);
      attribute.set_type(onnx::AttributeProto::GRAPH);
      write_body(body, *attribute.mutable_g());
    }
  }

  void write_attribute(const Ort::ConstOpAttr& attribute, onnx::AttributeProto& proto) {
    using Kind = onnx::AttributeProto;
    proto.set_name(attribute.GetName());
    switch (attribute.GetType()) {
      case ORT_OP_ATTR_INT:
        proto.set_i(value_of<int64_t>(attribute));
        return proto.set_type(Kind::INT);
      case ORT_OP_ATTR_FLOAT:
        proto.set_f(value_of<float>(attribute));
        return proto.set_type(Kind::FLOAT);
      case ORT_OP_ATTR_STRING:
        proto.set_s(value_of<std::string>(attribute));
        return proto.set_type(Kind::STRING);
      case ORT_OP_ATTR_INTS:
        for (const int64_t value : list_of<int64_t>(attribute)) proto.add_ints(value);
        return proto.set_type(Kind::INTS);
      case ORT_OP_ATTR_FLOATS:
        for (const float value : list_of<float>(attribute)) proto.add_floats(value);
        return proto.set_type(Kind::FLOATS);
      case ORT_OP_ATTR_STRINGS:
        for (const std::string& value : list_of<std::string>(attribute)) proto.add_strings(value);
        return proto.set_type(Kind::STRINGS);
      case ORT_OP_ATTR_TENSOR: {
        Ort::Value tensor;
        Ort::ThrowOnError(attribute.GetTensorAttributeAsOrtValue(tensor).release());
        write_tensor(tensor.GetConst(), *proto.mutable_t());
        return proto.set_type(Kind::TENSOR);
      }
      default: throw Error(fmt::format("attribute '{}' is of an unknown kind", proto.name()));
    }
  }

  void write_constant(const Ort::ConstValueInfo& value, onnx::TensorProto& proto) {
    Ort::ConstValue tensor{nullptr};
    Ort::ThrowOnError(value.GetInitializer(tensor).release());
    proto.set_name(value.GetName());
    write_tensor(tensor, proto);
  }

  /// Large ones go to a file of their own, as protobuf holds no more than 2 GB.
  void write_tensor(const Ort::ConstValue& tensor, onnx::TensorProto& proto) {
    constexpr size_t kMostInlineBytes = 1024;
    const Ort::TensorTypeAndShapeInfo type = tensor.GetTensorTypeAndShapeInfo();
    proto.set_data_type(type.GetElementType());
    for (const int64_t size : type.GetShape()) proto.add_dims(size);
    const std::string_view bytes(static_cast<const char*>(tensor.GetTensorRawData()),
                                 tensor.GetTensorSizeInBytes());
    if (bytes.size() <= kMostInlineBytes) return proto.set_raw_data(std::string(bytes));

    const auto add_entry = [&](const char* key, const std::string& value) {
      onnx::TensorProto::Entry& entry = *proto.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    };
    proto.set_is_external(true);
    add_entry("location", kWeightsFile);
    add_entry("offset", std::to_string(weights_.tellp()));
    add_entry("length", std::to_string(bytes.size()));
    weights_ << bytes;
  }

  const std::filesystem::path& folder_;
  std::ofstream weights_;
};

std::filesystem::path make_temporary_folder() {
  std::string path = std::filesystem::temp_directory_path() / "ingot-XXXXXX";
  if (!mkdtemp(path.data()))
    throw Error(fmt::format("cannot make the folder '{}': {}", path, std::strerror(errno)));
  return path;
}

void remove_folder(const std::filesystem::path& folder) {
  std::error_code ignored;
  std::filesystem::remove_all(folder, ignored);
}

}  // namespace

ModelFiles::ModelFiles(const Ort::ConstGraph& graph, const Nodes& nodes, const Values& outputs)
    : folder_(make_temporary_folder()) {
  try {
    ModelWriter(folder_).write(graph, nodes, outputs, model());
  } catch (...) {
    remove_folder(folder_);
    throw;
  }
}

ModelFiles::~ModelFiles() { remove_folder(folder_); }

}  // namespace ingot::onnxruntime
