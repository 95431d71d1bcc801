// The kinds of number that a matrix product works in. Each has the same shape: a 32-bit word of A
// is broadcast, and multiplied by `kParts` vectors of B. Integers travel as the bits of floats.
namespace ingot::cpu::HWY_NAMESPACE {

struct FloatArithmetic {
  static constexpr bool kIsInteger = false;
  static constexpr int kParts = 1;

  static HWY_INLINE Vector part_of(Vector word, int) { return word; }
  static HWY_INLINE void accumulate(Vector& sum, Vector a, Vector b) { add_product(sum, a, b); }
};

/// Four unsigned bytes times four signed ones, in one instruction where there is VNNI. Highway 1.0
/// has no such operation.
struct QuadArithmetic {
  static constexpr bool kIsInteger = true;
  static constexpr int kParts = 1;

  static HWY_INLINE Vector part_of(Vector word, int) { return word; }
  static HWY_INLINE void accumulate(Vector& sum, Vector a, Vector b) {
#if HWY_TARGET == HWY_AVX3
    auto raw = sum.raw;
    asm("vpdpbusd %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
    sum.raw = raw;
#elif HWY_TARGET == HWY_AVX2
    auto raw = sum.raw;
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(raw) : "x"(a.raw), "x"(b.raw));
    sum.raw = raw;
#else
    const auto inputs = std::bit_cast<std::array<uint8_t, 4 * kLanes> >(a.raw);
    const auto weights = std::bit_cast<std::array<int8_t, 4 * kLanes> >(b.raw);
    auto totals = std::bit_cast<std::array<int32_t, kLanes> >(sum.raw);
    for (size_t i = 0; i < inputs.size(); ++i) totals[i / 4] += inputs[i] * weights[i];
    sum.raw = std::bit_cast<decltype(sum.raw)>(totals);
#endif
  }
};

#if HWY_TARGET == HWY_SCALAR
using IntegerArithmetic = QuadArithmetic;
#else
/// The even bytes, then the odd ones, times pairs of 16-bit weights. Multiplying the bytes as they
/// are would be faster, but x86 saturates those sums at 16 bits.
struct IntegerArithmetic {
  static constexpr bool kIsInteger = true;
  static constexpr int kParts = 2;

  static HWY_INLINE Vector part_of(Vector word, int part) {
    const hn::Repartition<uint16_t, decltype(kFloats)> halves;
    const auto bits = hn::BitCast(halves, word);
    return hn::BitCast(kFloats,
                       part == 0 ? hn::And(bits, hn::Set(halves, 0xFF)) : hn::ShiftRight<8>(bits));
  }
  static HWY_INLINE void accumulate(Vector& sum, Vector a, Vector b) {
    auto raw = sum.raw, spare = raw;
#if HWY_TARGET == HWY_NEON
    auto high = raw;
    asm volatile(
        "smull %1.4s, %3.4h, %4.4h; smull2 %2.4s, %3.8h, %4.8h; addp %1.4s, %1.4s, %2.4s; add "
        "%0.4s, %0.4s, %1.4s"
        : "+w"(raw), "=&w"(spare), "=&w"(high)
        : "w"(a.raw), "w"(b.raw));
#else
    asm volatile("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
                 : "+v"(raw), "=&v"(spare)
                 : "v"(a.raw), "v"(b.raw));
#endif
    sum.raw = raw;
  }
};
#endif

}  // namespace ingot::cpu::HWY_NAMESPACE
