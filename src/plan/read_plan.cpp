#include <algorithm>

#include "core/types.h"
#include "plan/header.h"
#include "plan/plan.h"
#include "plan_generated.h"

namespace ingot {
namespace {

template <class T>
using Tables = flatbuffers::Vector<flatbuffers::Offset<T>>;

/// The tag of an attribute that holds a `Table`.
template <class Table>
constexpr auto kind_of = schema::ValueTraits<Table>::enum_value;

template <class Enum>
Enum read_enum(uint8_t number, Enum last, std::string_view what) {
  if (number > static_cast<uint8_t>(last))
    fail("{} {} is unknown; a newer Ingot may read it", what, number);
  return static_cast<Enum>(number);
}

DataType read_type(uint8_t number) { return read_enum(number, kLastDataType, "data type"); }

/// Turns a verified description into a Plan, checking what the verifier cannot.
class Reader {
 public:
  Reader(Bytes weights, size_t description_bytes)
      : weights_(std::move(weights)), unread_(description_bytes) {}

  Plan read(const schema::Plan* stored) {
    Plan plan{.graph = read(stored->graph()),
              .precision = read_enum(stored->precision(), Precision::fp8, "precision"),
              .shapes = read_list<Shapes>(stored->shapes()),
              .workspace_limit = stored->workspace_limit(),
              .metadata = read_map<decltype(Plan::metadata)>(stored->metadata()),
              .quantization = read(stored->quantization()),
              .tuning_records = read(stored->tuning_records()),
              .kernels = read_map<decltype(Plan::kernels)>(stored->kernels())};
    if (stored->float32_layers())
      plan.float32_layers = read_list<std::string>(stored->float32_layers());
    check_structure(plan.graph);
    return plan;
  }

 private:
  // Offsets may point at one part many times over, so a small file could unfold into more than
  // memory holds.
  void count_as_read(size_t bytes) {
    if (bytes > unread_) fail("its parts overlap");
    unread_ -= bytes;
  }

  std::string read(const flatbuffers::String* text) {
    count_as_read(sizeof(uint32_t) + text->size());
    return text->str();
  }

  template <class T>
  std::vector<T> read_numbers(const flatbuffers::Vector<T>* stored) {
    const size_t bytes = stored->size() * sizeof(T);
    count_as_read(bytes);
    std::vector<T> numbers(stored->size());
    // The verifier checks only that they are aligned to 4.
    std::copy_n(stored->Data(), bytes, reinterpret_cast<uint8_t*>(numbers.data()));
    return numbers;
  }

  template <class T, class Stored>
  std::vector<T> read_list(const Tables<Stored>* stored) {
    std::vector<T> items;
    for (const Stored* item : *stored) items.push_back(read(item));
    return items;
  }

  template <class Map, class Stored>
  Map read_map(const Tables<Stored>* stored) {
    Map items;
    for (const Stored* item : *stored) {
      const std::string name = read(item->name());
      const bool is_new = items.emplace(name, read(item)).second;
      if (!is_new) fail("'{}' is stored twice", name);
    }
    return items;
  }

  Shape read_free_shape(const flatbuffers::Vector<int64_t>* stored) {
    const Shape shape = read_numbers(stored);
    Shape smallest = shape;
    std::ranges::replace(smallest, kFree, 1);
    element_count(smallest);  // refuses an absurd size
    return shape;
  }

  Tensor read(const schema::Tensor* stored) {
    const DataType type = read_type(stored->type());
    Shape shape = read_numbers(stored->shape());
    const uint64_t offset = stored->offset();
    const uint64_t bytes = element_count(shape) * size_of(type);
    const std::string_view all = weights_.view;
    const bool is_aligned = offset % PlanHeader::kWeightAlignment == 0;
    const bool is_inside = offset <= all.size() && bytes <= all.size() - offset;
    if (!is_aligned || !is_inside)
      fail("a tensor of {} bytes at {} does not fit the {} bytes of weights", bytes, offset,
           all.size());
    const std::string_view elements = all.substr(offset, bytes);
    if (type == DataType::boolean &&
        std::ranges::any_of(elements, [](uint8_t byte) { return byte > 1; }))
      fail("a bool tensor holds more than 0 and 1");
    return {type, std::move(shape), const_cast<char*>(elements.data()), weights_.owner};
  }

  Attribute read(const schema::Attribute* stored) {
    using Kind = decltype(stored->value_type());
    const Kind kind = stored->value() ? stored->value_type() : Kind{};
    switch (kind) {
      case kind_of<schema::Int>: return stored->value_as_Int()->value();
      case kind_of<schema::Float>: return stored->value_as_Float()->value();
      case kind_of<schema::Text>: return read(stored->value_as_Text()->value());
      case kind_of<schema::Ints>: return read_numbers(stored->value_as_Ints()->values());
      case kind_of<schema::Floats>: return read_numbers(stored->value_as_Floats()->values());
      case kind_of<schema::Texts>:
        return read_list<std::string>(stored->value_as_Texts()->values());
      case kind_of<schema::Tensor>: return read(stored->value_as_Tensor());
      default:
        fail("attribute '{}' has an unknown type; a newer Ingot may read it",
             stored->name()->str());
    }
  }

  Node read(const schema::Node* stored) {
    Node node;
    node.op = read(stored->op());
    node.name = read(stored->name());
    node.inputs = read_list<std::string>(stored->inputs());
    node.outputs = read_list<std::string>(stored->outputs());
    node.attributes = read_map<Attributes>(stored->attributes());
    node.bodies = read_map<decltype(Node::bodies)>(stored->bodies());
    return node;
  }

  GraphInput read(const schema::Input* stored) {
    return {.name = read(stored->name()),
            .type = read_type(stored->type()),
            .shape = read_free_shape(stored->shape()),
            .default_shape = read_free_shape(stored->default_shape())};
  }

  Graph read(const schema::Graph* stored) {
    return {.inputs = read_list<GraphInput>(stored->inputs()),
            .outputs = read_list<std::string>(stored->outputs()),
            .nodes = read_list<Node>(stored->nodes()),
            .constants = read_map<Tensors>(stored->constants())};
  }

  std::shared_ptr<const Graph> read(const schema::Body* stored) {
    return std::make_shared<Graph>(read(stored->graph()));
  }
  Quantization read(const schema::Quantization* stored) {
    if (!stored) return {};
    return {{read(stored->model()), read_map<Ranges>(stored->ranges())},
            stored->has_stand_in_ranges(),
            read_list<std::string>(stored->float_layers()),
            read_list<std::string>(stored->guarded_layers()),
            stored->samples(),
            stored->error(),
            stored->agreement()};
  }
  static float read(const schema::Range* stored) { return stored->value(); }
  Tensor read(const schema::Constant* stored) { return read(stored->value()); }
  Shape read(const schema::NamedShape* stored) { return read_free_shape(stored->shape()); }
  Shapes read(const schema::ShapeSet* stored) { return read_map<Shapes>(stored->shapes()); }
  std::string read(const schema::Entry* stored) { return read(stored->value()); }

  Bytes weights_;
  size_t unread_;
};

bool is_well_formed(std::string_view description) {
  // Each level of If or Loop takes three tables, and no table is smaller than its offset.
  constexpr int kMostDepth = 256;
  if (description.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) return false;
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(description.data()),
                                 description.size(), kMostDepth,
                                 description.size() / sizeof(flatbuffers::uoffset_t));
  return schema::VerifyPlanBuffer(verifier);
}

}  // namespace

Plan read_plan(const Bytes& bytes) {
  const PlanHeader header = verified_header(bytes.view);
  const std::string_view description = bytes.view.substr(sizeof(header), header.description_bytes);
  return with_error_context("the plan is malformed", [&] {
    if (!is_well_formed(description)) fail("its description does not follow the schema");
    Reader reader({bytes.view.substr(header.weights_offset()), bytes.owner}, description.size());
    return reader.read(schema::GetPlan(description.data()));
  });
}

}  // namespace ingot
