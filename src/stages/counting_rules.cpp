#include "stages/counting_rules.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/shape.h"
#include "ops/onnx_types.h"

namespace ingot {
namespace {

using Integers = std::vector<int64_t>;

/// The elements of a list that is computed from sizes. Nothing if data decides them in other ways.
std::optional<Sizes> listed_sizes(const TracedTensor& list) {
  if (list.value) return to_sizes(to_vector<int64_t>(list.value));
  if (list.scalars.empty()) return std::nullopt;
  Sizes sizes;
  for (const Scalar& scalar : list.scalars) sizes.push_back(scalar.whole());
  return sizes;
}

Size product_of(std::span<const Size> sizes) { return count_of({sizes.begin(), sizes.end()}); }

class CountingRule {
 public:
  CountingRule(Padding& padding, const Node& node)
      : padding_(padding), writer_(padding.writer()), node_(node), first_(padded_input(0)) {}

  bool write() {
    const std::string& op = node_.op;
    if (op == "ConstantOfShape") return constant_of_shape();
    if (op == "Expand") return expansion();
    if (op == "Range") return range();
    if (!first_) return false;
    if (op == "Shape") return shape();
    if (op == "Size") return size();
    if (op == "Slice") return slice();
    if (op == "Gather" || op == "GatherND") return gathering();
    if (op == "Reshape" || op == "Flatten") return reshaping();
    return op == "Pad" && padding_to_a_number();
  }

 private:
  const Padded* padded_input(size_t index) const {
    return node_.has_input(index) ? padding_.find(node_.inputs[index]) : nullptr;
  }
  const TracedTensor& input(size_t index) const { return padding_.walk()[node_.inputs[index]]; }
  const Sizes& output_sizes() const { return padding_.sizes(node_.outputs[0]); }
  int64_t rank() const { return std::ssize(input(0).sizes); }
  int64_t axis() const { return static_cast<int64_t>(first_->axis); }
  bool define(const Padded& result) { return padding_.define(node_.outputs[0], result); }

  /// `otherwise` if the input is left out, and nothing if only a run tells it.
  std::optional<Integers> known_list(size_t index, const Integers& otherwise = {}) const {
    if (!node_.has_input(index)) return otherwise;
    if (!input(index).value) return std::nullopt;
    return to_vector<int64_t>(input(index).value);
  }

  std::string joined(const std::vector<std::string>& lists) {
    return writer_.add("Concat", lists, {{"axis", int64_t{0}}});
  }

  bool shape() {
    const std::string before = writer_.sizes(first_->tensor, 0, axis());
    const std::string after = writer_.sizes(first_->tensor, axis() + 1, rank());
    const std::string start = writer_.integers({node_.get<int64_t>("start", 0)});
    const std::string end = writer_.integers({node_.get<int64_t>("end", rank())});
    writer_.add("Slice", {joined({before, first_->count, after}), start, end}, {},
                node_.outputs[0]);
    return true;
  }

  bool size() {
    const std::string before = writer_.product_of_sizes(first_->tensor, 0, axis());
    const std::string after = writer_.product_of_sizes(first_->tensor, axis() + 1, rank());
    const std::string others = writer_.add("Mul", {before, after});
    const std::string size = writer_.add("Mul", {first_->count, others});
    writer_.add("Squeeze", {size, writer_.integers({0})}, {}, node_.outputs[0]);
    return true;
  }

  /// Places that count from the start are the same at the bound.
  bool slice() {
    const std::optional<Integers> starts = known_list(1);
    const std::optional<Integers> ends = known_list(2);
    if (!starts || !ends) return false;
    Integers leading_axes(starts->size());
    std::iota(leading_axes.begin(), leading_axes.end(), 0);
    const std::optional<Integers> axes = known_list(3, leading_axes);
    const std::optional<Integers> steps = known_list(4, Integers(starts->size(), 1));
    if (!axes || !steps) return false;

    Padded result = *first_;
    for (size_t i = 0; i < axes->size(); ++i) {
      if (resolve_axis((*axes)[i], rank()) != first_->axis) continue;
      if ((*starts)[i] < 0 || (*ends)[i] < 0 || (*steps)[i] != 1) return false;
      result.count = sliced_count((*starts)[i], (*ends)[i]);
    }
    std::vector<std::string> inputs = node_.inputs;
    inputs[0] = first_->tensor;
    result.tensor = writer_.add("Slice", inputs);
    return define(result);
  }

  std::string sliced_count(int64_t start, int64_t end) {
    if (start == 0 && end >= INT32_MAX) return first_->count;
    return padding_.once(fmt::format("{} to {} of {}", start, end, first_->count), [&] {
      const std::string up_to_end = writer_.add("Min", {first_->count, writer_.integers({end})});
      if (start == 0) return up_to_end;
      const std::string from_start = writer_.add("Sub", {up_to_end, writer_.integers({start})});
      return writer_.add("Max", {from_start, writer_.integers({0})});
    });
  }

  /// Along the padded axis.
  bool gathering() {
    const Padded* indices = padded_input(1);
    const Sizes& index_sizes = input(1).sizes;
    if (node_.op == "Gather") {
      if (resolve_axis(node_.get<int64_t>("axis", 0), rank()) != first_->axis) return false;
    } else {
      const bool picks_rows = node_.get<int64_t>("batch_dims", 0) == 0 && index_sizes.back().is(1);
      if (!picks_rows || axis() != 0) return false;
    }
    const std::vector inputs{first_->tensor, indices_at_bound()};
    if (!indices) {
      writer_.add(node_.op, inputs, node_.attributes, node_.outputs[0]);
      return true;
    }
    const std::string gathered = writer_.add(node_.op, inputs, node_.attributes);
    return define({gathered, first_->axis + indices->axis, indices->count});
  }

  /// A negative index goes back from the count. One that is out of range stays so, to be reported.
  std::string indices_at_bound() {
    const std::string& name = node_.inputs[1];
    const std::string& count = first_->count;
    return padding_.once(fmt::format("{} below {}", name, count), [&] {
      const Padded* padded = padded_input(1);
      const Attributes to_int64{{"to", to_onnx_type(DataType::int64)}};
      const std::string given = writer_.add("Cast", {padded ? padded->tensor : name}, to_int64);
      const std::string scalar_count = writer_.add("Squeeze", {count});
      const std::string zero = writer_.constant(make_scalar(int64_t{0}));
      const std::string from_end = writer_.add("Add", {given, scalar_count});
      const std::string index =
          writer_.add("Where", {writer_.add("Less", {given, zero}), from_end, given});
      const std::string is_inside =
          writer_.add("And", {writer_.add("GreaterOrEqual", {index, zero}),
                              writer_.add("Less", {index, scalar_count})});
      const std::string outside = writer_.add("Squeeze", {padding_.bound_of(*first_)});
      const std::string checked = writer_.add("Where", {is_inside, index, outside});
      if (!padded) return checked;
      return writer_.add("Where", {padding_.valid_places(name), checked, zero});
    });
  }

  /// `sizes` as a list, with `bound` at `padded_axis`. Nothing unless each of the others is a
  /// number, or another size of the padded first input.
  std::optional<std::string> shape_at_bound(const Sizes& sizes, size_t padded_axis,
                                            const std::string& bound) {
    std::vector<std::string> parts;
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (i == padded_axis) {
        parts.push_back(bound);
      } else if (sizes[i].is_number()) {
        parts.push_back(writer_.integers({sizes[i].number()}));
      } else {
        if (!first_) return std::nullopt;
        const Sizes& own = input(0).sizes;
        const auto is_same = [&](Size size) { return surely_equal(size, sizes[i]); };
        const int64_t source = std::ranges::find_if(own, is_same) - own.begin();
        if (source == rank() || source == axis()) return std::nullopt;
        parts.push_back(writer_.sizes(first_->tensor, source, source + 1));
      }
    }
    return joined(parts);
  }

  /// How many times the first input's count a size is.
  std::optional<int64_t> counts_in(Size size) const {
    const Padded* counted = padding_.counted_by(size);
    if (counted && counted->count == first_->count) return 1;
    const Size count = input(0).sizes[first_->axis];
    if (count.is_number() || size.symbols() != count.symbols()) return std::nullopt;
    if (!surely_divisible(size, count)) return std::nullopt;
    return size.factor() / count.factor();
  }

  /// The padded axis may take in axes that follow it, which keeps the padding at its end.
  bool reshaping() {
    const std::span<const Size> from = input(0).sizes;
    const std::span<const Size> to = output_sizes();
    const auto is_counted = [&](Size size) { return counts_in(size).has_value(); };
    const size_t new_axis = std::ranges::find_if(to, is_counted) - to.begin();
    if (new_axis == to.size()) return false;
    const int64_t factor = *counts_in(to[new_axis]);
    const Size slice_size = product_of(to.subspan(new_axis + 1)) * factor;
    if (!surely_equal(product_of(from.first(axis())), product_of(to.first(new_axis)))) return false;
    if (!surely_equal(product_of(from.subspan(axis() + 1)), slice_size)) return false;

    const std::string bound = multiplied(padding_.bound_of(*first_), factor);
    const std::optional<std::string> shape = shape_at_bound(output_sizes(), new_axis, bound);
    if (!shape) return false;
    const std::string reshaped =
        writer_.add("Reshape", {first_->tensor, *shape}, {{"allowzero", int64_t{1}}});
    return define({reshaped, new_axis, multiplied(first_->count, factor), first_->filling});
  }

  std::string multiplied(const std::string& list, int64_t factor) {
    if (factor == 1) return list;
    return padding_.once(fmt::format("{} times {}", factor, list),
                         [&] { return writer_.add("Mul", {list, writer_.integers({factor})}); });
  }

  /// The first of the sizes that is a count, or their number.
  size_t counted_axis(const Sizes& sizes) const {
    const auto is_counted = [&](Size size) { return padding_.counted_by(size) != nullptr; };
    return std::ranges::find_if(sizes, is_counted) - sizes.begin();
  }

  bool constant_of_shape() {
    const size_t new_axis = counted_axis(output_sizes());
    if (new_axis == output_sizes().size()) return false;
    const Padded& model = *padding_.counted_by(output_sizes()[new_axis]);
    const auto shape = shape_at_bound(output_sizes(), new_axis, padding_.bound_of(model));
    if (!shape) return false;
    return define({writer_.add(node_.op, {*shape}, node_.attributes), new_axis, model.count});
  }

  bool expansion() {
    std::optional<Sizes> wanted = listed_sizes(input(1));
    if (!wanted) return false;
    const size_t new_rank = output_sizes().size();
    wanted->insert(wanted->begin(), new_rank - wanted->size(), 1);
    const size_t added_axes = new_rank - rank();
    const size_t new_axis = first_ ? first_->axis + added_axes : counted_axis(*wanted);
    if (new_axis == new_rank) return false;

    const Size size = (*wanted)[new_axis];
    const Padded& model = first_ ? *first_ : *padding_.counted_by(size);
    const bool fits = first_ ? size.is(1) || counts_in(size) == 1
                             : new_axis < added_axes || input(0).sizes[new_axis - added_axes].is(1);
    if (!fits) return false;
    const auto shape = shape_at_bound(*wanted, new_axis, padding_.bound_of(model));
    if (!shape) return false;
    const std::string& x = first_ ? first_->tensor : node_.inputs[0];
    return define({writer_.add("Expand", {x, *shape}), new_axis, model.count});
  }

  /// The numbers below a count.
  bool range() {
    if (input(1).type != DataType::int64) return false;
    if (known_list(0) != Integers{0} || known_list(2) != Integers{1}) return false;
    const std::optional<Sizes> limit = listed_sizes(input(1));
    const Padded* model = limit ? padding_.counted_by(limit->front()) : nullptr;
    return model && define({padding_.numbers_below(padding_.bound_of(*model)), 0, model->count});
  }

  /// As detectors fill up their results. At the bound it adds less, or crops.
  bool padding_to_a_number() {
    const Size target = output_sizes()[first_->axis];
    const bool is_plain = node_.get<std::string>("mode", "constant") == "constant";
    if (!target.is_number() || !is_plain || node_.has_input(3)) return false;
    const Tensor fill = node_.has_input(2) ? input(2).value : make_scalar(0.0f);
    std::optional<Sizes> pads = listed_sizes(input(1));
    if (!fill || fill.size() != 1 || !pads) return false;
    const double filling = to_vector<double>(fill)[0];
    if (!is_floating(fill.type()) && std::abs(filling) >= 0x1p53) return false;
    const size_t at_end = rank() + axis();
    (*pads)[at_end] = 0;
    if (!are_numbers(*pads) || (*pads)[axis()].number() < 0) return false;

    const std::string room = writer_.integers({(target - (*pads)[axis()]).number()});
    const std::string added = writer_.add("Sub", {room, padding_.bound_of(*first_)});
    std::vector<std::string> inputs = node_.inputs;
    inputs[0] = padding_.filled(node_.inputs[0], filling);
    inputs[1] = *shape_at_bound(*pads, at_end, added);
    writer_.add("Pad", inputs, {}, node_.outputs[0]);
    return true;
  }

  Padding& padding_;
  GraphWriter& writer_;
  const Node& node_;
  /// Null unless the first input is padded.
  const Padded* first_;
};

}  // namespace

bool write_by_count(Padding& padding, const Node& node) {
  return CountingRule(padding, node).write();
}

}  // namespace ingot
