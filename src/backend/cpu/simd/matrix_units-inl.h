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

  static HWY_INLINE void multiply(const PanelProduct& product, int64_t top, PanelFetcher& fetcher,
                                  const auto& meanwhile, float (&out)[kRows][kWidth]) {
    meanwhile();
    Vector left[kRows], right[kRows];
    INGOT_UNROLL for (int row = 0; row < kRows; ++row) left[row] = right[row] = splat(0);
    each_run<1, kWidth>(product, top, fetcher, [&](Rows a, const float* panel) INGOT_INLINE {
      INGOT_UNROLL for (int row = 0; row < kRows; ++row) {
        const Vector pair = splat_word(a.data + row * a.pitch);
        add_pair(left[row], pair, load(panel));
        add_pair(right[row], pair, load(panel + kLanes));
      }
    });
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

  static HWY_INLINE void multiply(const PanelProduct& product, int64_t top, PanelFetcher& fetcher,
                                  const auto& meanwhile, float (&out)[kRows][kWidth]) {
    using amx::kSide;
    const bool has_lower_half = product.rows - top > kSide;
    amx::clear<kUpperLeft>();
    amx::clear<kUpperRight>();
    amx::clear<kLowerLeft>();
    amx::clear<kLowerRight>();
    each_run<kSide, kWidth>(product, top, fetcher, [&](Rows a, const float* panel) INGOT_INLINE {
      amx::read<kUpper>(a.data, a.pitch);
      amx::read<kLeft>(panel, kWidth);
      amx::add_product<kOfBytes, kUpperLeft, kUpper, kLeft>();
      amx::read<kRight>(panel + kSide, kWidth);
      amx::add_product<kOfBytes, kUpperRight, kUpper, kRight>();
      if (has_lower_half) {
        amx::read<kLower>(a.data + kSide * a.pitch, a.pitch);
        amx::add_product<kOfBytes, kLowerLeft, kLower, kLeft>();
        amx::add_product<kOfBytes, kLowerRight, kLower, kRight>();
      }
    });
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

  static HWY_INLINE void multiply(const PanelProduct& product, int64_t top, PanelFetcher& fetcher,
                                  const auto& meanwhile, float (&out)[kRows][kWidth]) {
    meanwhile();
    float32x4_t sums[kRows / 2][kWidth / 2] = {};
    each_run<2, kWidth>(product, top, fetcher, [&](Rows a, const float* panel) INGOT_INLINE {
      float32x4_t rows[kRows / 2];
      INGOT_UNROLL for (int y = 0; y < kRows / 2; ++y) {
        const float* const upper = a.data + 2 * y * a.pitch;
        rows[y] = vcombine_f32(vld1_f32(upper), vld1_f32(upper + a.pitch));
      }
      INGOT_UNROLL for (int x = 0; x < kWidth / 2; ++x, panel += kLanes) {
        const float32x4_t columns = vld1q_f32(panel);
        INGOT_UNROLL for (int y = 0; y < kRows / 2; ++y) {
          sums[y][x] = plus_product<ArmProduct::smmla>(sums[y][x], rows[y], columns);
        }
      }
    });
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

void gather_halves(const PanelProduct& pieces, int64_t depth, float* out, int64_t pitch) {
  const auto round = [](Vector floats, uint16_t* to, int64_t count) INGOT_INLINE {
    uint16_t halves[kLanes];
    vst1_u16(halves, vreinterpret_u16_f16(vcvt_f16_f32(floats.raw)));
    std::copy_n(halves, count, to);
  };
  gather_pieces<uint16_t>(pieces, depth, out, pitch, round);
}

/// Arm's float16 arithmetic does eight products at once, but adds them up in float16 too. So its
/// sums move to float32 after every few, which keeps their error near that of rounding the factors.
struct HalfUnit {
  static constexpr bool kIsInteger = false;
  static constexpr int64_t kRows = 6, kWidth = 16;
  static constexpr int kRunsInHalves = 4;
  using Sums = float32x4_t[kRows][2];

  /// A vector of each row, times as many rows of the panel. `fmla` picks elements only from the
  /// first 16 registers, and left to itself GCC copies a row there for each product. So the rows
  /// are in v0 to v5, and the weights in v6 and v7. An `asm` has room for the sums of no more rows.
  static HWY_INLINE void add_run(Sums& s, Rows a, const float* panel) {
    asm volatile(R"(
        .irp row, 0, 1, 2, 3, 4, 5
          ld1 {v\row\().4s}, [%[a]], %[pitch]
        .endr
        .irp index, 0, 1, 2, 3, 4, 5, 6, 7
          ld1 {v6.4s, v7.4s}, [%[panel]], #32
          .set .Lproduct, 0
          .irp sum, %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11
            .set .Lelement, (.Lproduct / 2 << 16) + (\index / 4 << 11) + ((\index & 3) << 20)
            .inst 0x4F001000 + .Lnumber_of_\sum + ((6 + (.Lproduct & 1)) << 5) + .Lelement
            .set .Lproduct, .Lproduct + 1
          .endr
        .endr)"
                 : "+w"(s[0][0]), "+w"(s[0][1]), "+w"(s[1][0]), "+w"(s[1][1]), "+w"(s[2][0]),
                   "+w"(s[2][1]), "+w"(s[3][0]), "+w"(s[3][1]), "+w"(s[4][0]), "+w"(s[4][1]),
                   "+w"(s[5][0]), "+w"(s[5][1]), [a] "+&r"(a.data), [panel] "+&r"(panel)
                 : [pitch] "r"(a.pitch * sizeof(float))
                 : "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "memory");
  }

  static HWY_INLINE void move_sums(Sums& sums, float (&out)[kRows][kWidth]) {
    INGOT_UNROLL for (int y = 0; y < kRows; ++y) {
      INGOT_UNROLL for (int x = 0; x < 2; ++x) {
        const float16x8_t halves = vreinterpretq_f16_f32(std::exchange(sums[y][x], vdupq_n_f32(0)));
        float* const to = &out[y][2 * x * kLanes];
        vst1q_f32(to, vld1q_f32(to) + vcvt_f32_f16(vget_low_f16(halves)));
        vst1q_f32(to + kLanes, vld1q_f32(to + kLanes) + vcvt_high_f32_f16(halves));
      }
    }
  }

  static HWY_INLINE void multiply(const PanelProduct& product, int64_t top, PanelFetcher& fetcher,
                                  const auto& meanwhile, float (&out)[kRows][kWidth]) {
    meanwhile();
    std::memset(out, 0, sizeof(out));
    Sums sums;
    INGOT_UNROLL for (auto& row : sums) row[0] = row[1] = vdupq_n_f32(0);
    int runs = 0;
    each_run<kLanes, kWidth>(product, top, fetcher, [&](Rows a, const float* panel) INGOT_INLINE {
      add_run(sums, a, panel);
      ++runs;
      if (runs % kRunsInHalves == 0) move_sums(sums, out);
    });
    if (runs % kRunsInHalves != 0) move_sums(sums, out);
  }
};

constexpr Multiplier kHalves = gathering_multiplier<HalfUnit>({
    .name = "fp16 gemm",
    .packing = Packing::halves,
    .tile_rows = HalfUnit::kRows,
    .cycles = 0.6,
    .gather = gather_halves,
});

#endif

}  // namespace ingot::cpu::HWY_NAMESPACE
