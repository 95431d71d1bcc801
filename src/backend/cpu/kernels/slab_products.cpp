#include "backend/cpu/kernels/slab_products.h"

namespace ingot::cpu {
namespace {

/// The elements from `first` on, in the tensor's own memory.
Tensor tail_of(const Tensor& tensor, int64_t first, int64_t count) {
  return {tensor.type(),
          {count},
          tensor.data<char>() + first * size_of(tensor.type()),
          std::make_shared<Tensor>(tensor)};
}

/// Its epilogue is of no use.
Step with_outputs(Step step, int64_t first, int64_t count) {
  auto& convolution = std::get<Convolution>(step.anchor);
  Tensor& weights = convolution.filter.values;
  const int64_t skipped = first * convolution.filter.strides[0];
  weights = tail_of(weights, skipped, weights.size() - skipped);
  convolution.bias = tail_of(convolution.bias, first, count);
  if (is_integer(step)) convolution.scales = tail_of(convolution.scales, first, count);
  step.outputs[0] = step.output().sliced(1, first, count);
  return step;
}

Step with_inputs(Step step, int64_t first, int64_t count) {
  auto& convolution = std::get<Convolution>(step.anchor);
  Tensor& weights = convolution.filter.values;
  const int64_t skipped = first * convolution.filter.strides[1];
  weights = tail_of(weights, skipped, weights.size() - skipped);
  if (first > 0) convolution.bias = Tensor(DataType::float32, convolution.bias.shape());
  step.inputs[0] = step.inputs[0].sliced(1, first, count);
  return step;
}

}  // namespace

const Multiplier& slab_multiplier(const Routines& routines, const Step& step, int64_t inputs,
                                  int64_t outputs) {
  if (is_integer(step) || std::min(inputs, outputs) < kFewestPairedChannels)
    return plain_multiplier(routines, step);
  const int64_t pixels = std::min(Image(step.output()).pixels(), kSlabPixels);
  const Step slab = with_inputs(step, 0, inputs);
  const auto cycles = [&](const Multiplier* multiplier) {
    const int64_t depth = window_words(*multiplier, slab);
    const int64_t columns = round_up(outputs, multiplier->column_grain);
    const double rows = float_rows(routines, *multiplier, pixels);
    return rows * routines.floats.cycles * depth * columns / routines.lanes +
           pixels * (multiplier->gather_cycles * depth + multiplier->result_cycles * columns);
  };
  return *std::ranges::min(multipliers_for(routines, step), {}, cycles);
}

SlabExpansion::SlabExpansion(Machine& machine, const Step& step, const Multiplier& multiplier,
                             int64_t first, int64_t count)
    : multiplier_(multiplier),
      product_(machine, with_outputs(step, first, count), multiplier),
      first_(first),
      count_(count) {}

void SlabExpansion::make(const Addresses& addresses, const Epilogue& epilogue, int64_t pixel,
                         int64_t pixels, WindowProduct::Table& table, const Block& target) const {
  const MultiplierScope scope(multiplier_);
  const int64_t most_pixels = std::min(kSlabPixels, product_.most_pixels());
  const Partition blocks = Partition::at_most(pixels, most_pixels, multiplier_.tile_rows);
  const int64_t panel_count = ceil_div(count_, multiplier_.panel_width);
  const int64_t together = kRegionElements / multiplier_.panel_width / blocks.largest();
  for (int64_t block = 0; block < blocks.count(); ++block)
    for (int64_t first = 0; first < panel_count; first += together) {
      const int64_t end = std::min(first + together, panel_count);
      const WindowProduct::Panels panels{first, end, end % panel_count};
      const Region part = product_.region(pixel + blocks.begin(block), blocks.size(block), panels);
      const auto multiply = [&](const Destination& out) {
        product_.multiply(addresses, part.row, part.rows, panels, table, out);
      };
      epilogue.produce(addresses, {part.row, part.rows, first_ + part.column, part.columns},
                       multiply, target.at(blocks.begin(block), part.column));
    }
}

SlabProjection::SlabProjection(Machine& machine, const Step& step, const Multiplier& multiplier,
                               int64_t first, int64_t count)
    : SlabProjection(machine, with_inputs(step, first, count), multiplier) {}

SlabProjection::SlabProjection(Machine& machine, const Step& slab, const Multiplier& multiplier)
    : multiplier_(multiplier),
      filter_(machine, multiplier, slab, 1),
      inputs_(slab.inputs[0].shape[1]),
      depth_(window_words(multiplier, slab)) {}

template <class Send>
void SlabProjection::multiply(int64_t pixels, Rows input, float* gathered, const Send& send) const {
  const MultiplierScope scope(multiplier_);
  const Partition blocks = Partition::at_most(pixels, kSlabPixels, multiplier_.tile_rows);
  for (int64_t block = 0; block < blocks.count(); ++block) {
    PanelProduct rows{.rows = blocks.size(block),
                      .depth = inputs_,
                      .a = {input.data + blocks.begin(block) * input.pitch, input.pitch}};
    if (multiplier_.gather) {
      const int64_t pitch = gathered_pitch(multiplier_, depth_);
      multiplier_.gather(filter_.for_gathering(rows), depth_, gathered, pitch);
      rows = {.rows = rows.rows, .depth = depth_, .a = {gathered, pitch}};
    }
    for (int64_t index = 0; index < filter_.panel_count(); ++index) {
      PanelProduct product = rows;
      filter_.select(index, (index + 1) % filter_.panel_count(), product);
      send(Region{blocks.begin(block), rows.rows, filter_.panel(index).column, product.columns},
           [&](const Destination& out) { multiplier_.multiply(product, out); });
    }
  }
}

void SlabProjection::finish(const Addresses& addresses, const Epilogue& epilogue, int64_t pixel,
                            int64_t pixels, Rows input, float* gathered) const {
  multiply(pixels, input, gathered, [&](Region region, const auto& compute) {
    region.row += pixel;
    epilogue.produce(addresses, region, compute);
  });
}

void SlabProjection::add_up(int64_t pixels, Rows input, float* gathered,
                            const Destination& out) const {
  multiply(pixels, input, gathered, [&](const Region& region, const auto& compute) {
    compute(out.from_row(region.row).from_column(region.column));
  });
}

}  // namespace ingot::cpu
