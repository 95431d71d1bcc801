// A window sliding over images.
#pragma once

#include "sizes.cuh"

/// A window along the height or the width.
struct Taps {
  int count;
  int stride;
  int dilation;

  /// How many input pixels lie under so many neighbouring windows.
  constexpr int span(int windows) const {
    return (windows - 1) * stride + (count - 1) * dilation + 1;
  }
};

/// The input along the height or the width. Each is a size, and the pitch is in elements.
template <class AxisExtent, class AxisPitch, class AxisPadBefore, class AxisPadAfter>
struct InputAxis {
  using Extent = AxisExtent;
  using Pitch = AxisPitch;
  using PadBefore = AxisPadBefore;
  using PadAfter = AxisPadAfter;
};

/// `OutputGrid` is a Grid of pixels, and the two inputs are InputAxes.
template <Taps kTapsDown, Taps kTapsAcross, class OutputGrid, class ImagePitch, class InputDown,
          class InputAcross>
struct WindowOf {
  using Output = OutputGrid;
  using Down = InputDown;
  using Across = InputAcross;
  static constexpr int kRows = kTapsDown.count;
  static constexpr int kColumns = kTapsAcross.count;
  static constexpr int kTaps = kRows * kColumns;
  static constexpr int kStrideDown = kTapsDown.stride;
  static constexpr int kStrideAcross = kTapsAcross.stride;
  static constexpr int kDilationDown = kTapsDown.dilation;
  static constexpr int kDilationAcross = kTapsAcross.dilation;
  template <int kWindows>
  static constexpr int kSpanDown = kTapsDown.span(kWindows);
  template <int kWindows>
  static constexpr int kSpanAcross = kTapsAcross.span(kWindows);

  /// How far a tap lies from the first, in input pixels. Taps are counted row by row.
  template <class Tap>
  static Tap tap_down(Tap tap) {
    return tap / kColumns * kDilationDown;
  }
  template <class Tap>
  static Tap tap_across(Tap tap) {
    return tap % kColumns * kDilationAcross;
  }

  /// Where the first tap of an output row or column lies in the input.
  static int top_of(const StepArguments& step, int row) {
    return row * kStrideDown - Down::PadBefore::value(step);
  }
  static int left_of(const StepArguments& step, int column) {
    return column * kStrideAcross - Across::PadBefore::value(step);
  }

  struct Corner {
    int image;
    int top;
    int left;
  };
  /// The same for an output pixel, counted through the whole batch.
  static Corner corner_of(const StepArguments& step, unsigned pixel) {
    const auto place = Output::place_of(step, pixel);
    return {static_cast<int>(place.image), top_of(step, place.row), left_of(step, place.column)};
  }

  /// These two are of an input pixel.
  static bool contains(const StepArguments& step, int row, int column) {
    return static_cast<unsigned>(row) < Down::Extent::value(step) &&
           static_cast<unsigned>(column) < Across::Extent::value(step);
  }
  static Index offset(const StepArguments& step, Index image, Index row, Index column) {
    return image * ImagePitch::value(step) + row * Down::Pitch::value(step) +
           column * Across::Pitch::value(step);
  }
};
