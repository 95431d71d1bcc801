// A window sliding over images.
#pragma once

/// `Sizes` holds the constants that `SourceWriter::window` lists.
template <class Sizes>
struct WindowOf : Sizes {
  using S = Sizes;
  static constexpr int kOutputPixels = S::kOutputRows * S::kOutputColumns;

  /// Where the first tap of an output pixel lies. Pixels are counted through the whole batch.
  struct Corner {
    int image, top, left;
  };
  static Corner corner_of(unsigned pixel) {
    return {
        static_cast<int>(pixel / kOutputPixels),
        static_cast<int>(pixel / S::kOutputColumns % S::kOutputRows) * S::kStrideDown - S::kPadTop,
        static_cast<int>(pixel % S::kOutputColumns) * S::kStrideAcross - S::kPadLeft};
  }
  static Count output_pixel(Count image, int row, int column) {
    return image * kOutputPixels + row * S::kOutputColumns + column;
  }

  static bool contains(int row, int column) {
    return static_cast<unsigned>(row) < S::kInputRows &&
           static_cast<unsigned>(column) < S::kInputColumns;
  }
  /// Of an input pixel, in elements.
  static Index offset(Index image, Index row, Index column) {
    return image * S::kImagePitch + row * S::kRowPitch + column * S::kPixelPitch;
  }
};
