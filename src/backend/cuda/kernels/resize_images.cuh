// Resizes images of any sizes, with a thread for each output pixel. It rounds as the reference
// does, so products and sums are spelled out where the compiler would fuse them.
#pragma once

#ifdef __CUDACC__  // a test runs this file on the host
#include "epilogue.cuh"
#endif

struct ResizeImagesConfig {
  int threads;
  int height;
  int width;
  bool antialias;
  /// Whether a Sampling follows each ImageLayout.
  bool has_sampling;
};

inline bool is_between(long long value, long long least, long long most) {
  return value >= least && value <= most;
}

inline int clamped(int value, int most) { return value < 0 ? 0 : value > most ? most : value; }

constexpr long long kLongestSide = 1 << 30;

/// The start of a row of the second input. Each pair is down, then across.
struct ImageLayout {
  long long offset;
  long long size[2];
  long long scaled[2];
  long long first[2];

  bool is_valid(int axis) const {
    return is_between(size[axis], 1, kLongestSide) && scaled[axis] >= 1;
  }
  bool fills(int axis, long long pixels) const {
    return first[axis] >= 0 && scaled[axis] >= pixels && first[axis] <= scaled[axis] - pixels;
  }
  bool covers(int axis, long long position) const {
    return first[axis] >= -position && first[axis] < scaled[axis] - position;
  }
};

/// Where one of a pixel's three samples lies.
struct SamplePlane {
  long long offset;
  long long pitch;
  long long step;
  long long shift;

  long long position(int y, int x) const {
    return offset + (y >> shift) * pitch + (x >> shift) * step;
  }
  bool is_within(long long bytes, const ImageLayout& image) const {
    const bool is_sane = is_between(offset, 0, bytes) && is_between(pitch, 0, 3 * kLongestSide) &&
                         is_between(step, 0, kLongestSide) && is_between(shift, 0, 1);
    const int last_row = static_cast<int>(image.size[0]) - 1;
    const int last_column = static_cast<int>(image.size[1]) - 1;
    return is_sane && position(last_row, last_column) < bytes;
  }
};

/// How an image's bytes become red, green and blue.
struct Sampling {
  long long fill;
  SamplePlane planes[3];
  /// With 16 bits of fraction. The last column is added.
  long long matrix[3][4];

  static Sampling packed_rgb(long long width) {
    constexpr long long kOne = 1 << 16;
    return {0,
            {{0, 3 * width, 3, 0}, {1, 3 * width, 3, 0}, {2, 3 * width, 3, 0}},
            {{kOne, 0, 0, 0}, {0, kOne, 0, 0}, {0, 0, kOne, 0}}};
  }
};

/// An image's pixels as red, green and blue. Without `kMixes`, its matrix is the identity.
template <bool kMixes>
struct Colours {
  const unsigned char* bytes;
  const Sampling& sampling;

  void read(int y, int x, int (&colours)[3]) const {
    int samples[3];
    UNROLLED_FOR (int i = 0; i < 3; ++i) samples[i] = bytes[sampling.planes[i].position(y, x)];
    UNROLLED_FOR (int c = 0; c < 3; ++c) colours[c] = kMixes ? mixed(samples, c) : samples[c];
  }

  int mixed(const int (&samples)[3], int channel) const {
    const long long(&factors)[4] = sampling.matrix[channel];
    long long sum = static_cast<int>(factors[3]);
    UNROLLED_FOR (int i = 0; i < 3; ++i)
      sum += static_cast<long long>(static_cast<int>(factors[i])) * samples[i];
    return clamped(static_cast<int>(sum >> 16), 255);
  }
};

/// The two source pixels around an output pixel along one axis, and their weights out of 2048.
struct Neighbours {
  int pixels[2];
  int weights[2];

  Neighbours(const ImageLayout& image, int axis, long long position) {
    const double step =
        1 / (static_cast<double>(image.scaled[axis]) / static_cast<double>(image.size[axis]));
    const float centre = static_cast<float>(
        __dmul_rn(static_cast<double>(image.first[axis] + position) + 0.5, step) - 0.5);
    const float before = floorf(centre);
    const int last = static_cast<int>(image.size[axis]) - 1;
    UNROLLED_FOR (int i = 0; i < 2; ++i) pixels[i] = clamped(static_cast<int>(before) + i, last);
    weights[0] = static_cast<int>(rintf((1 - (centre - before)) * 2048));
    weights[1] = static_cast<int>(rintf((centre - before) * 2048));
  }
};

/// The weights of `count` source pixels from `first` on that make an output pixel along one axis.
class Triangle {
 public:
  int first;
  int count;

  Triangle(const ImageLayout& image, int axis, long long position) {
    const double size = static_cast<double>(image.size[axis]);
    const double step = size / static_cast<double>(image.scaled[axis]);
    const double radius = fmax(step, 1.0);
    const double centre =
        __dmul_rn(static_cast<double>(image.first[axis] + position) + 0.5, step) - 0.5;
    const double begin = fmax(ceil(centre - radius), 0.0);
    first = static_cast<int>(begin);
    count = static_cast<int>(fmin(floor(centre + radius), size - 1)) - first + 1;
    double total = 0;
    for (int tap = 0; tap < count; ++tap) total += radius - fabs(begin + tap - centre);
    const double unit = static_cast<double>(1LL << (kBits + kGuardBits)) / total;
    peak_ = static_cast<long long>(radius * unit) + (1LL << (kGuardBits - 1));
    start_ = static_cast<long long>((begin - centre) * unit);
    slope_ = static_cast<long long>(unit);
  }

  int weight(int tap) const {
    const long long distance = start_ + tap * slope_;
    return static_cast<int>((peak_ - (distance < 0 ? -distance : distance)) >> kGuardBits);
  }

  /// The byte for a sum of weighted bytes.
  static int rounded(int sum) { return clamped((sum + (1 << (kBits - 1))) >> kBits, 255); }

 private:
  /// Of a weight's fraction.
  static constexpr int kBits = 22;
  /// With these, integers give the weights that doubles would, which most GPUs are slow at.
  static constexpr int kGuardBits = 36;

  long long peak_;
  long long start_;
  long long slope_;
};

/// `step.count` is the number of output pixels, and `bytes` the size of the first input.
template <ResizeImagesConfig kConfig, class Epilogue>
struct ResizeImages {
  static constexpr int kThreads = kConfig.threads;
  static constexpr int kLeastBlocks = 0;
  static constexpr int kHeight = kConfig.height;
  static constexpr int kWidth = kConfig.width;

  static void run(const StepArguments& step, long long bytes) {
    const Count pixel = static_cast<Count>(blockIdx.x) * kThreads + threadIdx.x;
    await_earlier_kernels();
    if (pixel >= static_cast<Count>(step.count)) return;

    constexpr int kRowBytes = sizeof(ImageLayout) + (kConfig.has_sampling ? sizeof(Sampling) : 0);
    const char* row =
        static_cast<const char*>(step.inputs[1]) + pixel / kWidth / kHeight * kRowBytes;
    const ImageLayout image = *reinterpret_cast<const ImageLayout*>(row);
    unsigned char values[4] = {};
    if (image.is_valid(0) && image.is_valid(1) && is_between(image.offset, 0, bytes)) {
      const Sampling sampling = kConfig.has_sampling
                                    ? *reinterpret_cast<const Sampling*>(row + sizeof(ImageLayout))
                                    : Sampling::packed_rgb(image.size[1]);
      bool is_used = kConfig.has_sampling || (image.fills(0, kHeight) && image.fills(1, kWidth));
      UNROLLED_FOR (int i = 0; i < 3; ++i)
        is_used = is_used && sampling.planes[i].is_within(bytes - image.offset, image);
      const auto* source = static_cast<const unsigned char*>(step.inputs[0]) + image.offset;
      if (is_used)
        resize({source, sampling}, image, pixel / kWidth % kHeight, pixel % kWidth, values);
    }
    Epilogue::finish(step, pixel, 0, 3, values);
  }

  using Source = Colours<kConfig.has_sampling>;

  static void resize(const Source& source, const ImageLayout& image, int row, int column,
                     unsigned char (&values)[4]) {
    if (!image.covers(0, row) || !image.covers(1, column)) {
      UNROLLED_FOR (int c = 0; c < 3; ++c)
        values[c] = static_cast<unsigned char>(source.sampling.fill);
    } else if constexpr (kConfig.antialias) {
      antialiased(source, {image, 0, row}, {image, 1, column}, values);
    } else {
      bilinear(source, {image, 0, row}, {image, 1, column}, values);
    }
  }

  /// In OpenCV's fixed-point arithmetic, which drops bits at each step.
  static void bilinear(const Source& source, const Neighbours& down, const Neighbours& across,
                       unsigned char (&values)[4]) {
    int sums[3] = {2, 2, 2};
    UNROLLED_FOR (int y = 0; y < 2; ++y) {
      int left[3];
      int right[3];
      source.read(down.pixels[y], across.pixels[0], left);
      source.read(down.pixels[y], across.pixels[1], right);
      UNROLLED_FOR (int c = 0; c < 3; ++c) {
        const int row_sum = across.weights[0] * left[c] + across.weights[1] * right[c];
        sums[c] += (down.weights[y] * (row_sum >> 4)) >> 16;
      }
    }
    UNROLLED_FOR (int c = 0; c < 3; ++c) values[c] = static_cast<unsigned char>(sums[c] >> 2);
  }

  /// In Pillow's: across, to bytes, and then down.
  static void antialiased(const Source& source, const Triangle& down, const Triangle& across,
                          unsigned char (&values)[4]) {
    int sums[3] = {};
    for (int y = 0; y < down.count; ++y) {
      int row_sums[3] = {};
      for (int x = 0; x < across.count; ++x) {
        int colours[3];
        source.read(down.first + y, across.first + x, colours);
        UNROLLED_FOR (int c = 0; c < 3; ++c) row_sums[c] += across.weight(x) * colours[c];
      }
      UNROLLED_FOR (int c = 0; c < 3; ++c)
        sums[c] += down.weight(y) * Triangle::rounded(row_sums[c]);
    }
    UNROLLED_FOR (int c = 0; c < 3; ++c)
      values[c] = static_cast<unsigned char>(Triangle::rounded(sums[c]));
  }
};
