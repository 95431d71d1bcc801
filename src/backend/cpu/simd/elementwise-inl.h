// A loop over a block for each Operation. Truth values are 0 and 1.
namespace ingot::cpu::HWY_NAMESPACE {

template <Operation kOperation>
HWY_INLINE Vector compute(Vector a, Vector b, Vector c) {
  using enum Operation;
  const Vector zero = splat(0), one = splat(1);
  if constexpr (kOperation == copy) return a;
  if constexpr (kOperation == is_nonzero) return hn::IfThenZeroElse(a == zero, one);
  if constexpr (kOperation == round_to_half) return HWY_NAMESPACE::round_to_half(a);
  if constexpr (kOperation == saturate_int8) return hn::Round(HWY_NAMESPACE::clamp(a, -128, 127));
  if constexpr (kOperation == saturate_uint8) return hn::Round(HWY_NAMESPACE::clamp(a, 0, 255));
  if constexpr (kOperation == neg) return hn::Neg(a);
  if constexpr (kOperation == abs) return hn::Abs(a);
  if constexpr (kOperation == floor) return hn::Floor(a);
  if constexpr (kOperation == ceil) return hn::Ceil(a);
  if constexpr (kOperation == round) return hn::Round(a);
  if constexpr (kOperation == sqrt) return hn::Sqrt(a);
  if constexpr (kOperation == exp) return HWY_NAMESPACE::exp(a);
  if constexpr (kOperation == log) return HWY_NAMESPACE::log(a);
  if constexpr (kOperation == erf) return HWY_NAMESPACE::erf(a);
  if constexpr (kOperation == tanh) return HWY_NAMESPACE::tanh(a);
  if constexpr (kOperation == sigmoid) return HWY_NAMESPACE::sigmoid(a);
  if constexpr (kOperation == softplus) return HWY_NAMESPACE::softplus(a);
  if constexpr (kOperation == sin) return sine<0>(a, scalar_sin);
  if constexpr (kOperation == cos) return sine<1>(a, scalar_cos);
  if constexpr (kOperation == silu) return HWY_NAMESPACE::silu(a);
  if constexpr (kOperation == gelu) return HWY_NAMESPACE::gelu(a);
  if constexpr (kOperation == add) return a + b;
  if constexpr (kOperation == sub) return a - b;
  if constexpr (kOperation == mul) return a * b;
  if constexpr (kOperation == div) return a / b;
  if constexpr (kOperation == pow) return lane_by_lane(a, b, scalar_pow);
  if constexpr (kOperation == min) return smaller(a, b);
  if constexpr (kOperation == max) return larger(a, b);
  if constexpr (kOperation == less) return hn::IfThenElseZero(a < b, one);
  if constexpr (kOperation == less_equal) return hn::IfThenElseZero(a <= b, one);
  if constexpr (kOperation == equal) return hn::IfThenElseZero(a == b, one);
  if constexpr (kOperation == leaky) return hn::IfThenElse(a < zero, a * b, a);
  if constexpr (kOperation == clamp) return at_most(at_least(a, b), c);
  if constexpr (kOperation == select) return hn::IfThenElse(a == zero, c, b);
  if constexpr (kOperation == sub_mul) return (a - b) * c;
  if constexpr (kOperation == mul_add) return hn::MulAdd(a, b, c);
}

template <Operation kOperation>
INGOT_INTERLEAVED void over_four_rows(Rows x, int64_t columns, float* out, int64_t out_pitch) {
  each_vector(columns, [&](int64_t column, auto count) INGOT_INLINE {
    Vector values[4];
    INGOT_UNROLL for (int i = 0; i < 4; ++i) values[i] = load(x.data + i * x.pitch + column, count);
    INGOT_UNROLL for (Vector& value : values) value = compute<kOperation>(value, value, value);
    INGOT_UNROLL for (int i = 0; i < 4; ++i) store(values[i], out + i * out_pitch + column, count);
  });
}

template <Operation kOperation>
void over_block(const std::array<Argument, 3>& arguments, int64_t rows, int64_t columns, float* out,
                int64_t out_pitch) {
  const Argument a = arguments[0], b = arguments[1], c = arguments[2];
  for (int64_t row = 0; row < rows; ++row)
    each_vector(columns, [&](int64_t column, auto count) INGOT_INLINE {
      auto read = [&](const Argument& x) INGOT_INLINE {
        return load(x.data + row * x.pitch + column * x.step, count);
      };
      const Vector first = read(a), second = kOperation >= Operation::add ? read(b) : first;
      const Vector third = kOperation >= Operation::select ? read(c) : first;
      store(compute<kOperation>(first, second, third), out + row * out_pitch + column, count);
    });
}

/// For functions that are one long chain of dependent instructions. A core cannot look far enough
/// ahead to overlap such chains by itself, so four are interleaved.
template <Operation kOperation>
void over_block_interleaved(const std::array<Argument, 3>& arguments, int64_t rows, int64_t columns,
                            float* out, int64_t out_pitch) {
  const Argument x = arguments[0];
  if (x.step == 0) return over_block<kOperation>(arguments, rows, columns, out, out_pitch);
  int64_t row = 0;
  for (; row + 4 <= rows; row += 4)
    over_four_rows<kOperation>({x.data + row * x.pitch, x.pitch}, columns, out + row * out_pitch,
                               out_pitch);
  // The other rows go in quarters, and what those leave goes plainly.
  const int64_t quarter = columns / (4 * kLanes) * kLanes, done = 4 * quarter;
  for (; row < rows; ++row) {
    const float* const from = x.data + row * x.pitch;
    float* const to = out + row * out_pitch;
    over_four_rows<kOperation>({from, quarter}, quarter, to, quarter);
    over_block<kOperation>({{{from + done, 0, 1}}}, 1, columns - done, to + done, 0);
  }
}

template <size_t... kOperations>
constexpr auto elementwise_loops(std::index_sequence<kOperations...>) {
  return std::array<Elementwise, sizeof...(kOperations)>{
      over_block<static_cast<Operation>(kOperations)>...};
}

Elementwise elementwise(Operation operation) {
  static constexpr auto kLoops =
      elementwise_loops(std::make_index_sequence<static_cast<size_t>(Operation::mul_add) + 1>());
  if (operation == Operation::sigmoid) return over_block_interleaved<Operation::sigmoid>;
  if (operation == Operation::tanh) return over_block_interleaved<Operation::tanh>;
  if (operation == Operation::silu) return over_block_interleaved<Operation::silu>;
  if (operation == Operation::gelu) return over_block_interleaved<Operation::gelu>;
  return kLoops[static_cast<size_t>(operation)];
}

void weighted_sum(const float* const* rows, const float* weights, int64_t count, int64_t columns,
                  float* out) {
  each_vector(columns, [&](int64_t column, auto lanes) INGOT_INLINE {
    Vector sum = splat(0);
    for (int64_t i = 0; i < count; ++i)
      sum = hn::MulAdd(splat(weights[i]), load(rows[i] + column, lanes), sum);
    store(sum, out + column, lanes);
  });
}

void sum_rows(Rows x, const float* weights, int64_t count, int64_t columns,
              const Destination& destination) {
  const Destination out = destination;
  auto vectors = [&]<int kCount>(int64_t column, auto lanes) INGOT_INLINE {
    Vector sums[kCount];
    INGOT_UNROLL for (Vector& sum : sums) sum = splat(0);
    for (int64_t row = 0; row < count; ++row) {
      const float* const from = x.data + row * x.pitch + column;
      INGOT_UNROLL for (int v = 0; v < kCount; ++v)
          add_product(sums[v], splat(weights[row]), load(from + v * kLanes, lanes));
    }
    INGOT_UNROLL for (int v = 0; v < kCount; ++v)
        finish(sums[v], out, 0, column + v * kLanes, lanes);
  };
  int64_t done = 0;
  for (; done + 4 * kLanes <= columns; done += 4 * kLanes)
    vectors.template operator()<4>(done, Whole{});
  each_vector(columns - done, [&](int64_t offset, auto lanes) INGOT_INLINE {
    vectors.template operator()<1>(done + offset, lanes);
  });
}

void blend_rows(const RowBlend& given, const Destination& destination) {
  const RowBlend blend = given;
  const Destination out = destination;
  for (int64_t row = 0; row < blend.rows; ++row) {
    const int32_t* const positions = blend.positions ? blend.positions + row * blend.taps : nullptr;
    const auto send = [&](const auto& value_at) INGOT_INLINE {
      each_vector(blend.columns, [&](int64_t column, auto lanes) INGOT_INLINE {
        finish(value_at(column, lanes), out, row, column, lanes);
      });
    };
    if (!positions || positions[0] < 0) {
      send([&](int64_t, auto) INGOT_INLINE { return splat(blend.fill); });
    } else if (blend.line_count == 1 && blend.taps == 1) {
      const float* const source = blend.lines[0] + positions[0] * blend.pitch;
      send([&](int64_t column, auto lanes) INGOT_INLINE { return load(source + column, lanes); });
    } else {
      send([&](int64_t column, auto lanes) INGOT_INLINE {
        Vector sum = splat(0);
        for (int64_t tap = 0; tap < blend.taps; ++tap) {
          const int64_t at = std::max(positions[tap], 0) * blend.pitch + column;
          Vector across = splat(blend.line_weights[0]) * load(blend.lines[0] + at, lanes);
          for (int64_t i = 1; i < blend.line_count; ++i)
            add_product(across, splat(blend.line_weights[i]), load(blend.lines[i] + at, lanes));
          add_product(sum, splat(blend.taps > 1 ? blend.weights[row * blend.taps + tap] : 1),
                      across);
        }
        return sum;
      });
    }
  }
}

}  // namespace ingot::cpu::HWY_NAMESPACE
