// Rounding to bfloat16, float8 or float4, in float32 arithmetic.
#include <cmath>
#include <limits>

#include "lower/formula.h"
#include "lower/rules/rules.h"
#include "ops/onnx_types.h"
#include "ops/shapes.h"

namespace ingot {
namespace {

/// Veltkamp's splitting, which takes ties to even. Its one product is exact, so a fused
/// multiply-add changes nothing.
Symbol leading_bits(Symbol x, int mantissa_bits) {
  const int dropped = std::numeric_limits<float>::digits - 1 - mantissa_bits;
  const Symbol spread = x * std::ldexp(1.0, dropped) + x;
  return spread - (spread - x);
}

/// As if the format's exponent had no upper limit. `x` is finite.
Symbol nearest_in(const RealFormat& format, Symbol x) {
  const bool has_range_of_float32 = format.exponent_bits == 8;
  if (has_range_of_float32) {
    // The splitting would overflow on the largest numbers.
    const Symbol scale = select(0x1p64 < abs(x), x.like(0x1p-32), x.like(1));
    return leading_bits(x * scale, format.mantissa_bits) / scale;
  }
  const double step = std::ldexp(format.least_normal(), -format.mantissa_bits);
  const Symbol subnormal = round(x * (1 / step)) * step;
  return select(abs(x) < format.least_normal(), subnormal, leading_bits(x, format.mantissa_bits));
}

bool lower_round_to_type(StepBuilder& builder) {
  const DataType type = from_onnx_type(builder.node().get<int64_t>("to"));
  if (!is_floating(type) || type == DataType::float8_e8m0fnu) return false;
  const RealFormat format = format_of(type);
  const bool saturates = ops::rounding_of(builder.node()).saturates_in(type);
  const double largest = format.largest();
  const double limit =
      saturates ? largest : std::min<double>(2 * largest, std::numeric_limits<float>::max());

  Formula f(builder, builder.output().shape);
  if (limit > Half::kMax) f.widen();
  const Symbol x = f.input(0).cast(DataType::float32);
  Symbol y = nearest_in(format, min(max(x, -limit), limit));
  if (!saturates) {
    const bool has_infinity = format.specials == RealFormat::Specials::as_ieee;
    y = select(largest < abs(y), y * (has_infinity ? INFINITY : NAN), y);
  }
  builder.set_output(f.emit(y));
  return true;
}

/// Where tensor cores may take it, the result is held as float8 too. What nothing reads is dropped.
bool lower_round_to_float8(StepBuilder& builder) {
  const RealFormat format = format_of(kFloat8.factor);
  const float scale = builder.node().get<float>("scale", 1);
  Formula f(builder, builder.output().shape);
  if (scale * format.largest() > Half::kMax) f.widen();
  const Symbol steps = min(max(f.input(0) / scale, -format.largest()), format.largest());
  builder.set_output(f.emit(nearest_in(format, steps) * scale));

  // They add up with fewer bits than float32 has.
  if (!is_half_width(builder.real_type()) || !builder.backend().computes_in(kFloat8)) return true;
  Formula packing(builder, builder.output().shape);
  const View packed = packing.emit(packing.input(0) * (1 / double{scale}), kFloat8.factor);
  builder.set_output(Quantized{packed, {scale}});
  return true;
}

}  // namespace

void add_rounding_rules(Rules& rules) {
  rules["RoundToFloat8"] = lower_round_to_float8;
  rules["RoundToType"] = lower_round_to_type;
}

}  // namespace ingot
