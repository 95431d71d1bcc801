// The kinds of number that a matrix product works in. Each has the same shape: a 32-bit word of A
// is broadcast, and multiplied by `kParts` vectors of B. Integers travel as the bits of floats.
namespace ingot::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_NEON
// An assembler takes newer instructions by name only in a file that may use them everywhere. So
// they are encoded here, with a symbol for the number of each register.
asm(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
    ".equ .Lnumber_of_v\\n, \\n\n"
    ".endr");

enum class ArmProduct { sdot = 0x4E809400, smmla = 0x4E80A400 };

template <ArmProduct kInstruction>
HWY_INLINE float32x4_t plus_product(float32x4_t sums, float32x4_t a, float32x4_t b) {
  asm volatile(".inst %c3 + .Lnumber_of_%0 + (.Lnumber_of_%1 << 5) + (.Lnumber_of_%2 << 16)"
               : "+w"(sums)
               : "w"(a), "w"(b), "i"(kInstruction));
  return sums;
}
#endif

/// Bytes that were taken out of a word of A.
struct ExcessWord {
  static constexpr int64_t kWords = 2;
  static constexpr int32_t kEndOfList = -1;

  int32_t position = kEndOfList;
  uint32_t bytes = 0;
};

/// What an arithmetic has unless it says otherwise.
struct WholeWords {
  static constexpr Packing kPacking = Packing::quads;
  static constexpr bool kIsInteger = true;
  /// If so, the sums are stored as they are, and panels are whole.
  static constexpr bool kIsRaw = false;
  /// If so, each row of A has a list of `ExcessWord`s, from a vector after its end on.
  static constexpr bool kHasExcessWords = false;
  static constexpr int kParts = 1;
  /// How many words of A one `accumulate` takes.
  static constexpr int kWordsAtOnce = 1;
  static constexpr int kTileRows = PanelProduct::kTileRows;

  static HWY_INLINE Vector part_of(Vector word, int) { return word; }
};

struct FloatArithmetic : WholeWords {
  static constexpr Packing kPacking = Packing::floats;
  static constexpr bool kIsInteger = false;

  static HWY_INLINE void accumulate(Vector& sum, Vector a, Vector b) { add_product(sum, a, b); }
};

#if HWY_TARGET == HWY_AVX3
/// For a panel whose last vector is at most half full, as with 24 channels. Zen 4 multiplies half a
/// vector in half the time.
struct ShortTailArithmetic : FloatArithmetic {
  static HWY_INLINE void accumulate_tail(Vector& sum, Vector a, Vector b) {
    auto raw = sum.raw;
    asm("vfmadd231ps %t2, %t1, %t0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
    sum.raw = raw;
  }
};
#endif

/// Four bytes times four signed ones, in one instruction: VNNI's, whose bytes are unsigned, or
/// Arm's dot product, whose bytes are signed. Highway 1.0 has no such operation.
struct QuadArithmetic : WholeWords {
  static HWY_INLINE void accumulate(Vector& sum, Vector a, Vector b) {
#if HWY_TARGET == HWY_AVX3
    auto raw = sum.raw;
    asm("vpdpbusd %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
    sum.raw = raw;
#elif HWY_TARGET == HWY_AVX2
    auto raw = sum.raw;
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(raw) : "x"(a.raw), "x"(b.raw));
    sum.raw = raw;
#elif HWY_TARGET == HWY_NEON
    sum.raw = plus_product<ArmProduct::sdot>(sum.raw, a.raw, b.raw);
#else
    const auto inputs = std::bit_cast<std::array<uint8_t, 4 * kLanes> >(a.raw);
    const auto weights = std::bit_cast<std::array<int8_t, 4 * kLanes> >(b.raw);
    auto totals = std::bit_cast<std::array<int32_t, kLanes> >(sum.raw);
    for (size_t i = 0; i < inputs.size(); ++i) totals[i / 4] += inputs[i] * weights[i];
    sum.raw = std::bit_cast<decltype(sum.raw)>(totals);
#endif
  }
};

#if HWY_TARGET == HWY_AVX2
/// The same in three instructions, of which the first saturates each pair's sum at 16 bits. So the
/// weights must be tame.
struct TameArithmetic : WholeWords {
  static constexpr Packing kPacking = Packing::tame_quads;
  static_assert(ExcessRow::kColumns == kLanes);
  /// These stay in memory, as the tile takes all the registers.
  alignas(32) static constexpr std::array<int16_t, 16> kOnes = {1, 1, 1, 1, 1, 1, 1, 1,
                                                                1, 1, 1, 1, 1, 1, 1, 1};

  static HWY_INLINE void accumulate(Vector& sum, Vector a, Vector b) {
    auto raw = sum.raw, spare = raw;
    asm volatile("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
                 : "+x"(raw), "=&x"(spare)
                 : "x"(a.raw), "x"(b.raw), "m"(kOnes));
    sum.raw = raw;
  }
};
#endif

#if HWY_TARGET == HWY_SCALAR
using IntegerArithmetic = QuadArithmetic;
#else
/// The even bytes, then the odd ones, times pairs of 16-bit weights, which is exact for any.
struct IntegerArithmetic : WholeWords {
  static constexpr Packing kPacking = Packing::widened_quads;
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

/// Two 16-bit integers times two.
template <bool kHasVnni>
struct ShortArithmetic : WholeWords {
  static constexpr bool kIsRaw = true;

  static HWY_INLINE void accumulate(Vector& sum, Vector a, Vector b) {
    if constexpr (!kHasVnni) return IntegerArithmetic::accumulate(sum, a, b);
    auto raw = sum.raw;
#if HWY_TARGET == HWY_AVX3
    asm("vpdpwssd %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
#elif HWY_TARGET == HWY_AVX2
    asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(raw) : "x"(a.raw), "x"(b.raw));
#endif
    sum.raw = raw;
  }
};
#endif

}  // namespace ingot::cpu::HWY_NAMESPACE
