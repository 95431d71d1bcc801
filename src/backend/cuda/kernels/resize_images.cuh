// Resizes packed RGB images of any sizes, with a thread for each output pixel. It rounds as the
// reference does, so products and sums are spelled out where the compiler would fuse them.
//
// Given: kThreads, kHeight, kWidth, kAntialias, Epilogue. `step.count` is the number of output
// pixels.
#pragma once

/// A row of the second input. Each pair is down, then across.
struct ImageLayout {
  long long offset, size[2], scaled[2], first[2];

  bool is_within(long long bytes) const {
    const long long kept[] = {kHeight, kWidth};
    UNROLLED_FOR (int axis = 0; axis < 2; ++axis)
      if (size[axis] < 1 || size[axis] > 1 << 30 || first[axis] < 0 || scaled[axis] < kept[axis] ||
          first[axis] > scaled[axis] - kept[axis])
        return false;
    return offset >= 0 && offset <= bytes - 3 * size[0] * size[1];
  }
};

/// The weights of `count` source pixels from `first` on that make an output pixel along one axis.
class Triangle {
 public:
  int first, count;

  Triangle(const ImageLayout& image, int axis, long long position) {
    const double size = static_cast<double>(image.size[axis]),
                 step = size / static_cast<double>(image.scaled[axis]);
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

  float start_, radius_, scale_;
};

KERNEL(kThreads) run(PARAMETER StepArguments step, PARAMETER long long bytes) {
  const Count pixel = static_cast<Count>(blockIdx.x) * kThreads + threadIdx.x;
  await_earlier_kernels();
  if (pixel >= static_cast<Count>(step.count)) return;

  const ImageLayout image =
      static_cast<const ImageLayout*>(step.inputs[1])[pixel / kWidth / kHeight];
  unsigned char values[4] = {};
  if (image.is_within(bytes)) {
    const Triangle down(image, 0, pixel / kWidth % kHeight), across(image, 1, pixel % kWidth);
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
