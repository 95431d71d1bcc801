#include "accuracy/quantizer.h"

#include <utility>

#include "accuracy/graph_runner.h"
#include "quantize/quantize.h"
#include "quantize/widening.h"
#include "shapes/bindings.h"

namespace ingot {

Shapes default_shapes(const Plan& plan) {
  return complete_shapes(plan.graph, plan.shapes.empty() ? Shapes{} : plan.shapes.front(), 0);
}

Quantizer::Quantizer(const Plan& plan, const Options& options)
    : options_(options),
      is_needed_(quantize::needs_ranges(plan.precision) &&
                 (plan.quantization.table.ranges.empty() || quantize::gives_ranges(options.int8))) {
  if (!is_needed_) return;
  quantize::check_options(options.int8, plan.graph, plan.quantization.table.model);
  samples_ = quantize::collect_samples(plan.graph, default_shapes(plan), options.int8);
}

void Quantizer::add_to_digest(Digest& digest) const {
  if (is_needed_) quantize::add_to_digest(options_.int8, samples_, digest);
}

void Quantizer::apply(Plan& plan, const std::shared_ptr<Processor>& processor) {
  if (!is_needed_) return;
  quantize::CalibrationSet set{.samples = std::move(samples_.tensors),
                               .format = plan.precision,
                               .progress = options_.progress};
  set.prepare = [&](Graph graph) {
    return exact_runner(std::move(graph), processor, options_.threads);
  };
  // A GPU would compile for each set of shapes, which takes longer than a CPU runs it.
  const bool suits_gpu = !processor->is_cpu() && set.samples.has_one_set_of_shapes();
  set.prepare_for_all = [&](Graph graph) {
    if (!suits_gpu) return set.prepare(std::move(graph));
    return untuned_runner(std::move(graph), {kFloat32}, processor, options_.threads);
  };
  quantize::widen_to_float32(plan.graph, default_shapes(plan));
  const std::string model = plan.quantization.table.model;
  Int8Options int8 = options_.int8;
  // Clipping buys an integer finer steps, and a real number nothing.
  if (plan.precision == Precision::fp8) int8.method = Int8Options::Method::min_max;
  int8.float_layers.insert(plan.float32_layers.begin(), plan.float32_layers.end());
  plan.quantization = quantize::choose_quantization(plan.graph, default_shapes(plan), set, int8);
  plan.quantization.table.model = model;
}

}  // namespace ingot
