#include "backend/cpu/kernels/convolution.h"

#include "backend/cpu/kernels/kernels.h"

namespace ingot::cpu {

double product_cycles(const Routines& routines, double rows, double weights) {
  // Two multiply-adds a cycle, and a core's share of the memory's bandwidth on Zen 3.
  constexpr double kBytesPerCycle = 5;
  return weights * std::max(rows / (2.0 * static_cast<double>(routines.lanes)), sizeof(float) / kBytesPerCycle);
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

std::vector<Tactic> convolution_tactics(const SharedMachine& machine, const Step& step) {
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
  return tactics;
}

}  // namespace ingot::cpu
