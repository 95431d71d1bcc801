#include <cmath>

#include "ops/arrays.h"
#include "ops/resize.h"
#include "ops/window.h"

// Operators that read an image at places that their inputs give.
namespace ingot::ops {
namespace {

/// The pixels that make up one sampled value.
class Sample {
 public:
  struct Tap {
    int64_t pixel;
    double weight;
  };

  /// Starts again, with no axes.
  void reset() { taps_.assign(1, {0, 1}); }
  /// Adds the next axis, whose taps outside [0, size) count as zeros.
  void add_axis(int64_t size, std::span<const Tap> along) {
    const size_t count = taps_.size();
    for (size_t i = 0; i < count; ++i)
      for (const Tap& tap : along)
        if (tap.pixel >= 0 && tap.pixel < size)
          taps_.push_back({taps_[i].pixel * size + tap.pixel, taps_[i].weight * tap.weight});
    taps_.erase(taps_.begin(), taps_.begin() + count);
  }
  void add_linear_axis(int64_t size, double x) {
    if (!(x > -1 && x < static_cast<double>(size))) return taps_.clear();
    const double below = std::floor(x);
    const Tap along[] = {{static_cast<int64_t>(below), 1 - (x - below)},
                         {static_cast<int64_t>(below) + 1, x - below}};
    add_axis(size, along);
  }

  double of(std::span<const double> image) const {
    double sum = 0;
    for (const Tap& tap : taps_) sum += tap.weight * image[tap.pixel];
    return sum;
  }
  /// The largest term of that sum.
  double largest_term(std::span<const double> image) const {
    double largest = taps_.size() < 4 ? 0 : -HUGE_VAL;
    for (const Tap& tap : taps_) largest = std::max(largest, tap.weight * image[tap.pixel]);
    return largest;
  }

 private:
  std::vector<Tap> taps_;
};

/// The first input, with a row for each channel of each image.
Tensor planes_of(const Call& call) { return to_rows(call.doubles(0), axis_range(2, call.rank(0))); }

void expect_pixels(const ShapeCall& call) {
  if (count_of(tail(call.sizes(0), 2)).is(0)) call.reject(0, "have pixels");
}

class GridAxis {
 public:
  explicit GridAxis(const Call& call)
      : mode_(call.text("mode", "linear")),
        padding_(call.text("padding_mode", "zeros")),
        margin_(call.flag("align_corners") ? 0 : 0.5) {}

  /// `position` goes from -1 to 1 over the image.
  void add_to(Sample& sample, int64_t size, double position) {
    const auto last = static_cast<double>(size - 1);
    const double x = (position + 1) / 2 * (last + 2 * margin_) - margin_;
    taps_.clear();
    const auto add = [&](double pixel, double weight) {
      if (pixel >= 0 && pixel <= last) taps_.push_back({static_cast<int64_t>(pixel), weight});
    };
    if (mode_ == "nearest") {
      add(std::nearbyint(padded(x, last)), 1);
    } else {
      const int reach = mode_ == "cubic" ? 2 : 1;
      for (int i = 1 - reach; i <= reach; ++i) {
        const double pixel = std::floor(x) + i;
        const double distance = std::abs(pixel - x);
        add(padded(pixel, last), reach == 2 ? cubic_weight(distance, -0.75) : 1 - distance);
      }
    }
    sample.add_axis(size, taps_);
  }

 private:
  double padded(double x, double last) const {
    if (padding_ == "zeros") return x;
    if (const double span = last + 2 * margin_; padding_ == "reflection" && span > 0)
      x = span - std::abs(std::fmod(std::abs(x + margin_), 2 * span) - span) - margin_;
    return std::clamp(x, 0.0, last);
  }

  std::string mode_;
  std::string padding_;
  double margin_;
  std::vector<Sample::Tap> taps_;
};

Types grid_sample_types(const ShapeCall& call) {
  call.expect_least_rank(0, 3);
  expect_pixels(call);
  const Sizes& x = call.sizes(0);
  const int64_t spatial_rank = std::ssize(x) - 2;
  call.expect_shape(1, joined(joined({x[0]}, Sizes(spatial_rank, kFree)), {spatial_rank}));
  const Sizes& grid = call.sizes(1);
  const Sizes points = head(tail(grid, 1), spatial_rank);
  return {{call.type(0), joined({better_known(x[0], grid[0]), x[1]}, points)}};
}

Results grid_sample(const Call& call) {
  const Shape image = tail(call.shape(0), 2);
  const int64_t batch = call.shape(0)[0];
  const int64_t channels = call.shape(0)[1];
  const int64_t points = element_count(tail(call.output_shape(), 2));
  const Tensor x = planes_of(call);
  const Tensor grid = call.doubles(1);
  const Tensor y(DataType::float64, {batch * channels, points});
  GridAxis grid_axis(call);
  Sample sample;
  for (int64_t n = 0; n < batch; ++n)
    for (int64_t point = 0; point < points; ++point) {
      sample.reset();
      for (size_t axis = 0; axis < image.size(); ++axis)
        grid_axis.add_to(sample, image[axis], row<double>(grid, n * points + point).rbegin()[axis]);
      for (int64_t plane = n * channels; plane < (n + 1) * channels; ++plane)
        row<double>(y, plane)[point] = sample.of(row<double>(x, plane));
    }
  return {y};
}

Types affine_grid_types(const ShapeCall& call) {
  const Sizes size = call.listed_sizes(1);
  if (size.size() != 4 && size.size() != 5) call.reject(1, "hold 4 or 5 sizes");
  const int64_t rank = std::ssize(size) - 2;
  call.expect_shape(0, {size[0], rank, rank + 1});
  return {{call.type(0), joined(joined({size[0]}, tail(size, 2)), {rank})}};
}

Results affine_grid(const Call& call) {
  const Shape image = tail(call.ints(1), 2);
  const double margin = call.flag("align_corners") ? 0 : 0.5;
  std::vector<double> points;
  Shape at(image.size());
  do {
    for (size_t axis = image.size(); axis-- > 0;) {
      const double span = static_cast<double>(image[axis] - 1) + 2 * margin;
      points.push_back(span == 0 ? -1 : 2 * (static_cast<double>(at[axis]) + margin) / span - 1);
    }
    points.push_back(1);
  } while (advance(at, image));
  const Tensor homogeneous = make_tensor({element_count(image), std::ssize(image) + 1}, points);
  return {compute("MatMul", {homogeneous, transposed(call.doubles(0), {0, 2, 1})})};
}

int64_t checked_image(const Call& call, double index) {
  if (!(index >= 0 && index < static_cast<double>(call.shape(0)[0])))
    fail("a region is in image {}, but there are {}", index, call.shape(0)[0]);
  return static_cast<int64_t>(index);
}

void check_region(std::span<const double> corners, double scale) {
  for (const double corner : corners)
    if (!(std::abs(corner * scale) < 1 << 20)) fail("a region has a corner at {}", corner);
}

Types roi_align_types(const ShapeCall& call) {
  call.expect_rank(0, 4);
  expect_pixels(call);
  call.expect_shape(1, {kFree, 4});
  call.expect_shape(2, {call.sizes(1)[0]});
  const int64_t ratio = call.integer("sampling_ratio", 0);
  if (ratio < -1 || ratio > 1024)
    fail("attribute 'sampling_ratio' is {}, but must be from 0 to 1024", ratio);
  return {{call.type(0),
           {call.sizes(1)[0], call.sizes(0)[1], call.count("output_height", 1),
            call.count("output_width", 1)}}};
}

/// Where the bins of a region take their samples along one axis.
struct Bins {
  int64_t samples = 0;
  /// For each bin, the places that are inside the image or within a pixel of it.
  std::vector<std::vector<double>> places;

  Bins(const Call& call, size_t axis, double first, double last)
      : places(call.output_shape()[axis]) {
    const bool is_centred =
        call.text("coordinate_transformation_mode", "half_pixel") == "half_pixel";
    // In float32, as a size that is a hair over a whole number would take another sample.
    const float scale = call.real("spatial_scale", 1);
    const float shift = is_centred ? 0.5f : 0;
    const float start = static_cast<float>(first) * scale - shift;
    const float length = static_cast<float>(last) * scale - shift - start;
    const double width =
        (is_centred ? length : std::max(length, 1.0f)) / static_cast<float>(places.size());
    const auto size = static_cast<double>(call.shape(0)[axis]);
    samples = call.integer("sampling_ratio", 0);
    if (samples <= 0) samples = std::max<int64_t>(std::llround(std::ceil(width)), 0);
    for (size_t bin = 0; bin < places.size(); ++bin)
      for (int64_t i = 0; i < samples; ++i) {
        const double x =
            start + width * (static_cast<double>(bin) +
                             (static_cast<double>(i) + 0.5) / static_cast<double>(samples));
        if (x >= -1 && x <= size) places[bin].push_back(std::clamp(x, 0.0, size - 1));
      }
  }
};

Results roi_align(const Call& call) {
  const Shape& in = call.shape(0);
  const Shape& out = call.output_shape();
  const Tensor x = planes_of(call);
  const Tensor regions = call.doubles(1);
  const Tensor images = call.doubles(2);
  const Tensor y(DataType::float64, {out[0] * out[1], out[2] * out[3]});
  const bool averages = call.text("mode", "avg") == "avg";
  Sample sample;
  for (int64_t region = 0; region < out[0]; ++region) {
    const std::span<double> box = row<double>(regions, region);
    check_region(box, call.real("spatial_scale", 1));
    const int64_t image = checked_image(call, images.data<double>()[region]);
    const Bins rows(call, 2, box[1], box[3]);
    const Bins columns(call, 3, box[0], box[2]);
    const int64_t samples = rows.samples * columns.samples;
    for (int64_t bin = 0; bin < out[2] * out[3]; ++bin) {
      const std::vector<double>&ys = rows.places[bin / out[3]], &xs = columns.places[bin % out[3]];
      // A sample outside the image is a 0, which a maximum must meet too.
      bool is_first = ys.size() * xs.size() == samples;
      for (const double at_y : ys)
        for (const double at_x : xs) {
          sample.reset();
          sample.add_linear_axis(in[2], at_y);
          sample.add_linear_axis(in[3], at_x);
          for (int64_t c = 0; c < in[1]; ++c) {
            const std::span<double> plane = row<double>(x, image * in[1] + c);
            double& result = row<double>(y, region * in[1] + c)[bin];
            result = averages ? result + sample.of(plane) / static_cast<double>(samples)
                              : std::max(is_first ? -HUGE_VAL : result, sample.largest_term(plane));
          }
          is_first = false;
        }
    }
  }
  return {y};
}

enum DeformInput : size_t { kWeights = 1, kOffsets, kDeformBias, kDeformMask };

Types deform_conv_types(const ShapeCall& call) {
  const Sizes image = window_output(call);
  const Sizes& x = call.sizes(0);
  const Sizes& w = call.sizes(kWeights);
  const int64_t groups = call.count("group", 1);
  const int64_t offset_groups = call.count("offset_group", 1);
  const bool splits_unevenly = surely_indivisible(x[1], groups) ||
                               surely_indivisible(x[1], offset_groups) ||
                               surely_indivisible(w[0], groups);
  if (x[1].is(0) || splits_unevenly || surely_differ(w[1], x[1] / groups))
    fail("the weights are {} in {} group(s) with {} of offsets, which does not fit an input of {}",
         to_string(w), groups, offset_groups, to_string(x));
  const Size taps = count_of(joined({offset_groups}, tail(w, 2)));
  call.expect_shape(kOffsets, joined({x[0], taps * std::ssize(image)}, image));
  call.expect_shape(kDeformBias, {w[0]});
  call.expect_shape(kDeformMask, joined({x[0], taps}, image));
  return {{call.type(0), joined({x[0], w[0]}, image)}};
}

/// Samples each tap into a channel of its own, which leaves a pointwise convolution.
Results deform_conv(const Call& call) {
  const Window window = window_of(call.node, call.inputs);
  const Shape image = tail(call.shape(0), 2);
  const int64_t batch = call.shape(0)[0];
  const int64_t channels = call.shape(0)[1];
  const int64_t groups = call.count("offset_group", 1);
  const int64_t taps = element_count(window.size);
  const int64_t points = element_count(window.output);
  const int64_t rank = std::ssize(image);
  const Tensor x = planes_of(call);
  const Tensor offsets = call.doubles(kOffsets).reshaped({batch * groups * taps * rank, points});
  const Tensor mask = call.has(kDeformMask) ? call.doubles(kDeformMask) : Tensor();
  const Tensor columns(DataType::float64, {batch, channels * taps, points});
  Sample sample;
  Shape tap(rank);
  Shape at(rank);
  for (int64_t line = 0; line < batch * groups * taps; ++line, advance(tap, window.size))
    for (int64_t point = 0; point < points; ++point, advance(at, window.output)) {
      sample.reset();
      for (int64_t axis = 0; axis < rank; ++axis) {
        const int64_t pixel = at[axis] * window.stride[axis] + tap[axis] * window.dilation[axis] -
                              window.pad_before[axis];
        sample.add_linear_axis(image[axis], static_cast<double>(pixel) +
                                                row<double>(offsets, line * rank + axis)[point]);
      }
      const double factor = mask ? mask.data<double>()[line * points + point] : 1;
      const int64_t first = line / taps * (channels / groups);
      for (int64_t plane = first; plane < first + channels / groups; ++plane)
        row<double>(columns, plane * taps + line % taps)[point] =
            factor * sample.of(row<double>(x, plane));
    }
  const Shape& w = call.shape(kWeights);
  return {compute("Conv",
                  {columns, call.doubles(kWeights).reshaped({w[0], w[1] * taps, 1}),
                   call.has(kDeformBias) ? call.doubles(kDeformBias) : Tensor()},
                  {{"group", call.count("group", 1)}})};
}

}  // namespace

std::vector<Operator> sampling_operators() {
  return {
      {"GridSample", "X:real grid:real", "Y",
       "align_corners:flag mode:linear|nearest|cubic padding_mode:zeros|border|reflection",
       grid_sample_types, grid_sample},
      {"AffineGrid", "theta:real size!:index", "grid", "align_corners:flag", affine_grid_types,
       affine_grid},
      {"RoiAlign", "X:real rois:X batch_indices:index", "Y",
       "coordinate_transformation_mode:half_pixel|output_half_pixel mode:avg|max output_height:int "
       "output_width:int "
       "sampling_ratio:int spatial_scale:float",
       roi_align_types, roi_align},
      {"DeformConv", "X:real W:X offset:X B?:X mask?:X", "Y",
       "dilations:ints group:int kernel_shape:ints offset_group:int pads:ints strides:ints",
       deform_conv_types, deform_conv},
  };
}

}  // namespace ingot::ops
