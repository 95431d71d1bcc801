// Tactics for dense.cuh.
#include "backend/cuda/tactics/dense.h"

#include <algorithm>

#include "backend/cuda/tactics/tensor_maps.h"
#include "core/shape.h"

namespace ingot::cuda::dense {
namespace {

int64_t blocks_of(const GroupedProduct& product) {
  return ceil_div(product.rows, 8) * ceil_div(product.columns, 8);
}

Source source_of(const Step& step, int warps) {
  constexpr int64_t kMostCachedBytes = 16 << 20;
  const GroupedProduct product(step);
  const int64_t weight_bytes = 2 * product.channels * product.columns;
  SourceWriter writer("dense.cuh", Form::fixed, {&step});
  const std::string settings =
      config("DenseConfig", {{"warps", warps},
                             {"depth", product.channels},
                             {"outputs", product.columns},
                             {"streams_weights", weight_bytes > kMostCachedBytes}});
  const std::string input = writer.matrix(step.inputs[0].transposed(kChannelsLast), Columns::fixed);
  return writer.finish(
      {instance("Dense", {settings, input, writer.epilogue(step, Columns::fixed)}), {"Weights"}});
}

Launches prepare(KernelResources& resources, const Module& module,
                 const std::shared_ptr<const Step>& step, int warps) {
  const GroupedProduct product(*step);
  const int64_t rows = product.rows;
  const Launch launch = launch_of(module, blocks_of(product), warps * 32);
  const PackedWeights weights = pack_dense_layer(resources, *step);
  return [=](const Addresses& at) {
    return std::vector{launch.with(arguments_of(*step, at, rows), weights.arguments())};
  };
}

double estimate(const GroupedProduct& product, int warps, const Target& target) {
  const int64_t blocks = blocks_of(product);
  const int64_t block_bytes = 2 * product.channels * (8 + std::min<int64_t>(product.rows, 8));
  const int64_t bytes = ceil_div(blocks, target.multiprocessors) * block_bytes;
  const bool hides_latency = blocks * warps >= 12L * target.multiprocessors;
  const int64_t latencies = hides_latency ? 1 : ceil_div(product.channels, warps * 256L);
  return static_cast<double>(1200 + 600 * latencies) +
         static_cast<double>(bytes) / kDenseBytesPerCycle;
}

}  // namespace

bool is_dense_layer(const Step& step) {
  const auto* convolution = step.as<Convolution>();
  const Shape& shape = step.output().shape;
  return convolution && convolution->arithmetic == kFloat16 && convolution->groups == 1 &&
         shape[2] * shape[3] == 1 && is_pointwise(convolution->window, step.inputs[0], shape);
}

PackedWeights pack_dense_layer(KernelResources& resources, const Step& step) {
  const GroupedProduct product(step);
  auto fill = [&](int64_t output, float* values) {
    product.read(0, output, 0, 0, product.channels, values);
  };
  return pack_weights(resources, *step.as<Convolution>(), "dense", round_up(product.columns, 8),
                      round_up(product.channels, 32), fill);
}

void propose(Candidates& candidates) {
  const Step& plain = candidates.step();
  if (candidates.is_general()) return;  // it takes only images of one pixel
  if (!is_dense_layer(plain) || is_stem(*plain.as<Convolution>(), plain.inputs[0])) return;
  const auto step = std::make_shared<const Step>(with_output_order(plain, kChannelsLast));
  const GroupedProduct product(*step);
  KernelResources& resources = candidates.resources();
  for (const int warps : {4, 8, 16}) {
    if (warps > 4 && product.channels < warps * 64L) continue;
    candidates.add(
        {.name = fmt::format("dense by {}", warps),
         .estimate = estimate(product, warps, candidates.target()),
         .source = [=] { return source_of(*step, warps); },
         .prepare = [=, &resources](
                        const Module& module) { return prepare(resources, module, step, warps); }});
  }
}

}  // namespace ingot::cuda::dense
