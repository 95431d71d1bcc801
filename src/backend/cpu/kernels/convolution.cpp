#include "backend/cpu/kernels/convolution.h"

#include "backend/cpu/kernels/kernels.h"

namespace ingot::cpu {

double product_cycles(const Machine& machine, int64_t rows, int64_t weights, int64_t blocks, bool by_channels) {
  // Two vectors of multiply-adds a cycle, and the 5 bytes a cycle that a Zen 3 core reads from memory.
  constexpr double kCyclesPerFetch = sizeof(float) / 5.0;
  const int64_t fetches = by_channels ? 1 : std::min<int64_t>(machine.pool.size(), blocks);
  return weights *
         (std::max(0.5 * rows / machine.routines.lanes, kCyclesPerFetch * fetches) + kCyclesPerCachedFloat * blocks);
}

void pack_filter_panel(const Convolution& convolution, int64_t inputs, int64_t first, int64_t count, int64_t pitch,
                       float* panel) {
  const auto [output_stride, input_stride, row_stride, column_stride] = convolution.filter.strides;
  if (count < pitch) std::fill_n(panel, convolution.window.taps() * inputs * pitch, 0);
  for (int64_t y = 0; y < convolution.window.size[0]; ++y)
    for (int64_t x = 0; x < convolution.window.size[1]; ++x, panel += inputs * pitch) {
      float* const tap =
          convolution.filter.values.data<float>() + first * output_stride + y * row_stride + x * column_stride;
      copy_block(Block::of(tap, input_stride, output_stride), Block::of(panel, pitch), inputs, count);
    }
}

std::vector<float> padded_bias(const Convolution& convolution, int64_t groups, int64_t pitch) {
  const int64_t channels = convolution.bias.size() / groups;
  std::vector<float> bias(groups * pitch);
  copy_block(Block::of(convolution.bias.data<float>(), channels), Block::of(bias.data(), pitch), groups, channels);
  return bias;
}

bool accepts_convolution(const Step& step) {
  return is_channels_last(step.inputs[0]) &&
         (is_depthwise(step) || step.as<Convolution>()->window.taps() <= kMostWindowTaps);
}

std::vector<Tactic> convolution_tactics(const SharedMachine& machine, const Schedule& schedule, size_t first) {
  const Step& step = schedule.steps[first];
  if (is_depthwise(step)) return {depthwise_tactic(machine, step)};
  std::vector<Candidate> candidates = gemm_candidates(machine, step);
  std::ranges::move(winograd_candidates(machine, step), std::back_inserter(candidates));
  std::ranges::stable_sort(candidates, {}, &Candidate::cycles);

  // The guesses are trusted to within this factor.
  constexpr double kDoubt = 1.3;
  std::vector<Tactic> tactics;
  for (Candidate& candidate : candidates) {
    candidate.tactic.promising &= candidate.cycles <= kDoubt * candidates.front().cycles;
    tactics.push_back(std::move(candidate.tactic));
  }
  if (std::optional<Tactic> fused = expansion_tactic(machine, schedule, first)) {
    // On Zen 3 it draws level once the image between the steps has 1.5 MB, and wins beyond that.
    constexpr int64_t kLargeImage = 512 << 10;
    fused->promising = step.output().size() > kLargeImage / 8;
    tactics.insert(step.output().size() > kLargeImage ? tactics.begin() : tactics.end(), std::move(*fused));
  }
  return tactics;
}

}  // namespace ingot::cpu
