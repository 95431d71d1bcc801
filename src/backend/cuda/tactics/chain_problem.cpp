#include "backend/cuda/tactics/chain_problem.h"

#include <algorithm>

#include "backend/cuda/tactics/tactics.h"

namespace ingot::cuda {
namespace {

constexpr int64_t kChainPacket = 8;

bool has_whole_packets(const View& matrix) {
  return matrix.strides.back() == 1 && matrix.shape.back() % kChainPacket == 0 &&
         row_alignment(matrix) >= kChainPacket;
}

/// A convolution of one tap in 16 bits, with its input as the matrix of the pixels that it reads.
std::optional<Step> as_link(const Step& step) {
  const auto* convolution = step.as<Convolution>();
  if (!convolution || convolution->groups > 1 || convolution->window.taps() > 1 ||
      step.inputs[0].type != convolution->arithmetic.factor || !is_half_width(step.inputs[0].type))
    return std::nullopt;
  const Window2d& window = convolution->window;
  if (window.pad_before != Window2d::Pair{} || window.pad_after != Window2d::Pair{})
    return std::nullopt;

  View pixels = step.inputs[0];
  for (const size_t axis : {2, 3}) {
    const int64_t count = step.output().shape[axis];
    const int64_t stride = window.stride[axis - 2];
    if ((count - 1) * stride >= pixels.shape[axis]) return std::nullopt;
    pixels = pixels.sliced(axis, 0, count, stride);
  }
  Step link = with_output_order(step, kChannelsLast);
  link.inputs[0] = pixels.transposed(kChannelsLast);
  return has_whole_packets(link.inputs[0]) ? std::optional(link) : std::nullopt;
}

/// Fills in what comes before the first convolution, and gives that one.
std::optional<Step> find_first(const Candidates& candidates, ChainProblem& chain) {
  const Step& step = candidates.step();
  const Step* reader = candidates.sole_reader();
  if (step.as<Normalization>()) {
    chain.norm = as_norm_of_rows(step);
    const std::optional<Step> first = chain.norm && reader ? as_link(*reader) : std::nullopt;
    const bool fits = first && hands_over(*chain.norm, *first) &&
                      chain.norm->inputs[0].type == first->inputs[0].type &&
                      has_whole_packets(chain.norm->inputs[0]);
    return fits ? first : std::nullopt;
  }
  const std::optional<Step> link = as_link(step);
  const std::optional<Step> main = link && reader ? without_shortcut(*reader, step) : std::nullopt;
  if (!main) return link;
  chain.shortcut = link;
  return as_link(*main);
}

}  // namespace

std::optional<ChainProblem> find_chain(const Candidates& candidates) {
  ChainProblem chain;
  const std::optional<Step> first = find_first(candidates, chain);
  const size_t last = chain.step_count() - 1;
  const Step* next = candidates.later_step(last);
  const std::optional<Step> second = first && next ? as_link(*next) : std::nullopt;
  if (!second || !hands_over(*first, *second) || second->inputs[0].type != first->inputs[0].type)
    return std::nullopt;
  chain.first = *first;
  chain.second = *second;
  chain.stores_hidden = !candidates.sole_reader(last - 1);
  return chain;
}

}  // namespace ingot::cuda
