// Resizes packed RGB images of any sizes, with a thread for each output pixel. It rounds as the
// reference does, so products and sums are spelled out where the compiler would fuse them.
#pragma once

#ifdef __CUDACC__  // a test runs this file on the host
#include "epilogue.cuh"
#endif

struct ResizeImagesConfig {
  int threads;
  int height;
  int width;
  bool antialias;
};

/// A row of the second input. Each pair is down, then across.
struct ImageLayout {
  long long offset;
  long long size[2];
  long long scaled[2];
  long long first[2];

  bool keeps(int axis, long long pixels) const {
    const bool is_sane = size[axis] >= 1 && size[axis] <= 1 << 30;
    return is_sane && first[axis] >= 0 && scaled[axis] >= pixels &&
           first[axis] <= scaled[axis] - pixels;
  }
  bool is_within(long long bytes) const {
    return offset >= 0 && offset <= bytes - 3 * size[0] * size[1];
  }
};

/// The weights of `count` source pixels from `first` on that make an output pixel along one axis.
template <bool kAntialias>
class Triangle {
 public:
  int first;
  int count;

  Triangle(const ImageLayout& image, int axis, long long position) {
    const double size = static_cast<double>(image.size[axis]);
    const double step = size / static_cast<double>(image.scaled[axis]);
    const double radius = kAntialias ? fmax(step, 1.0) : 1.0;
    const double centre =
        __dmul_rn(static_cast<double>(image.first[axis] + position) + 0.5, step) - 0.5;
    const double begin = fmax(ceil(centre - radius), 0.0);
    first = static_cast<int>(begin);
    count = static_cast<int>(fmin(floor(centre + radius), size - 1)) - first + 1;
    start_ = static_cast<float>(begin - centre);
    radius_ = static_cast<float>(radius);
    float total = 0;
    for (int tap = 0; tap < count; ++tap) total += height(tap);
    scale_ = 1 / total;
  }

  float weight(int tap) const { return __fmul_rn(height(tap), scale_); }

 private:
  float height(int tap) const { return radius_ - fabsf(start_ + static_cast<float>(tap)); }

  float start_;
  float radius_;
  float scale_;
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

    const ImageLayout image =
        static_cast<const ImageLayout*>(step.inputs[1])[pixel / kWidth / kHeight];
    unsigned char values[4] = {};
    if (image.keeps(0, kHeight) && image.keeps(1, kWidth) && image.is_within(bytes)) {
      const Triangle<kConfig.antialias> down(image, 0, pixel / kWidth % kHeight);
      const Triangle<kConfig.antialias> across(image, 1, pixel % kWidth);
      const long long pitch = 3 * image.size[1];
      const auto* top =
          static_cast<const unsigned char*>(step.inputs[0]) + image.offset + down.first * pitch;
      float sums[3] = {0.5f, 0.5f, 0.5f};
      for (int x = 0; x < across.count; ++x) {
        float column[3] = {};
        const unsigned char* from = top + 3LL * (across.first + x);
        for (int y = 0; y < down.count; ++y)
          UNROLLED_FOR (int c = 0; c < 3; ++c)
            column[c] += __fmul_rn(down.weight(y), from[y * pitch + c]);
        UNROLLED_FOR (int c = 0; c < 3; ++c) sums[c] += __fmul_rn(across.weight(x), column[c]);
      }
      UNROLLED_FOR (int c = 0; c < 3; ++c)
        values[c] = static_cast<unsigned char>(fminf(sums[c], 255));
    }
    Epilogue::finish(step, pixel, 0, 3, values);
  }
};
