// The units of gathered-inl.h. Highway 1.0 has none of their instructions.
namespace ingot::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX3

void gather_brain_floats(const PanelProduct& pieces, int64_t depth, float* out, int64_t pitch) {
  const auto round = [](Vector floats, uint16_t* to, int64_t count) INGOT_INLINE {
    __m256i halves;
    asm("vcvtneps2bf16 %1, %0" : "=v"(halves) : "v"(floats.raw));
    _mm256_mask_storeu_epi16(to, hn::FirstN(kFloats, count).raw, halves);
  };
  gather_pieces<uint16_t>(pieces, depth, out, pitch, round);
}

/// AVX-512's product of pairs of bfloat16.
struct BrainPairUnit {
  static constexpr bool kIsInteger = false;
  static constexpr int64_t kRows = 8, kWidth = 2 * kLanes;

  static HWY_INLINE void add_pair(Vector& sum, Vector a, Vector b) {
    auto raw = sum.raw;
    asm("vdpbf16ps %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
    sum.raw = raw;
  }

  static HWY_INLINE void multiply(Rows a, int64_t, const float* panel, int64_t depth,
                                  PanelFetcher& fetcher, const auto& meanwhile,
                                  float (&out)[kRows][kWidth]) {
    meanwhile();
    Vector left[kRows], right[kRows];
    INGOT_UNROLL for (int row = 0; row < kRows; ++row) left[row] = right[row] = splat(0);
    for (int64_t at = 0; at < depth; ++at, panel += kWidth) {
      if (at % kLanes == 0) fetcher.advance();
      INGOT_UNROLL for (int row = 0; row < kRows; ++row) {
        const Vector pair = splat_word(a.data + row * a.pitch + at);
        add_pair(left[row], pair, load(panel));
        add_pair(right[row], pair, load(panel + kLanes));
      }
    }
    INGOT_UNROLL for (int row = 0; row < kRows; ++row) {
      store(left[row], out[row]);
      store(right[row], out[row] + kLanes);
    }
  }
};

/// AMX has eight tiles of 16 rows by 16 words. Pitches are in words.
namespace amx {

constexpr int64_t kSide = 16;

void configure() {
  alignas(64) static constexpr struct {
    uint8_t palette = 1;
    uint8_t reserved[15] = {};
    uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
    uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
  } kWholeTiles;
  asm volatile("ldtilecfg %0" : : "m"(kWholeTiles));
}

void release() { asm volatile("tilerelease"); }

template <int kTile>
HWY_INLINE void clear() {
  asm volatile("tilezero %%tmm%c0" : : "i"(kTile));
}

template <int kTile>
HWY_INLINE void read(const float* from, int64_t pitch) {
  asm volatile("tileloadd (%0,%1,4), %%tmm%c2" : : "r"(from), "r"(pitch), "i"(kTile) : "memory");
}

template <int kTile>
HWY_INLINE void write(float* to, int64_t pitch) {
  asm volatile("tilestored %%tmm%c2, (%0,%1,4)" : : "r"(to), "r"(pitch), "i"(kTile) : "memory");
}

template <bool kOfBytes, int kSums, int kA, int kB>
HWY_INLINE void add_product() {
  if constexpr (kOfBytes)
    asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSums), "i"(kA), "i"(kB));
  else
    asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSums), "i"(kA), "i"(kB));
}

}  // namespace amx

/// Two tiles of rows by two of columns, so that each tile that is read serves two products.
template <bool kOfBytes>
struct AmxUnit {
  static constexpr bool kIsInteger = kOfBytes;
  static constexpr int64_t kRows = 2 * amx::kSide, kWidth = 2 * amx::kSide;
  enum { kUpperLeft, kUpperRight, kLowerLeft, kLowerRight, kUpper, kLower, kLeft, kRight };

  static HWY_INLINE void multiply(Rows a, int64_t rows, const float* panel, int64_t depth,
                                  PanelFetcher& fetcher, const auto& meanwhile,
                                  float (&out)[kRows][kWidth]) {
    using amx::kSide;
    const bool has_lower_half = rows > kSide;
    amx::clear<kUpperLeft>();
    amx::clear<kUpperRight>();
    amx::clear<kLowerLeft>();
    amx::clear<kLowerRight>();
    for (int64_t at = 0; at < depth; at += kSide) {
      amx::read<kUpper>(a.data + at, a.pitch);
      amx::read<kLeft>(panel + at * kWidth, kWidth);
      amx::add_product<kOfBytes, kUpperLeft, kUpper, kLeft>();
      amx::read<kRight>(panel + at * kWidth + kSide, kWidth);
      amx::add_product<kOfBytes, kUpperRight, kUpper, kRight>();
      if (has_lower_half) {
        amx::read<kLower>(a.data + kSide * a.pitch + at, a.pitch);
        amx::add_product<kOfBytes, kLowerLeft, kLower, kLeft>();
        amx::add_product<kOfBytes, kLowerRight, kLower, kRight>();
      }
      fetcher.advance();
    }
    meanwhile();
    amx::write<kUpperLeft>(&out[0][0], kWidth);
    amx::write<kUpperRight>(&out[0][kSide], kWidth);
    if (!has_lower_half) return;
    amx::write<kLowerLeft>(&out[kSide][0], kWidth);
    amx::write<kLowerRight>(&out[kSide][kSide], kWidth);
  }
};

constexpr Multiplier kBrainPairs = gathering_multiplier<BrainPairUnit>({
    .name = "bf16 gemm",
    .packing = Packing::brain_pairs,
    .tile_rows = BrainPairUnit::kRows,
    .cycles = 0.55,
    .gather = gather_brain_floats,
});

template <bool kOfBytes>
constexpr Multiplier kAmxMultiplier = gathering_multiplier<AmxUnit<kOfBytes>>({
    .name = "amx",
    .packing = kOfBytes ? Packing::quads : Packing::brain_pairs,
    .tile_rows = amx::kSide,
    .cycles = 0.13,
    .gather = kOfBytes ? gather_words : gather_brain_floats,
    .begin = amx::configure,
    .end = amx::release,
});
constexpr Multiplier kAmxBytes = kAmxMultiplier<true>, kAmxBrainFloats = kAmxMultiplier<false>;

#elif HWY_TARGET == HWY_NEON

/// Arm's i8mm multiplies 2 rows of 8 signed bytes by 2 such columns, into 2 x 2 sums.
struct ByteMatrixUnit {
  static constexpr bool kIsInteger = true;
  static constexpr int64_t kRows = 6, kWidth = 16;

  static HWY_INLINE void multiply(Rows a, int64_t, const float* panel, int64_t depth,
                                  PanelFetcher& fetcher, const auto& meanwhile,
                                  float (&out)[kRows][kWidth]) {
    meanwhile();
    float32x4_t sums[kRows / 2][kWidth / 2] = {};
    for (int64_t at = 0; at < depth; at += 2) {
      if (at % kLanes == 0) fetcher.advance();
      float32x4_t rows[kRows / 2];
      INGOT_UNROLL for (int y = 0; y < kRows / 2; ++y) {
        const float* const upper = a.data + 2 * y * a.pitch + at;
        rows[y] = vcombine_f32(vld1_f32(upper), vld1_f32(upper + a.pitch));
      }
      INGOT_UNROLL for (int x = 0; x < kWidth / 2; ++x, panel += kLanes) {
        const float32x4_t columns = vld1q_f32(panel);
        INGOT_UNROLL for (int y = 0; y < kRows / 2; ++y) {
          sums[y][x] = plus_product<ArmProduct::smmla>(sums[y][x], rows[y], columns);
        }
      }
    }
    INGOT_UNROLL for (int y = 0; y < kRows / 2; ++y) {
      INGOT_UNROLL for (int x = 0; x < kWidth / 2; ++x) {
        vst1_f32(&out[2 * y][2 * x], vget_low_f32(sums[y][x]));
        vst1_f32(&out[2 * y + 1][2 * x], vget_high_f32(sums[y][x]));
      }
    }
  }
};

constexpr Multiplier kByteMatrices = gathering_multiplier<ByteMatrixUnit>({
    .name = "i8mm",
    .packing = Packing::octets,
    .tile_rows = ByteMatrixUnit::kRows,
    .cycles = 0.3,
    .gather = gather_words,
});

#endif

}  // namespace ingot::cpu::HWY_NAMESPACE
