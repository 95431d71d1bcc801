// The second parameter of the recurrence kernels. The host includes this file too.
#pragma once

namespace ingot::cuda {

/// The units are padded to a multiple of this in the packed weights.
constexpr int kUnitAlignment = 32;

struct SequenceStrides {
  long long position;
  long long sample;
  long long direction;
};

struct RecurrenceArguments {
  /// [direction][gate][padded unit][padded unit], with zeros for the padding.
  const void* weights;
  const float* unit_weights;
  /// The step's further outputs.
  float* last_state;
  float* last_cell;
  float* spare_state;
  /// Where a length that is out of range is stored, unless it is null.
  long long* bad_length;
  SequenceStrides given;
  SequenceStrides output;
  int positions;
  int samples;
  int directions;
  bool is_reverse;
  /// For a kernel that is launched for each round.
  int round;
};

}  // namespace ingot::cuda
