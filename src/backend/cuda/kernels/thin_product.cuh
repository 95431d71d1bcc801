// Up to 8 rows times 8 outputs of a dense layer, with both factors straight from memory. Weights
// lie as [output][depth]. Of each chunk of 32 along the depth, lane l has packet l % 4 of row and
// output l / 4: the order of a sum's terms is free, so long as both factors agree on it.
#pragma once

#include "mma.cuh"

using Halves = Packet<half, 8>;

inline int depth_in_chunk() { return threadIdx.x % 4 * 8; }

/// Lane l gets the sums of row l / 4 for outputs l % 4 * 2 and the next, in `sums[0]` and
/// `sums[1]`.
inline void multiply_chunk(float (&sums)[4], const Halves& row, const Halves& weights) {
  UNROLLED_FOR (int i = 0; i < 4; i += 2)
    mma(sums, {row.registers[i], 0, row.registers[i + 1], 0}, weights.registers[i],
        weights.registers[i + 1]);
}
