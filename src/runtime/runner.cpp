#include "runtime/runner.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <utility>

#include "ops/custom.h"

namespace ingot {
namespace {

/// Runs a custom layer's CPU function for a program that is on a GPU.
std::vector<Tensor> call_on_host(CustomLayer& layer, const Step& step,
                                 const std::vector<Tensor>& inputs) {
  std::vector<Tensor> outputs;
  const Memory workspace = allocate_host(step.as<Opaque>()->workspace_bytes);
  CustomLayer::Call call{.device = Device::Kind::cpu, .workspace = workspace.get()};
  for (const Tensor& input : inputs)
    call.inputs.push_back({{input.type(), input.shape()}, input.data()});
  for (const View& view : step.outputs)
    call.outputs.push_back(
        {{view.type, view.shape}, outputs.emplace_back(view.type, view.shape).data()});
  with_error_context(step.as<Opaque>()->node.title(), [&] { layer.run(call); });
  return outputs;
}

}  // namespace

Runner::Runner(Executable& executable, std::shared_ptr<const Program> program)
    : executable_(executable), program_(std::move(program)) {
  std::vector<const Kernel*> kernels;
  Predecessors predecessors;
  auto end_segment = [&] {
    if (!kernels.empty())
      segments_.push_back(
          {executable.record(std::exchange(kernels, {}), std::exchange(predecessors, {}))});
  };
  for (size_t i = 0; i < program_->tasks.size(); ++i) {
    const Program::Task& task = program_->tasks[i];
    if (task.kernel) {
      const size_t first = i - kernels.size();
      predecessors.emplace_back();
      for (const size_t other : program_->schedule.waits[i])
        if (other >= first) predecessors.back().push_back(other - first);

      kernels.push_back(task.kernel.get());
      continue;
    }
    end_segment();
    const Node& node = task.opaque->as<Opaque>()->node;
    segments_.push_back(
        {nullptr, &*task.opaque, is_custom_layer(node) ? create_custom_layer(node) : nullptr});
  }
  end_segment();

  if (const size_t checks = program_->index_checks.size(); checks > 0) {
    bad_indices_ = executable.processor().allocate(checks * sizeof(int64_t), MemoryKind::mapped);
    addresses_.bad_indices = static_cast<int64_t*>(bad_indices_.get());
    std::fill_n(addresses_.bad_indices, checks, 0);  // 0 is never out of range, as no view is empty
  }
}

void Runner::report_bad_indices() {
  std::string fault;
  // Backwards, as the first bad index may be the cause of the others.
  for (size_t i = program_->index_checks.size(); i-- > 0;) {
    const std::atomic_ref entry(addresses_.bad_indices[i]);
    const int64_t index = entry.load(std::memory_order_relaxed);
    if (index == 0) continue;
    entry.store(0, std::memory_order_relaxed);
    const auto& [title, extent, complaint] = program_->index_checks[i];
    fault = title + ": " + fmt::format(fmt::runtime(complaint), index, extent);
  }
  if (!fault.empty()) fail("{}", fault);
}

const Step* Runner::first_host_step() const {
  for (const Segment& segment : segments_)
    if (segment.opaque && !segment.opaque->as<Opaque>()->on_device) return segment.opaque;
  return nullptr;
}

void Runner::enqueue(StreamHandle stream) {
  for (Segment& segment : segments_) {
    if (segment.replay)
      segment.replay(addresses_, stream);
    else
      run_opaque(segment, stream);
  }
}

std::vector<double> Runner::profile(StreamHandle stream) {
  using Clock = std::chrono::steady_clock;
  executable_.processor().synchronize(stream);
  std::vector<double> times;
  for (const Program::Task& task : program_->tasks) {
    if (task.kernel) {
      times.push_back(executable_.time(*task.kernel, addresses_, stream));
      continue;
    }
    const Clock::time_point start = Clock::now();
    run_opaque(*std::ranges::find(segments_, &*task.opaque, &Segment::opaque), stream);
    executable_.processor().synchronize(stream);
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  report_bad_indices();
  return times;
}

void Runner::run_opaque(Segment& segment, StreamHandle stream) {
  if (segment.opaque->as<Opaque>()->on_device)
    run_on_device(segment, stream);
  else
    run_on_host(*segment.opaque, segment.custom.get(), stream);
}

void Runner::run_on_device(Segment& segment, StreamHandle stream) {
  const Step& step = *segment.opaque;
  CustomLayer::Call& call = segment.call;
  if (segment.title.empty()) {
    segment.title = step.as<Opaque>()->node.title();
    call.device = executable_.processor().device().kind;
    for (const View& view : step.inputs) call.inputs.push_back({{view.type, view.shape}});
    for (const View& view : step.outputs) call.outputs.push_back({{view.type, view.shape}});
  }
  call.workspace = addresses_.workspace;
  call.stream = stream;
  for (size_t i = 0; i < step.inputs.size(); ++i)
    call.inputs[i].data = step.inputs[i].storage < 0 ? nullptr : addresses_.of(step.inputs[i]);
  for (size_t i = 0; i < step.outputs.size(); ++i)
    call.outputs[i].data = addresses_.of(step.outputs[i]);
  const std::shared_ptr<void> current = executable_.processor().make_current();
  with_error_context(segment.title, [&] { segment.custom->run(call); });
}

void Runner::run_on_host(const Step& step, CustomLayer* layer, StreamHandle stream) {
  Processor& processor = executable_.processor();
  std::vector<Tensor> inputs(step.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const View& view = step.inputs[i];
    if (view.storage < 0) continue;
    if (const Tensor& constant = program_->storage[view.storage].constant) {
      inputs[i] =
          Tensor(view.type, view.shape, constant.data<char>() + view.offset * size_of(view.type));
    } else if (processor.is_cpu()) {
      inputs[i] = Tensor(view.type, view.shape, addresses_.of(view));
    } else {
      inputs[i] = Tensor(view.type, view.shape);
      processor.copy(inputs[i].data(), addresses_.of(view), inputs[i].bytes(), stream);
    }
  }
  processor.synchronize(stream);
  report_bad_indices();

  const Node& node = step.as<Opaque>()->node;
  const std::vector<Tensor> outputs =
      layer ? call_on_host(*layer, step, inputs) : evaluate(node, inputs);
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    const View& view = step.outputs[i];
    if (!node.has_output(i)) continue;
    if (outputs[i].type() != view.type || outputs[i].shape() != view.shape)
      fail("{} made {} {}, but its shape rule said {} {}", node.title(),
           to_string(outputs[i].type()), to_string(outputs[i].shape()), to_string(view.type),
           to_string(view.shape));
    processor.copy(addresses_.of(view), outputs[i].data(), outputs[i].bytes(), stream);
  }
  processor.synchronize(stream);
}

}  // namespace ingot
