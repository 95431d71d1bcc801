#include "import/onnx/parse.h"

#include <google/protobuf/io/coded_stream.h>

#include <climits>

#include "core/error.h"
#include "core/limits.h"
#include "core/wire_format.h"

namespace ingot::onnx {
namespace {

/// Adds the nodes of a graph or a function to `count`, with those of their bodies.
void count_nodes(std::string_view owner, int node_field, size_t depth, size_t& count) {
  check_nesting(depth);
  each_part(owner, node_field, [&](std::string_view node) {
    check_node_count(++count);
    each_part(node, NodeProto::kAttributeFieldNumber, [&](std::string_view attribute) {
      each_part(attribute, AttributeProto::kGFieldNumber, [&](std::string_view body) {
        count_nodes(body, GraphProto::kNodeFieldNumber, depth + 1, count);
      });
    });
  });
}

}  // namespace

ModelProto parse_model(std::string_view bytes) {
  if (bytes.size() > INT_MAX)
    fail("an ONNX file holds at most 2 GiB; save the model with external data");
  size_t nodes = 0;
  each_part(bytes, ModelProto::kGraphFieldNumber, [&](std::string_view graph) {
    count_nodes(graph, GraphProto::kNodeFieldNumber, 0, nodes);
  });
  each_part(bytes, ModelProto::kFunctionsFieldNumber, [&](std::string_view function) {
    count_nodes(function, FunctionProto::kNodeFieldNumber, 0, nodes);
  });

  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  // A body lies three messages inside its graph, and an optional's sizes lie seven inside that.
  stream.SetRecursionLimit(1 + 3 * kDeepestNesting + 7);
  ModelProto model;
  if (!model.ParseFromCodedStream(&stream) || !stream.ConsumedEntireMessage())
    fail("it is not an ONNX model, or it is damaged or cut short");
  if (!model.has_graph()) fail("it is not an ONNX model: it has no graph");
  if (model.opset_import().empty()) fail("the model names no opset; it may be cut short");
  return model;
}

}  // namespace ingot::onnx
