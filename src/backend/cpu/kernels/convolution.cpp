#include "backend/cpu/kernels/convolution.h"

#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/kernels/window_product.h"

namespace ingot::cpu {

int64_t useful_threads(const Machine& machine, const Step& step) {
  // About 2 microseconds of work. Fetching a weight takes as long as using it a few times.
  constexpr int64_t kLeastMultiplies = 1 << 17;
  constexpr int64_t kUsesPerFetch = 4;
  const Convolution& convolution = *step.as<Convolution>();
  const Image output(step.output());
  const int64_t inputs = step.inputs[0].shape[1] / convolution.groups;
  const int64_t weights =
      round_up(output.channels, kMostLanes) * inputs * convolution.window.taps();
  const int64_t multiplies = std::max(output.pixels(), kUsesPerFetch) * weights;
  return std::clamp<int64_t>(multiplies / kLeastMultiplies, 1, machine.pool.size());
}

int64_t balanced_slabs(int64_t threads, int64_t weight_bytes, int64_t input_bytes) {
  const auto fetched = [&](int64_t slabs) {
    return weight_bytes / slabs + input_bytes * slabs / threads;
  };
  int64_t best = threads;
  for (int64_t slabs = 2; slabs < threads; ++slabs)
    if (threads % slabs == 0 && fetched(slabs) < fetched(best)) best = slabs;
  return best;
}

double product_cycles(const Machine& machine, double rows, int64_t weights, const Cuts& cuts) {
  // Two vectors of multiply-adds a cycle, and the 5 bytes a cycle that a Zen 3 core reads from
  // memory.
  constexpr double kCyclesPerFetch = sizeof(float) / 5.0;
  const int64_t fetches = std::min(ceil_div(cuts.threads, cuts.slabs), cuts.blocks);
  const double multiplying = 0.5 * rows / machine.routines.lanes;
  const double fetching = kCyclesPerFetch * fetches;
  const int64_t busy_threads = std::min(cuts.threads, cuts.slabs * cuts.blocks);
  return weights * (std::max(multiplying, fetching) + kCyclesPerCachedFloat * cuts.blocks) *
         cuts.threads / busy_threads;
}

void pack_filter_panel(const Convolution& convolution, int64_t inputs, int64_t first, int64_t count,
                       int64_t pitch, float* panel) {
  const auto [output_stride, input_stride, row_stride, column_stride] = convolution.filter.strides;
  if (count < pitch) std::fill_n(panel, convolution.window.taps() * inputs * pitch, 0);
  const Block all{convolution.filter.values.data(), convolution.filter.values.type()};
  for (int64_t y = 0; y < convolution.window.size[0]; ++y)
    for (int64_t x = 0; x < convolution.window.size[1]; ++x) {
      const int64_t offset = first * output_stride + y * row_stride + x * column_stride;
      const Block tap{all.at(0, offset).data, all.type, input_stride, output_stride};
      copy_block(tap, Block::of(panel, pitch), inputs, count);
      panel += inputs * pitch;
    }
}

std::vector<float> padded_per_channel(const Tensor& values, int64_t groups, int64_t pitch) {
  const int64_t channels = values.size() / groups;
  std::vector<float> padded(groups * pitch);
  copy_block(Block::of(values.data<float>(), channels), Block::of(padded.data(), pitch), groups,
             channels);
  return padded;
}

bool is_convolution_input(const Routines& routines, const Convolution& convolution,
                          const View& input) {
  if (!has_contiguous_channels(input)) return false;
  if (convolution.arithmetic != kInt8) return input.type == DataType::float32;
  const DataType factor = routines.multiplies_signed_bytes ? DataType::int8 : DataType::uint8;
  return is_depthwise(convolution, input.shape[1]) || (input.type == factor && as_words(input));
}

bool accepts_convolution(const Routines& routines, const Step& step) {
  const Convolution& convolution = *step.as<Convolution>();
  if (!is_convolution_input(routines, convolution, step.inputs[0])) return false;
  if (is_depthwise(step)) return true;
  if (Segments(step).count > kMostWindowPieces) return false;
  if (!is_integer(step)) return true;
  // This many products of 255 and 128 still fit in 32 bits.
  constexpr int64_t kMostProducts = 65536;
  const int64_t inputs = step.inputs[0].shape[1] / convolution.groups;
  const bool groups_begin_at_words = convolution.groups == 1 || inputs % 4 == 0;
  return groups_begin_at_words && inputs * convolution.window.taps() <= kMostProducts;
}

std::vector<Tactic> convolution_tactics(const SharedMachine& machine, const Step& step) {
  if (is_depthwise(step)) return {depthwise_tactic(machine, step)};
  std::vector<Candidate> candidates = gemm_candidates(machine, step);
  for (const auto propose : {padded_candidates, winograd_candidates, integer_winograd_candidates})
    std::ranges::move(propose(machine, step), std::back_inserter(candidates));
  for (const auto propose : {dot_candidate, narrow_groups_candidate}) {
    std::optional<Candidate> candidate = propose(machine, step);
    if (candidate) candidates.push_back(std::move(*candidate));
  }
  std::ranges::stable_sort(candidates, {}, &Candidate::cycles);

  // The guesses are trusted to within this factor.
  constexpr double kDoubt = 1.3;
  std::vector<Tactic> tactics;
  for (Candidate& candidate : candidates) {
    const Candidate& best = candidates.front();
    candidate.tactic.promising &= candidate.cycles <= kDoubt * best.cycles &&
                                  candidate.depends_on_data == best.depends_on_data;
    // Adding to a residual where it lies halves a block's traffic with the shared cache.
    candidate.tactic.works_in_place = true;
    tactics.push_back(std::move(candidate.tactic));
  }
  return tactics;
}

}  // namespace ingot::cpu
