#include "backend/cpu/kernels/channel_scaling.h"

#include "backend/cpu/kernels/convolution.h"

namespace ingot::cpu {
namespace {

bool reads(const Term& term, int position) {
  const auto end = term.arguments.begin() + argument_count(term.function);
  return std::find(term.arguments.begin(), end, position) != end;
}

/// For each term, whether it is the same for all pixels.
std::vector<bool> find_channel_terms(const Step& step) {
  std::vector<bool> is_by_channel;
  for (const Term& term : step.epilogue.terms) {
    bool is_so = term.function != Function::anchor;
    for (int i = 0; i < argument_count(term.function); ++i)
      is_so &= is_by_channel[term.arguments[i]];
    if (term.function == Function::operand) {
      const View& view = step.operands[term.operand];
      for (const size_t axis : {0, 2, 3}) is_so &= view.shape[axis] == 1 || view.strides[axis] == 0;
    }
    is_by_channel.push_back(is_so);
  }
  return is_by_channel;
}

/// The anchor, and then each sum or product of the one before with a channel's number, as long as
/// nothing else reads that one.
std::vector<int> affine_chain(const Step& step) {
  const std::vector<Term>& terms = step.epilogue.terms;
  const std::vector<bool> is_by_channel = find_channel_terms(step);
  const auto anchor = std::ranges::find(terms, Function::anchor, &Term::function);
  if (anchor == terms.end()) return {};
  std::vector<int> chain{static_cast<int>(anchor - terms.begin())};
  while (true) {
    const auto reads_last = [&](const Term& term) { return reads(term, chain.back()); };
    if (std::ranges::count_if(terms, reads_last) != 1) return chain;
    const auto next = std::ranges::find_if(terms, reads_last);
    const bool is_affine = next->function == Function::add || next->function == Function::mul;
    if (!is_affine || !(is_by_channel[next->arguments[0]] || is_by_channel[next->arguments[1]]))
      return chain;
    chain.push_back(static_cast<int>(next - terms.begin()));
  }
}

}  // namespace

std::optional<ChannelScaling> ChannelScaling::of(const Routines& routines, const Step& step) {
  const Convolution& convolution = *step.as<Convolution>();
  if (!is_integer(step) || convolution.groups != 1) return std::nullopt;
  const std::vector<int> chain = affine_chain(step);
  if (chain.size() < 2) return std::nullopt;

  Step of_bias = step;
  of_bias.set_result(chain.back());
  // Literals cost nothing in a quantising tail.
  if (of_bias.operands.empty()) return std::nullopt;

  Step of_scales = step;
  for (size_t i = 1; i < chain.size(); ++i) {
    Term& term = of_scales.epilogue.terms[chain[i]];
    if (term.function == Function::add) term = {Function::cast, DataType::float32, {chain[i - 1]}};
  }
  of_scales.set_result(chain.back());

  Step rest = step;
  rest.epilogue.terms[chain.back()] = {Function::anchor};
  rest.set_result(static_cast<int>(rest.epilogue.terms.size()) - 1);
  return ChannelScaling(std::move(rest), {routines, of_scales, convolution.scales},
                        {routines, of_bias, convolution.bias});
}

void ChannelScaling::compute(const Addresses& addresses, const Region& region, float* scales,
                             float* bias) const {
  scales_.compute(addresses, region, scales);
  bias_.compute(addresses, region, bias);
}

ChannelScaling::RowFormula::RowFormula(const Routines& routines, const Step& step, Tensor given)
    : given(std::move(given)), interpreter(routines, step.epilogue, DataType::float32) {
  for (const View& operand : step.operands)
    operands.emplace_back(operand.transposed(pixels_by_channels()));
}

void ChannelScaling::RowFormula::compute(const Addresses& addresses, const Region& region,
                                         float* out) const {
  for (int64_t done = 0; done < region.columns; done += interpreter.capacity()) {
    const int64_t column = region.column + done;
    Interpreter::Operands blocks;
    for (size_t i = 0; i < operands.size(); ++i)
      blocks.blocks[i] = operands[i].at(addresses, 0, column);
    const int64_t count = std::min(interpreter.capacity(), region.columns - done);
    interpreter.run(Block::of(given.data<float>() + column, count), blocks.blocks,
                    Block::of(out + done, count), 1, count);
  }
  std::fill(out + region.columns, out + round_up(region.columns, kMostLanes), 0);
}

}  // namespace ingot::cpu
