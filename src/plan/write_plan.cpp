#include <cstring>

#include "core/digest.h"
#include "core/shape.h"
#include "plan/header.h"
#include "plan/plan.h"
#include "plan_generated.h"

namespace ingot {
namespace {

using flatbuffers::Offset;

std::string_view bytes_of(const Tensor& tensor) { return {tensor.data<char>(), tensor.bytes()}; }

/// Builds a description, and gives each tensor that it mentions a place among the weights.
/// Parts are made in statements of their own, as the order in which arguments are evaluated would
/// show in the bytes.
class Writer {
 public:
  /// The result lasts as long as the writer.
  template <class Root>
  std::string_view describe(const Root& root) {
    builder_.Finish(write(root));
    return {reinterpret_cast<const char*>(builder_.GetBufferPointer()), builder_.GetSize()};
  }
  const std::vector<std::string_view>& weights() const { return weights_; }
  uint64_t weight_bytes() const { return weight_bytes_; }

 private:
  // FlatBuffers only asserts its limit of 2 GB.
  void make_room(size_t bytes) const {
    if (builder_.GetSize() + bytes > size_t{2000} << 20)
      fail("a plan holds at most 2000 MB besides its weights");
  }

  Offset<flatbuffers::String> write(const std::string& text) {
    make_room(text.size());
    return builder_.CreateString(text);
  }

  template <class T>
  auto write_numbers(const std::vector<T>& numbers) {
    make_room(numbers.size() * sizeof(T));
    return builder_.CreateVector(numbers);
  }

  template <class Range>
  auto write_each(const Range& items) {
    std::vector<decltype(write(*items.begin()))> parts;
    for (const auto& item : items) parts.push_back(write(item));
    return builder_.CreateVector(parts);
  }

  Offset<schema::Tensor> write(const Tensor& tensor) {
    if (!tensor) fail("a tensor is missing");
    const auto [place, is_new] =
        offsets_.try_emplace({tensor.data(), tensor.bytes()}, weight_bytes_);
    if (is_new) {
      weights_.push_back(bytes_of(tensor));
      weight_bytes_ += round_up(tensor.bytes(), PlanHeader::kWeightAlignment);
    }
    return schema::CreateTensor(builder_, static_cast<uint8_t>(tensor.type()),
                                write_numbers(tensor.shape()), place->second);
  }

  auto write_value(int64_t value) { return schema::CreateInt(builder_, value); }
  auto write_value(float value) {
    builder_.ForceDefaults(true);  // or -0 would be dropped as equal to the default
    const auto written = schema::CreateFloat(builder_, value);
    builder_.ForceDefaults(false);
    return written;
  }
  auto write_value(const std::string& value) { return schema::CreateText(builder_, write(value)); }
  auto write_value(const std::vector<int64_t>& values) {
    return schema::CreateInts(builder_, write_numbers(values));
  }
  auto write_value(const std::vector<float>& values) {
    return schema::CreateFloats(builder_, write_numbers(values));
  }
  auto write_value(const std::vector<std::string>& values) {
    return schema::CreateTexts(builder_, write_each(values));
  }
  auto write_value(const Tensor& value) { return write(value); }

  Offset<schema::Attribute> write(const Attributes::value_type& attribute) {
    const auto name = write(attribute.first);
    auto finish = [&]<class T>(Offset<T> value) {
      return schema::CreateAttribute(builder_, name, schema::ValueTraits<T>::enum_value,
                                     value.Union());
    };
    return std::visit([&](const auto& value) { return finish(write_value(value)); },
                      attribute.second);
  }

  Offset<schema::Body> write(const decltype(Node::bodies)::value_type& body) {
    const auto name = write(body.first);
    return schema::CreateBody(builder_, name, write(*body.second));
  }

  Offset<schema::Node> write(const Node& node) {
    const auto op = write(node.op);
    const auto name = write(node.name);
    const auto inputs = write_each(node.inputs);
    const auto outputs = write_each(node.outputs);
    const auto attributes = write_each(node.attributes);
    const auto bodies = write_each(node.bodies);
    return schema::CreateNode(builder_, op, name, inputs, outputs, attributes, bodies);
  }

  Offset<schema::Input> write(const GraphInput& input) {
    const auto name = write(input.name);
    const auto shape = write_numbers(input.shape);
    const auto default_shape = write_numbers(input.default_shape);
    return schema::CreateInput(builder_, name, static_cast<uint8_t>(input.type), shape,
                               default_shape);
  }

  Offset<schema::Constant> write(const Tensors::value_type& constant) {
    const auto name = write(constant.first);
    return schema::CreateConstant(builder_, name, write(constant.second));
  }

  Offset<schema::Graph> write(const Graph& graph) {
    const auto inputs = write_each(graph.inputs);
    const auto outputs = write_each(graph.outputs);
    const auto nodes = write_each(graph.nodes);
    const auto constants = write_each(graph.constants);
    return schema::CreateGraph(builder_, inputs, outputs, nodes, constants);
  }

  Offset<schema::NamedShape> write(const Shapes::value_type& shape) {
    const auto name = write(shape.first);
    return schema::CreateNamedShape(builder_, name, write_numbers(shape.second));
  }

  Offset<schema::ShapeSet> write(const Shapes& shapes) {
    return schema::CreateShapeSet(builder_, write_each(shapes));
  }

  Offset<schema::Entry> write(const std::pair<const std::string, std::string>& entry) {
    const auto name = write(entry.first);
    return schema::CreateEntry(builder_, name, write(entry.second));
  }

  Offset<schema::Range> write(const Ranges::value_type& range) {
    return schema::CreateRange(builder_, write(range.first), range.second);
  }

  Offset<schema::Quantization> write(const Quantization& q) {
    if (q.table.ranges.empty()) return {};
    const auto model = write(q.table.model);
    const auto ranges = write_each(q.table.ranges);
    const auto float_layers = write_each(q.float_layers);
    const auto guarded_layers = write_each(q.guarded_layers);
    return schema::CreateQuantization(builder_, model, ranges, q.has_stand_in_ranges, float_layers,
                                      guarded_layers, q.samples, q.error, q.agreement);
  }

  Offset<schema::Plan> write(const Plan& plan) {
    const auto graph = write(plan.graph);
    const auto shapes = write_each(plan.shapes);
    const auto metadata = write_each(plan.metadata);
    const auto kernels = write_each(plan.kernels);
    const auto quantization = write(plan.quantization);
    const auto float32_layers = write_each(plan.float32_layers);
    const auto tuning_records = write(plan.tuning_records);
    return schema::CreatePlan(builder_, graph, static_cast<uint8_t>(plan.precision), shapes,
                              plan.workspace_limit, metadata, tuning_records, kernels, quantization,
                              float32_layers);
  }

  flatbuffers::FlatBufferBuilder builder_;
  /// Tensors that share their elements are stored once.
  std::map<std::pair<const void*, size_t>, uint64_t> offsets_;
  std::vector<std::string_view> weights_;
  uint64_t weight_bytes_ = 0;
};

}  // namespace

PlanPieces::PlanPieces(const Plan& plan) {
  static constexpr char kPadding[PlanHeader::kWeightAlignment] = {};
  Writer writer;
  const std::string_view description = writer.describe(plan);
  for (const std::string_view tensor : writer.weights()) {
    const size_t padded_bytes = round_up(tensor.size(), PlanHeader::kWeightAlignment);
    weights_.push_back(tensor);
    weights_.emplace_back(kPadding, padded_bytes - tensor.size());
  }

  PlanHeader header{.description_bytes = static_cast<uint32_t>(description.size())};
  header.length = header.weights_offset() + writer.weight_bytes();
  front_.resize(header.weights_offset());
  std::memcpy(front_.data(), &header, sizeof(header));
  description.copy(front_.data() + sizeof(header), description.size());
  header.checksum = checksum_of(all());
  std::memcpy(front_.data(), &header, sizeof(header));
}

std::vector<std::string_view> PlanPieces::all() const {
  std::vector<std::string_view> pieces = {front_};
  pieces.insert(pieces.end(), weights_.begin(), weights_.end());
  return pieces;
}

std::string write_plan(const Plan& plan) {
  const PlanPieces pieces(plan);
  size_t length = 0;
  for (const std::string_view piece : pieces.all()) length += piece.size();
  std::string bytes;
  bytes.reserve(length);
  for (const std::string_view piece : pieces.all()) bytes += piece;
  return bytes;
}

std::string digest_of(const Graph& graph) {
  Writer writer;
  Digest digest;
  digest.add(writer.describe(graph));
  for (const std::string_view tensor : writer.weights()) digest.add(tensor);
  return digest.hex();
}

}  // namespace ingot
