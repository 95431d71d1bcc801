// Windows over channels-last images, a vector of channels at a time.
namespace ingot::cpu::HWY_NAMESPACE {

constexpr int kDepthwisePixels = DepthwiseRow::kRunPixels;

/// Gives a function that reads a vector of the row's input.
template <class Element>
HWY_INLINE auto reader_for(const DepthwiseRow& row) {
  if constexpr (std::is_same_v<Element, float>) {
    return [](const float* from, auto lanes) INGOT_INLINE { return load(from, lanes); };
  } else {
    const int32_t padding = *static_cast<const uint8_t*>(row.padding);
    return ByteReader(*row.sign, (padding ^ *row.sign) - *row.sign);
  }
}

/// A run of pixels and one vector of channels, under any window.
template <class Element, bool kAtEdge, bool kInGroups, class Count>
HWY_INLINE void depthwise_any_run(const DepthwiseRow& row, int64_t first_pixel, int64_t channel,
                                  Count lanes, const Destination& out) {
  const int64_t stride = row.stride, width = row.width, pixel_pitch = row.pixel_pitch;
  const auto* const image = static_cast<const Element*>(row.input);
  const auto read = reader_for<Element>(row);
  const auto group = static_cast<int32_t>(kInGroups ? row.group : 1);
  const auto first_of_group = hn::And(hn::Iota(kIntegers, 0), hn::Set(kIntegers, -group));
  Vector sums[kDepthwisePixels];
  INGOT_UNROLL for (Vector& sum : sums) sum = load(row.bias + channel);
  const float* weights = row.weights + channel * row.taps * group;
  for (int64_t y = 0; y < row.rows; ++y)
    for (int64_t tap = 0; tap < row.size; ++tap)
      for (int32_t member = 0; member < group; ++member, weights += kLanes) {
        const Vector weight = load(weights);
        const auto sources =
            hn::IndicesFromVec(kFloats, first_of_group + hn::Set(kIntegers, member));
        int64_t x = row.x + first_pixel * stride + tap * row.dilation;
        int64_t at = y * row.row_pitch + x * pixel_pitch + channel;
        INGOT_UNROLL for (Vector& sum : sums) {
          if (!kAtEdge || (x >= 0 && x < width)) {
            const Vector input = read(image + at, lanes);
            add_product(sum, kInGroups ? hn::TableLookupLanes(input, sources) : input, weight);
          }
          x += stride;
          at += stride * pixel_pitch;
        }
      }
  INGOT_UNROLL for (int pixel = 0; pixel < kDepthwisePixels; ++pixel) {
    if (!kAtEdge || first_pixel + pixel < row.pixels)
      finish(sums[pixel], out, first_pixel + pixel, channel, lanes);
  }
}

/// Whether a whole run from this pixel on meets no padding.
HWY_INLINE bool is_inside(const DepthwiseRow& row, int64_t pixel) {
  const int64_t x = row.x + pixel * row.stride;
  const int64_t reach = (kDepthwisePixels - 1) * row.stride + (row.size - 1) * row.dilation;
  return x >= 0 && x + reach < row.width && pixel + kDepthwisePixels <= row.pixels;
}

template <class Element, bool kInGroups>
HWY_NOINLINE void depthwise_any(const DepthwiseRow& row, int64_t first_channel,
                                const Destination& destination) {
  const Destination out = destination;
  for (int64_t pixel = 0; pixel < row.pixels; pixel += kDepthwisePixels)
    each_vector(row.channels - first_channel, [&](int64_t offset, auto lanes) INGOT_INLINE {
      if (is_inside(row, pixel))
        depthwise_any_run<Element, false, kInGroups>(row, pixel, first_channel + offset, lanes,
                                                     out);
      else
        depthwise_any_run<Element, true, kInGroups>(row, pixel, first_channel + offset, lanes, out);
    });
}

/// A run of pixels. One row of weights sits in registers, and each input is loaded once for all the
/// sums that it is in. At an edge of the image the inputs are found through a table, which points
/// at a pixel of padding for those outside. It does the whole vectors of channels, or else the
/// short last one.
template <class Element, int kSize, int kStride, bool kAtEdge, bool kIsTail = false>
HWY_NOINLINE void depthwise_run(const DepthwiseRow& row, int64_t first_pixel,
                                const Destination& out) {
  constexpr int kInputs = (kDepthwisePixels - 1) * kStride + kSize;
  const int64_t first_x = row.x + first_pixel * kStride, pixels = row.pixels - first_pixel;
  const int64_t rows = row.rows, pixel_pitch = row.pixel_pitch, channels = row.channels;
  const auto* const image = static_cast<const Element*>(row.input);
  const auto* const padding = static_cast<const Element*>(row.padding);
  const auto read = reader_for<Element>(row);

  const Element* table[kSize][kInputs];
  if constexpr (kAtEdge)
    for (int64_t i = 0, x = first_x; i < kInputs; ++i, ++x) {
      const bool is_in_image = x >= 0 && x < row.width;
      const Element* const top = is_in_image ? image + x * pixel_pitch : padding;
      for (int64_t y = 0; y < rows; ++y) table[y][i] = top + (is_in_image ? y * row.row_pitch : 0);
    }

  const int64_t whole = channels / kLanes * kLanes;
  std::conditional_t<kIsTail, int64_t, Whole> lanes{};
  if constexpr (kIsTail) lanes = channels - whole;
  for (int64_t channel = kIsTail ? whole : 0; channel + lanes <= channels; channel += kLanes) {
    Vector sums[kDepthwisePixels];
    INGOT_UNROLL for (Vector& sum : sums) sum = load(row.bias + channel);
    const float* weights = row.weights + channel * row.taps;
    int64_t at = first_x * pixel_pitch + channel;
    for (int64_t y = 0; y < rows; ++y, weights += kSize * kLanes, at += row.row_pitch) {
      Vector taps[kSize];
      INGOT_UNROLL for (int tap = 0; tap < kSize; ++tap) taps[tap] = load(weights + tap * kLanes);
      INGOT_UNROLL for (int i = 0; i < kInputs; ++i) {
        const Vector input =
            read(kAtEdge ? table[y][i] + channel : image + at + i * pixel_pitch, lanes);
        INGOT_UNROLL for (int pixel = 0; pixel < kDepthwisePixels; ++pixel) {
          if (const int tap = i - pixel * kStride; tap >= 0 && tap < kSize)
            add_product(sums[pixel], input, taps[tap]);
        }
      }
    }
    finish_vectors(sums, kAtEdge ? pixels : kDepthwisePixels, out, first_pixel, channel, lanes);
  }
}

/// Whether a short vector is loaded as quickly as a whole one.
template <class Element>
constexpr bool kHasQuickTails = kIsX86 && std::is_same_v<Element, float>;

/// Gives whether the row has this window.
template <class Element, int kSize, int kStride>
bool depthwise_of(const DepthwiseRow& row, const Destination& out) {
  if (row.size != kSize || row.stride != kStride || row.dilation != 1 || row.rows > kSize)
    return false;
  for (int64_t pixel = 0; pixel < row.pixels; pixel += kDepthwisePixels) {
    const auto run = is_inside(row, pixel) ? depthwise_run<Element, kSize, kStride, false>
                                           : depthwise_run<Element, kSize, kStride, true>;
    if (row.channels >= kLanes) run(row, pixel, out);
    if constexpr (kHasQuickTails<Element>)
      if (row.channels % kLanes != 0)
        depthwise_run<Element, kSize, kStride, true, true>(row, pixel, out);
  }
  return true;
}

template <class Element>
void depthwise_of_single_channels(const DepthwiseRow& row, const Destination& out) {
  bool is_common = false;
  if constexpr (kLanes > 1)
    is_common = depthwise_of<Element, 3, 1>(row, out) || depthwise_of<Element, 3, 2>(row, out) ||
                depthwise_of<Element, 5, 1>(row, out) || depthwise_of<Element, 5, 2>(row, out) ||
                depthwise_of<Element, 7, 1>(row, out);
  if (is_common && kHasQuickTails<Element>) return;
  const int64_t done = is_common ? row.channels / kLanes * kLanes : 0;
  if (done < row.channels) depthwise_any<Element, false>(row, done, out);
}

void depthwise(const DepthwiseRow& row, const Destination& out) {
  if (row.sign) return depthwise_of_single_channels<uint8_t>(row, out);
  if (row.group == 1) return depthwise_of_single_channels<float>(row, out);
  depthwise_any<float, true>(row, 0, out);
}

/// Of a whole vector of bytes, which only then become floats.
HWY_INLINE void pool_largest_bytes(const PoolWindow& window, int64_t channel,
                                   const Destination& out, int64_t pixel) {
  constexpr hn::ScalableTag<uint8_t> kAll;
  const auto sign = hn::Set(kAll, *window.sign);
  const uint8_t* const first = static_cast<const uint8_t*>(window.first) + channel;
  auto largest = hn::Zero(kAll);
  for (int64_t y = 0; y < window.rows; ++y)
    for (int64_t x = 0; x < window.columns; ++x) {
      const auto bytes = hn::LoadU(kAll, first + y * window.row_step + x * window.column_step);
      largest = hn::Max(largest, hn::Xor(bytes, sign));
    }
  uint8_t results[4 * kLanes];
  hn::StoreU(hn::Xor(largest, sign), kAll, results);
  const ByteReader read(*window.sign);
  INGOT_UNROLL for (int64_t at = 0; at < 4 * kLanes; at += kLanes)
      finish(read(results + at), out, pixel, channel + at, Whole{});
}

template <Fold kFold, class Element>
HWY_INLINE void pool(const PoolWindow window, float divisor, int64_t channels,
                     const Destination out, int64_t pixel) {
  auto read = [&](const Element* from, auto lanes) INGOT_INLINE {
    if constexpr (std::is_same_v<Element, float>)
      return load(from, lanes);
    else
      return ByteReader(*window.sign)(from, lanes);
  };
  auto vectors = [&]<int kCount>(int64_t channel, auto lanes) INGOT_INLINE {
    Vector results[kCount];
    INGOT_UNROLL for (Vector& result : results) result = splat(neutral(kFold));
    for (int64_t y = 0; y < window.rows; ++y)
      for (int64_t x = 0; x < window.columns; ++x) {
        const Element* input = static_cast<const Element*>(window.first) + y * window.row_step +
                               x * window.column_step + channel;
        INGOT_UNROLL for (int v = 0; v < kCount; ++v) results[v] =
            Folding<kFold>::combine(results[v], read(input + v * kLanes, lanes));
      }
    INGOT_UNROLL for (int v = 0; v < kCount; ++v) {
      finish(kFold == Fold::sum ? results[v] / splat(divisor) : results[v], out, pixel,
             channel + v * kLanes, lanes);
    }
  };
  int64_t done = 0;
  for (; done + 4 * kLanes <= channels; done += 4 * kLanes) {
    if constexpr (kFold == Fold::max && std::is_same_v<Element, uint8_t> && kLanes > 1)
      if (window.rows * window.columns > 0) {
        pool_largest_bytes(window, done, out, pixel);
        continue;
      }
    vectors.template operator()<4>(done, Whole{});
  }
  each_vector(channels - done, [&](int64_t offset, auto lanes) INGOT_INLINE {
    vectors.template operator()<1>(done + offset, lanes);
  });
}

void max_pool(const PoolWindow& window, int64_t channels, const Destination& out, int64_t pixel) {
  if (window.sign) return pool<Fold::max, uint8_t>(window, 1, channels, out, pixel);
  pool<Fold::max, float>(window, 1, channels, out, pixel);
}

void average_pool(const PoolWindow& window, float divisor, int64_t channels, const Destination& out,
                  int64_t pixel) {
  if (window.sign) return pool<Fold::sum, uint8_t>(window, divisor, channels, out, pixel);
  pool<Fold::sum, float>(window, divisor, channels, out, pixel);
}

void local_response(const float* x, const float* around, int64_t size, float bias, float scale,
                    float beta, int64_t channels, float* out) {
  each_vector(channels, [&](int64_t channel, auto lanes) INGOT_INLINE {
    Vector squares = splat(0);
    for (int64_t i = 0; i < size; ++i) {
      const Vector neighbour = load(around + channel + i, lanes);
      squares = hn::MulAdd(neighbour, neighbour, squares);
    }
    const Vector base = hn::MulAdd(squares, splat(scale), splat(bias)), root = hn::Sqrt(base);
    // Nearly every network has a beta of 3/4.
    const Vector power = beta == 0.75f  ? root * hn::Sqrt(root)
                         : beta == 0.5f ? root
                                        : lane_by_lane(base, splat(beta), scalar_pow);
    store(load(x + channel, lanes) / power, out + channel, lanes);
  });
}

}  // namespace ingot::cpu::HWY_NAMESPACE
