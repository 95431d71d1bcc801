#pragma once

#include <optional>
#include <string_view>

#include "steps/arithmetic.h"

namespace ingot::cuda {

/// The instructions that multiply in one arithmetic. Tactics ask this table, and compare no types.
struct TensorCore {
  Arithmetic arithmetic;
  /// What an activation is multiplied as.
  DataType left;
  /// As `Target::capability`.
  int least_capability;
  /// wgmma's depth and types, and what follows its operands.
  std::string_view wgmma_shape;
  std::string_view wgmma_options;
  /// How the copy engine knows `left`.
  int map_type;

  /// The factors in 16 bytes.
  int packet() const { return static_cast<int>(16 / size_of(left)); }
};

/// What multiplies an input of this type, on mma.sync and on wgmma. Nothing if plain multiply-adds
/// must.
std::optional<TensorCore> tensor_core(const Arithmetic& arithmetic, DataType input);

/// The type that an input has when it is multiplied.
DataType left_factor(const Arithmetic& arithmetic, DataType input);

}  // namespace ingot::cuda
