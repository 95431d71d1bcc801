#pragma once

namespace ingot::cpu {

/// The instructions that this process may use, beyond those of Highway's targets.
struct Extensions {
  bool avx_vnni = false;
  bool avx512_vnni = false;
  /// Each of these two implies the one before.
  bool avx512_bf16 = false;
  bool amx = false;
  /// No instructions, but how they run: two adders work beside the two multipliers.
  bool separate_adders = false;

  bool dot_product = false;
  /// It implies the dot product.
  bool i8mm = false;
  bool half_arithmetic = false;
};

const Extensions& extensions();

}  // namespace ingot::cpu
