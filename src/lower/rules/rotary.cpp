// RotaryEmbedding turns pairs of a head's elements. Each half of the pairs is one elementwise step.
#include "lower/formula.h"
#include "lower/rules/rules.h"

namespace ingot {
namespace {

/// Batch x sequence x heads x head size.
View by_tokens(const StepBuilder& builder, const View& x) {
  if (x.rank() == 4) return x.transposed({0, 2, 1, 3});
  const int64_t heads = builder.node().get<int64_t>("num_heads");
  return *x.reshaped({x.shape[0], x.shape[1], heads, x.shape[2] / heads});
}

/// The cosines or the sines, the same for every head.
View angles_of(StepBuilder& builder, size_t input) {
  const View table = builder.input(input);
  return *table.reshaped({table.shape[0], table.shape[1], 1, table.shape[2]});
}

bool lower_rotary_embedding(StepBuilder& builder) {
  // The ONNX importer looks positions up beforehand.
  if (!is_real(builder) || builder.node().has_input(3)) return false;
  const View input = builder.input(0);
  const View output = builder.allocate_like(input, builder.type_after(input), input.shape);
  const View x = by_tokens(builder, input);
  const View y = by_tokens(builder, output);
  const View cosines = angles_of(builder, 1);
  const View sines = angles_of(builder, 2);
  const int64_t pairs = cosines.shape[3];
  const bool is_interleaved = builder.node().get<int64_t>("interleaved", 0) != 0;
  const auto half = [&](const View& view, int64_t side) {
    return is_interleaved ? view.sliced(3, side, pairs, 2) : view.sliced(3, side * pairs, pairs);
  };

  for (const int64_t side : {0, 1}) {
    Formula f(builder, half(x, side).shape);
    const Symbol own = f.read(half(x, side));
    const Symbol partner = f.read(half(x, 1 - side));
    const Symbol along = own * f.read(cosines);
    const Symbol across = partner * f.read(sines);
    builder.copy(f.emit(side == 0 ? along - across : along + across), half(y, side));
  }
  const int64_t unturned = x.shape[3] - 2 * pairs;
  builder.copy(x.sliced(3, 2 * pairs, unturned), y.sliced(3, 2 * pairs, unturned));
  builder.set_output(output);
  return true;
}

}  // namespace

void add_rotary_rules(Rules& rules) { rules["RotaryEmbedding"] = lower_rotary_embedding; }

}  // namespace ingot
