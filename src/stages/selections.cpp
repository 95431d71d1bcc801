#include "stages/selections.h"

#include "ops/onnx_types.h"

namespace ingot {
namespace {

Selection write_compact(GraphWriter& writer, const Node& node, const std::string& mask) {
  Selection selection{writer.fresh_name("positions"), writer.fresh_name("count")};
  writer.append({{"Compact", layer_name(node), {mask}, {selection.positions, selection.count}}});
  return selection;
}

Selection write_suppress(GraphWriter& writer, const Node& node, bool is_one_list) {
  constexpr size_t kMostKept = 2;
  const std::string kept = writer.fresh_name("kept");
  const std::string counts = writer.fresh_name("counts");
  Node suppress{{"Suppress", layer_name(node), node.inputs, {kept, counts}, node.attributes}};
  suppress.inputs.resize(std::max(node.inputs.size(), kMostKept + 1));
  if (!node.has_input(kMostKept)) suppress.inputs[kMostKept] = writer.integers({0});
  writer.append(std::move(suppress));

  const std::string zero = writer.integers({0});
  if (is_one_list) return {writer.add("Max", {writer.flat(kept), zero}), writer.flat(counts)};
  Selection selection = write_compact(writer, node, writer.add("GreaterOrEqual", {kept, zero}));
  selection.kept = kept;
  return selection;
}

/// A row for each axis: position / stride % size.
std::string write_coordinates(GraphWriter& writer, const std::string& tensor,
                              const std::string& positions, const std::string& output) {
  const std::string shape = writer.add("Shape", {tensor});
  const std::string strides =
      writer.add("CumProd", {shape, writer.constant(make_scalar(int64_t{0}))},
                 {{"exclusive", int64_t{1}}, {"reverse", int64_t{1}}});
  const std::string sizes = writer.unsqueezed(shape, 1);
  const std::string steps = writer.add("Div", {positions, writer.unsqueezed(strides, 1)});
  const std::string laps = writer.add("Div", {steps, sizes});
  const std::string steps_in_laps = writer.add("Mul", {laps, sizes});
  return writer.add("Sub", {steps, steps_in_laps}, {}, output);
}

/// A row is (image, class, box).
std::string write_kept_rows(GraphWriter& writer, const Selection& selection,
                            const std::string& output) {
  const std::string places = writer.unsqueezed(selection.positions, 1);
  const std::string classes = writer.sizes(selection.kept, 1, 2);
  const std::string line = writer.add("Div", {places, writer.sizes(selection.kept, 2, 3)});
  const std::string image = writer.add("Div", {line, classes});
  const std::string label = writer.add("Sub", {line, writer.add("Mul", {image, classes})});
  const std::string box = writer.add("Gather", {writer.flat(selection.kept), places});
  return writer.add("Concat", {image, label, box}, {{"axis", int64_t{1}}}, output);
}

}  // namespace

bool is_selection(const Node& node) {
  const bool selects =
      node.op == "NonZero" || node.op == "Compress" || node.op == "NonMaxSuppression";
  // A malformed one is left for shape inference to report.
  return selects && node.has_output(0) && node.has_input(0) &&
         (node.op == "NonZero" || node.has_input(1));
}

Selection write_selection(GraphWriter& writer, const Node& node, bool is_one_list) {
  if (node.op == "NonMaxSuppression") return write_suppress(writer, node, is_one_list);
  if (node.op == "Compress") return write_compact(writer, node, node.inputs[1]);
  const Attributes to_bool{{"to", to_onnx_type(DataType::boolean)}};
  return write_compact(writer, node, writer.add("Cast", {node.inputs[0]}, to_bool));
}

std::string write_selected(GraphWriter& writer, const Node& node, const Selection& selection,
                           bool is_one_list, const std::string& output) {
  const std::string& positions = selection.positions;
  if (node.op == "Compress") {
    const std::string data = node.has("axis") ? node.inputs[0] : writer.flat(node.inputs[0]);
    return writer.add("Gather", {data, positions}, {{"axis", node.get<int64_t>("axis", 0)}},
                      output);
  }
  if (node.op == "NonZero") {
    if (!is_one_list) return write_coordinates(writer, node.inputs[0], positions, output);
    return writer.add("Unsqueeze", {positions, writer.integers({0})}, {}, output);
  }
  if (!is_one_list) return write_kept_rows(writer, selection, output);
  const std::string last_column = writer.integers({0, 0, 1});
  return writer.add("Mul", {writer.unsqueezed(positions, 1), last_column}, {}, output);
}

}  // namespace ingot
