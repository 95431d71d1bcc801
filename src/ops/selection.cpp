#include <cmath>
#include <numeric>

#include "ops/arrays.h"

namespace ingot::ops {
namespace {

/// A total order, which sorting needs: a NaN is above every number.
template <class T>
bool is_below(T a, T b) {
  return a < b || (std::isnan(b) && !std::isnan(a));
}

/// The numbers below `count`, of which the first `sorted` are in order. Equals keep their order.
Ints ranking(int64_t count, int64_t sorted,
             const std::function<bool(int64_t, int64_t)>& comes_before) {
  Ints order(count);
  std::iota(order.begin(), order.end(), 0);
  std::partial_sort(order.begin(), order.begin() + sorted, order.end(), [&](int64_t a, int64_t b) {
    return a < b ? !comes_before(b, a) : a > b && comes_before(a, b);
  });
  return order;
}

Types top_k_types(const ShapeCall& call) {
  const size_t axis = call.axis(-1);
  const Size k = call.listed_size(1);
  Sizes sizes = call.sizes(0);
  if (surely_less(k, 0) || surely_less(sizes[axis], k))
    fail("cannot take the top {} of {}", k.number(), to_string(Sizes{sizes[axis]}));
  sizes[axis] = k;
  return {{call.type(0), sizes}, {DataType::int64, sizes}};
}

Results top_k(const Call& call) {
  const size_t axis = call.axis(-1);
  const int64_t k = call.integer(1);
  const bool largest = call.flag("largest", true);
  Ints winners;
  with_wide_type(call.type(0), [&]<class T>(T) {
    const Tensor rows = to_rows(call.value(0).cast(type_of<T>()), {axis});
    for (int64_t i = 0; i < rows.shape()[0]; ++i) {
      const std::span<T> x = row<T>(rows, i);
      const Ints order = ranking(std::ssize(x), k, [&](int64_t a, int64_t b) {
        return largest ? is_below(x[b], x[a]) : is_below(x[a], x[b]);
      });
      winners.insert(winners.end(), order.begin(), order.begin() + k);
    }
  });
  const Tensor indices = from_rows(make_vector(winners), call.output_shape(), {axis});
  return {
      compute("GatherElements", {call.value(0), indices}, {{"axis", static_cast<int64_t>(axis)}}),
      indices};
}

Types non_zero_types(const ShapeCall& call) {
  return {{DataType::int64, {std::ssize(call.sizes(0)), call.unknown_size()}}};
}

Results non_zero(const Call& call) {
  const Tensor x = call.value(0).cast(DataType::boolean);
  Ints found;
  Shape at(call.rank(0));
  int64_t count = 0;
  for (const bool is_set : elements<bool>(x)) {
    if (is_set) found.insert(found.end(), at.begin(), at.end());
    count += is_set;
    advance(at, x.shape());
  }
  return {transposed(make_tensor({count, std::ssize(at)}, found), {1, 0})};
}

Types compact_types(const ShapeCall& call) {
  return {{DataType::int64, {count_of(call.sizes(0))}}, {DataType::int64, {1}}};
}

/// The flat positions of the elements that are set, followed by zeros; and how many are set.
Results compact(const Call& call) {
  const Tensor& mask = call.value(0);
  Ints positions = to_vector<int64_t>(compute("NonZero", {mask.reshaped({mask.size()})}));
  const Ints count{std::ssize(positions)};
  positions.resize(mask.size());
  return {make_vector(positions), make_vector(count)};
}

/// The first input and the axis to work along. Without the attribute, the input is taken as flat.
std::pair<Tensor, size_t> along_optional_axis(const Call& call) {
  const Tensor& x = call.value(0);
  if (call.node.has("axis")) return {x, call.axis(0)};
  return {x.reshaped({x.size()}), 0};
}

/// The first input with `count` slices left along that axis.
SymbolicType selected_slices(const ShapeCall& call, Size count) {
  if (!call.node.has("axis")) return {call.type(0), {count}};
  Sizes sizes = call.sizes(0);
  sizes[call.axis(0)] = count;
  return {call.type(0), sizes};
}

Types compress_types(const ShapeCall& call) { return {selected_slices(call, call.unknown_size())}; }

Results compress(const Call& call) {
  call.expect_rank(1, 1);
  const auto [x, axis] = along_optional_axis(call);
  const Ints kept = to_vector<int64_t>(compute("NonZero", {call.value(1)}));
  if (!kept.empty() && kept.back() >= x.shape()[axis])
    fail("the condition selects entry {} of {}", kept.back(), x.shape()[axis]);
  return {taken(x, axis, kept)};
}

/// For each row, the first row that equals it. Those first rows go to `firsts`, in ascending order
/// of value.
template <class T>
Ints first_equal_rows(const Tensor& rows, Ints& firsts) {
  const auto is_less = [&](int64_t a, int64_t b) {
    return std::ranges::lexicographical_compare(row<T>(rows, a), row<T>(rows, b), is_below<T>);
  };
  const int64_t count = rows.shape()[0];
  Ints first_equal(count);
  for (const int64_t i : ranking(count, count, is_less)) {
    if (firsts.empty() || is_less(firsts.back(), i)) firsts.push_back(i);
    first_equal[i] = firsts.back();
  }
  return first_equal;
}

Types unique_types(const ShapeCall& call) {
  const Size distinct = call.unknown_size();
  const Size all = call.node.has("axis") ? call.sizes(0)[call.axis(0)] : count_of(call.sizes(0));
  const SymbolicType for_each_distinct{DataType::int64, {distinct}};
  return {selected_slices(call, distinct),
          for_each_distinct,
          {DataType::int64, {all}},
          for_each_distinct};
}

Results unique(const Call& call) {
  const auto [x, axis] = along_optional_axis(call);
  std::vector<size_t> others = axis_range(0, x.shape().size());
  std::erase(others, axis);
  const Tensor rows = to_rows(x, others);
  Ints firsts;
  Ints inverse = with_wide_type(rows.type(), [&]<class T>(T) {
    return first_equal_rows<T>(rows.cast(type_of<T>()), firsts);
  });
  if (!call.flag("sorted", true)) std::ranges::sort(firsts);
  Ints place(inverse.size());
  Ints counts(firsts.size());
  for (int64_t i = 0; i < std::ssize(firsts); ++i) place[firsts[i]] = i;
  for (int64_t& entry : inverse) ++counts[entry = place[entry]];
  return {taken(x, axis, firsts), make_vector(firsts), make_vector(inverse), make_vector(counts)};
}

}  // namespace

std::vector<Operator> selection_operators() {
  return {
      {"TopK", "X:number K!:index", "Values? Indices?", "axis:int largest:flag sorted:flag",
       top_k_types, top_k},
      {"NonZero", "X:any", "Y", "", non_zero_types, non_zero, Dependence::shapes_from_data},
      {"Compress", "input:any condition:bool", "output", "axis:int", compress_types, compress,
       Dependence::shapes_from_data},
      {"Compact", "mask:bool", "positions count", "", compact_types, compact},
      {"Unique", "X:any", "Y indices? inverse_indices? counts?", "axis:int sorted:flag",
       unique_types, unique, Dependence::shapes_from_data},
  };
}

}  // namespace ingot::ops
