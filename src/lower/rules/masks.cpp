// Operators that choose each element by its position.
#include <numeric>

#include "core/shape.h"
#include "core/types.h"
#include "lower/formula.h"
#include "lower/rules/rules.h"

namespace ingot {
namespace {

/// Float32 counts exactly up to here, and every backend compares it.
constexpr int64_t kMostPositions = 1 << 23;

/// The numbers from 0 to `count`, along an axis that has `later_axes` after it.
Symbol positions_along(Formula& f, int64_t count, size_t later_axes) {
  Shape shape(later_axes + 1, 1);
  shape[0] = count;
  const Tensor numbers(DataType::float32, shape);
  std::iota(numbers.data<float>(), numbers.data<float>() + count, 0.0f);
  return f.constant(numbers);
}

bool lower_trilu(StepBuilder& builder) {
  const View x = builder.input(0);
  const int64_t rows = x.shape[x.rank() - 2];
  const int64_t columns = x.shape.back();
  if (std::max(rows, columns) > kMostPositions) return false;
  Formula f(builder, x.shape);
  const Symbol value = f.read(x);
  const Symbol column = positions_along(f, columns, 0);
  const Symbol diagonal = column - positions_along(f, rows, 1);
  const Symbol edge =
      builder.node().has_input(1) ? f.input(1).cast(DataType::float32) : diagonal.like(0);
  const bool keeps_upper = builder.node().get<int64_t>("upper", 1) != 0;
  const Symbol is_kept = keeps_upper ? edge <= diagonal : diagonal <= edge;
  builder.set_output(f.emit(select(is_kept, value, value.like(0)), builder.type_after(x)));
  return true;
}

bool lower_one_hot(StepBuilder& builder) {
  const Shape& shape = builder.output().shape;
  const size_t axis = resolve_axis(builder.node().get<int64_t>("axis", -1), shape.size());
  const int64_t depth = shape[axis];
  if (depth > kMostPositions) return false;
  Shape spread = shape;
  spread[axis] = 1;
  const View indices = builder.reshape(builder.input(0), spread);
  const View values = builder.input(2);

  Formula f(builder, shape);
  Symbol index = f.read(indices).cast(DataType::float32);
  if (is_real(builder))
    index = select(index < 0, index.apply(Function::ceil), index.apply(Function::floor));
  index = select(index < 0, index + static_cast<double>(depth), index);
  const Symbol is_hot = equal(index, positions_along(f, depth, shape.size() - 1 - axis));
  const Symbol cold = f.read(values.sliced(0, 0, 1));
  const Symbol hot = f.read(values.sliced(0, 1, 1));
  builder.set_output(f.emit(select(is_hot, hot, cold)));
  return true;
}

/// The shape rule has refused training. A mask is left to the reference.
bool lower_dropout(StepBuilder& builder) {
  if (!builder.has_one_output()) return false;
  builder.set_output(builder.input(0));
  return true;
}

}  // namespace

void add_mask_rules(Rules& rules) {
  rules["Dropout"] = lower_dropout;
  rules["OneHot"] = lower_one_hot;
  rules["Trilu"] = lower_trilu;
}

}  // namespace ingot
