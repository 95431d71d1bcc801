#pragma once

#include "backend/cuda/tactics/packing.h"
#include "core/shape.h"

namespace ingot::cuda::gemm {

/// The types of gemm_problems.cuh.
struct ProblemTypes {
  std::string left;
  std::string right;
  std::string result;
  std::string depth;
  /// The kernel that runs first, if the factors are repacked.
  std::string repacking;
};

/// How the factors of a matrix product are read.
enum class Reading {
  in_place,
  /// Element by element, which serves any alignment.
  unaligned,
  /// From copies in the workspace, for those that cannot be read in packets.
  repacked,
};

/// A step in the terms of gemm_problems.cuh.
class Problem {
 public:
  Problem(const Step& plain, Form form, Reading reading);

  ProblemTypes write(SourceWriter& writer) const {
    return step.as<Convolution>() ? write_convolution(writer) : write_product(writer);
  }
  PackedWeights pack(KernelResources& resources) const;
  /// Those of the workspace that the repacked factors take, or would.
  int64_t repacked_bytes() const {
    return slices * (loose_rows + loose_columns) * padded_depth() * (16 / packet());
  }

  Form form;
  Reading reading;
  /// With the columns last in its output.
  Step step;
  Shape output_shape;
  Arithmetic arithmetic;
  /// Nothing for plain multiply-adds.
  std::optional<TensorCore> core;
  int64_t slices = 0;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  /// What the kernel gets as `step.count`.
  int64_t count = 0;
  /// The rows and the columns of a matrix product, if their factor cannot be read in packets.
  int64_t loose_rows = 0;
  int64_t loose_columns = 0;

 private:
  std::string write_input(SourceWriter& writer) const;
  ProblemTypes write_convolution(SourceWriter& writer) const;
  ProblemTypes write_product(SourceWriter& writer) const;
  ProblemTypes with_repacking(ProblemTypes types) const;
  /// With its depth last, as the left one has.
  View right_factor() const;

  int64_t packet() const { return static_cast<int64_t>(16 / size_of(arithmetic.factor)); }
  bool is_packed(const View& factor) const {
    return reading != Reading::unaligned && factor.type == left_factor(arithmetic, factor.type) &&
           factor.strides.back() == 1 && row_alignment(factor) >= packet();
  }
  int64_t padded_depth() const { return round_up(depth, 16); }

  int64_t tap_depth_ = 0;
};

}  // namespace ingot::cuda::gemm
