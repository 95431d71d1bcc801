// Div and Mod of integers, where a divisor of 0 is an error.
#include <algorithm>

#include "core/types.h"
#include "lower/formula.h"
#include "lower/rules/selection.h"

namespace ingot {
namespace {

/// Kernels report no fault but an index out of range. So each divisor picks from a table of one 0,
/// which it misses if it is 0 itself.
View emit_divisor_check(StepBuilder& builder, const View& divisor) {
  Formula f(builder, divisor.shape);
  const View is_zero = f.emit(equal(f.read(divisor), 0).cast(DataType::int64));
  const View zeros = emit_scaled_indices(builder, is_zero, 1, 0);
  builder.step_list().index_checks.back().complaint = "an integer is divided by zero";
  return zeros;
}

Symbol checked_divisor(StepBuilder& builder, Formula& f) {
  const Tensor& known = builder.inputs()[1].value;
  if (known && std::ranges::count(to_vector<int64_t>(known), 0) == 0) return f.input(1);
  const View divisor = builder.input(1);
  const Symbol zero = f.read(emit_divisor_check(builder, divisor)).cast(divisor.type);
  return f.read(divisor) + zero;
}

bool lower_integer_division(StepBuilder& builder) {
  const Node& node = builder.node();
  Formula f(builder, builder.output().shape);
  const Symbol x = f.input(0);
  const Symbol y = checked_divisor(builder, f);
  Symbol result = x / y;
  if (node.op == "Mod") result = x - result * y;
  if (node.op == "Mod" && node.get<int64_t>("fmod", 0) == 0) {
    // The remainder takes the divisor's sign.
    const Symbol has_other_sign = select(y < 0, 0 < result, result < 0);
    result = select(has_other_sign, result + y, result);
  }
  builder.set_output(f.emit(result));
  return true;
}

}  // namespace

void add_integer_division_rules(Rules& rules) {
  for (const char* op : {"Div", "Mod"})
    rules[op] = [on_reals = rules[op]](StepBuilder& builder) {
      if (!is_floating(builder.inputs()[0].type)) return lower_integer_division(builder);
      return on_reals && on_reals(builder);
    };
}

}  // namespace ingot
