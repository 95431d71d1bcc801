// The layers that move and select elements.
#include <numeric>

#include "layer_writer.h"

namespace ingot::trt {

std::string LayerWriter::transpose(const std::string& x, const nv::Permutation& permutation,
                                   int64_t rank) {
  Shape order(batch_, 0);
  for (int64_t i = 0; i < rank - batch_; ++i)
    order.push_back(int64_t{element(permutation.order, i, "dimension")} + batch_);
  Shape unchanged(order.size());
  std::iota(unchanged.begin(), unchanged.end(), 0);
  return order == unchanged ? x : add("Transpose", {x}, {{"perm", order}});
}

std::string LayerWriter::shuffle() {
  std::string y = transpose(in[0], settings.first_transpose, rank());
  int64_t result_rank = rank();
  const Attributes zeros{{"allowzero", int64_t{!settings.zero_is_placeholder && !batch_}}};
  if (has(1)) {
    require_explicit("a second input");
    result_rank = element_count(type(1).shape);
    y = add("Reshape", {y, in[1]}, zeros);
  } else if (settings.reshapes) {
    result_rank = settings.size.nbDims + batch_;
    y = add("Reshape", {y, ints(batched(shape_of(settings.size), 0))}, zeros);
  }
  return transpose(y, settings.second_transpose, result_rank);
}

Shape LayerWriter::sliced_axes() {
  Shape axes(rank() - batch_);
  std::iota(axes.begin(), axes.end(), 0);
  if (settings.listed_axes.nbDims >= 0) axes = shape_of(settings.listed_axes);
  if (has(5)) {
    const Node* maker = node.inputs[5]->maker;
    if (!maker || maker->type != nv::LayerType::kCONSTANT)
      fail("its axes must be a constant layer's");
    const nv::Weights& given = maker->settings.weights;
    const Tensor values = tensor_of(given, {given.count}).cast(DataType::int64);
    axes.assign(values.data<int64_t>(), values.data<int64_t>() + values.size());
  }
  for (int64_t& axis : axes) {
    axis += axis < 0 ? rank() : batch_;
    if (axis < batch_ || axis >= rank()) fail("its input has no axis {}", axis - batch_);
  }
  return axes;
}

std::string LayerWriter::slice() {
  const Shape axes = sliced_axes();
  if (settings.operation != static_cast<int32_t>(nv::SampleMode::kSTRICT_BOUNDS))
    return slice_past_edges(axes);
  if (has(1) || has(2) || has(3)) {
    require_explicit("a second input");
    return slice_by_tensors(axes);
  }
  const Shape input = type(0).shape;
  const Shape start = shape_of(settings.start);
  const Shape size = shape_of(settings.size);
  const Shape stride = shape_of(settings.stride);
  Shape end;
  if (start.size() != axes.size() || size.size() != axes.size() || stride.size() != axes.size())
    fail("the start, size and stride must each have {} entries", axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t last = start[i] + (size[i] - 1) * stride[i];
    const int64_t limit = input[axes[i]];
    const bool passes_start = std::min(start[i], last) < 0;
    const bool passes_end = limit != kFree && std::max(start[i], last) >= limit;
    if (size[i] < 0 || (size[i] > 0 && (passes_start || passes_end)))
      fail("along axis {} it takes {} elements from {} to {}, but there are {}", i, size[i],
           start[i], last, limit);
    // A negative end would count from the back.
    end.push_back(last + stride[i] < 0 ? INT32_MIN : last + stride[i]);
  }
  if (std::ranges::count(stride, 0) > 0) return slice_by_tensors(axes);
  return add("Slice", {in[0], ints(start), ints(end), ints(axes), ints(stride)});
}

std::string LayerWriter::slice_part(size_t input, const nv::Dims& fixed) {
  return has(input) ? as_sizes(in[input]) : ints(shape_of(fixed));
}

std::string LayerWriter::slice_by_tensors(const Shape& axes) {
  const std::string first = slice_part(1, settings.start);
  const auto take = [&](const std::string& size, const std::string& step) {
    const std::string past = add("Add", {first, add("Mul", {size, step})});
    const std::string is_before = add("Less", {past, ints({0})});
    const std::string stop = add("Where", {is_before, ints({INT32_MIN}), past});
    return add("Slice", {in[0], first, stop, ints(axes), step});
  };
  const std::string size = slice_part(2, settings.size);
  const std::string step = slice_part(3, settings.stride);
  const bool may_repeat = has(3) || std::ranges::count(shape_of(settings.stride), 0) > 0;
  if (!may_repeat) return take(size, step);

  // A stride of 0 repeats an element, which is how programs broadcast.
  const std::string one = ints({1});
  const std::string repeats = add("Equal", {step, ints({0})});
  const std::string each_once =
      take(add("Where", {repeats, one, size}), add("Where", {repeats, one, step}));
  Names sizes(rank(), one);
  for (int64_t i = 0; i < std::ssize(axes); ++i) sizes[axes[i]] = add("Gather", {size, ints({i})});
  return add("Expand", {each_once, concatenate(sizes)});
}

/// Brings indices that lie outside an axis into it, as the mode says.
std::string LayerWriter::fold_into_axis(const std::string& indices, const std::string& length) {
  const std::string one = scalar(1, DataType::int64);
  const std::string last = add("Sub", {length, one});
  const auto mode = static_cast<nv::SampleMode>(settings.operation);
  if (mode == nv::SampleMode::kWRAP) return add("Mod", {indices, length});
  if (mode != nv::SampleMode::kREFLECT)
    return add("Min", {add("Max", {indices, scalar(0, DataType::int64)}), last});
  const std::string period = add("Max", {add("Add", {last, last}), one});
  const std::string phase = add("Mod", {indices, period});
  return add("Min", {phase, add("Sub", {period, phase})});
}

/// Gathers along one axis after the other.
std::string LayerWriter::slice_past_edges(const Shape& axes) {
  const Names parts{slice_part(1, settings.start), slice_part(2, settings.size),
                    slice_part(3, settings.stride)};
  const std::string lengths = add("Shape", {in[0]});
  const auto entry = [&](const std::string& list, int64_t index) {
    return add("Gather", {list, scalar(index, DataType::int64)});
  };
  const bool is_fixed_slice = !has(1) && !has(2) && !has(3);
  const std::string filling = has(4) ? cast(in[4], type(0).type) : scalar(0, type(0).type);
  std::string y = in[0];
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const bool takes_all = is_fixed_slice && element(settings.start.d, i, "axis") == 0 &&
                           settings.stride.d[i] == 1 &&
                           settings.size.d[i] == type(0).shape[axes[i]];
    if (takes_all) continue;
    const std::string steps = add("Mul", {positions(entry(parts[1], i), 0, 1), entry(parts[2], i)});
    const std::string wanted = add("Add", {entry(parts[0], i), steps});
    const std::string taken = fold_into_axis(wanted, entry(lengths, axes[i]));
    y = add("Gather", {y, taken}, {{"axis", axes[i]}});
    if (settings.operation != static_cast<int32_t>(nv::SampleMode::kFILL)) continue;
    Shape along(rank() - axes[i], 1);
    along[0] = -1;
    y = add("Where", {add("Reshape", {add("Equal", {wanted, taken}), ints(along)}), y, filling});
  }
  return y;
}

std::string LayerWriter::top_k() {
  const std::string k = has(1) ? as_sizes(in[1]) : ints({settings.count});
  const Names found = add("TopK", {in[0], k}, 2,
                          {{"axis", only_axis()}, {"largest", int64_t{settings.operation == 0}}});
  out.cast(found[1], type_of(settings.type), outputs[1]);
  return found[0];
}

std::string LayerWriter::gather() {
  const auto mode = static_cast<nv::GatherMode>(settings.operation);
  if (mode == nv::GatherMode::kELEMENT)
    return add("GatherElements", with_common_batch(in), {{"axis", axis()}});
  const Attributes shared{{"batch_dims", int64_t{settings.count} + batch_}};
  if (mode == nv::GatherMode::kND) return add("GatherND", with_common_batch(in), shared);
  if (settings.count + batch_ == 0) return add("Gather", in, {{"axis", axis()}});
  if (batch_ && settings.count == 0 && !out.varies(*node.inputs[1]))
    return add("Gather", {in[0], add("Squeeze", {in[1], ints({0})})}, {{"axis", axis()}});
  if (settings.axis != settings.count)
    fail("indices that differ within the batch can pick only along the axis that follows it");
  const Names both = with_common_batch(in);
  return add("GatherND", {both[0], add("Unsqueeze", {both[1], ints({-1})})}, shared);
}

std::string LayerWriter::scatter() {
  require_explicit("a scatter layer");
  const Names operands{in[0], in[1], cast(in[2], type(0).type)};
  if (settings.operation == static_cast<int32_t>(nv::ScatterMode::kND))
    return add("ScatterND", operands);
  return add("ScatterElements", operands, {{"axis", axis()}});
}

/// A draft has a loop as its first iteration, and a conditional as its first branch.
std::string LayerWriter::boundary() {
  using enum nv::LayerType;
  const bool stacks = node.type == kLOOP_OUTPUT &&
                      settings.operation != static_cast<int32_t>(nv::LoopOutput::kLAST_VALUE);
  if (stacks) {
    const std::string one = add("Unsqueeze", {in[0], ints({axis()})});
    const Value* length = has(1) ? node.inputs[1] : nullptr;
    for (const Node* limit : node.scope->boundary)
      if (!length && limit->type == kTRIP_LIMIT && limit->settings.operation == 0)
        length = limit->inputs[0];
    if (!length) fail("it needs a length as its second input, or a loop that counts");
    return add("Expand",
               {one, concatenate({as_sizes(out.name_of(*length)),
                                  ints(Shape(std::max<int64_t>(rank() - axis(), 0), 1))})});
  }
  if (node.type == kCONDITIONAL_INPUT || (out.is_draft() && node.type != kITERATOR)) return in[0];
  if (!out.is_draft() && (node.type != kITERATOR || out.iteration.empty()))
    fail(
        "it is read outside its loop, or by the loop's condition; a tensor leaves through "
        "addLoopOutput");
  std::string index = out.is_draft() ? scalar(0, DataType::int64) : out.iteration;
  if (settings.is_reversed) index = add("Sub", {scalar(-1, DataType::int64), index});
  return add("Gather", {in[0], index}, {{"axis", axis()}});
}

}  // namespace ingot::trt
