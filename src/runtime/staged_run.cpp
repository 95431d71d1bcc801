#include "runtime/staged_run.h"

#include <algorithm>
#include <chrono>

#include "core/types.h"
#include "ops/evaluate.h"

namespace ingot {
namespace {

using Clock = std::chrono::steady_clock;

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

}  // namespace

SharedTensor StagedRun::Scope::find(const std::string& name) const {
  const auto made = tensors.find(name);
  if (made != tensors.end()) return made->second;
  const auto constant = body.constants.find(name);
  if (constant != body.constants.end()) return host_tensor(constant->second);
  if (!outer) fail("tensor '{}' has no value", name);
  return outer->find(name);
}

StagedRun::StagedRun(Executable& executable, Runners& runners, MemoryPool& pool,
                     StreamHandle stream, StageLog& log)
    : executable_(executable),
      processor_(executable.processor()),
      runners_(runners),
      pool_(pool),
      stream_(stream),
      log_(log) {}

const Tensor& StagedRun::on_host(StageTensor& tensor) {
  if (tensor.on_host) return tensor.on_host;
  const bool is_shared = processor_.is_cpu() && tensor.address;
  const Tensor value = is_shared ? Tensor(tensor.type, tensor.shape, tensor.address, tensor.memory)
                                 : Tensor(tensor.type, tensor.shape);
  if (!is_shared) processor_.copy(value.data(), tensor.address, value.bytes(), stream_);
  runners_.synchronize(stream_);
  tensor.on_host = value;
  return tensor.on_host;
}

void* StagedRun::on_device(StageTensor& tensor) {
  if (tensor.is_on_device) return tensor.address;
  if (processor_.is_cpu()) return tensor.on_host.data();
  tensor.memory = pool_.take(bytes_of(tensor));
  tensor.address = tensor.memory.get();
  processor_.copy(tensor.address, tensor.on_host.data(), bytes_of(tensor), stream_);
  processor_.synchronize(stream_);  // the host's copy may go before the stream gets to it
  tensor.is_on_device = true;
  return tensor.address;
}

std::vector<SharedTensor> StagedRun::run(const std::vector<SharedTensor>& inputs) {
  return run_body(executable_.stages().main, inputs, nullptr);
}

std::vector<SharedTensor> StagedRun::run_body(const Body& body,
                                              const std::vector<SharedTensor>& inputs,
                                              const Scope* outer) {
  Scope scope{body, outer};
  for (size_t i = 0; i < inputs.size(); ++i) scope.tensors[body.inputs[i]] = inputs[i];
  for (const Stage& stage : body.stages) {
    const std::vector<SharedTensor> results = run_stage(stage, scope);
    for (const std::string& name : stage.last_uses) scope.tensors.erase(name);
    for (size_t i = 0; i < results.size(); ++i) scope.tensors[stage.writes()[i]] = results[i];
  }
  std::vector<SharedTensor> outputs;
  for (const std::string& name : body.outputs) outputs.push_back(scope.find(name));
  return outputs;
}

std::vector<SharedTensor> StagedRun::run_stage(const Stage& stage, const Scope& scope) {
  if (stage.as<Straight>()) return run_straight(stage, scope);
  if (stage.as<HostNode>()) return run_host_node(stage, scope);
  return with_error_context(stage.node()->title(), [&] {
    return stage.as<Branch>() ? run_branch(stage, scope) : run_loop(stage, scope);
  });
}

std::vector<SharedTensor> StagedRun::run_straight(const Stage& stage, const Scope& scope) {
  const Straight& straight = *stage.as<Straight>();
  std::vector<SharedTensor> inputs;
  std::vector<Operand> operands;
  std::vector<void*> input_addresses;
  for (size_t i = 0; i < straight.graph.inputs.size(); ++i) {
    StageTensor& input = *inputs.emplace_back(scope.find(straight.graph.inputs[i].name));
    // The program keeps such a value as a constant.
    const Tensor value = straight.by_value[i] ? on_host(input).clone() : Tensor();
    operands.push_back({{input.type, input.shape}, value});
    input_addresses.push_back(on_device(input));
  }

  std::shared_ptr<Runner> runner = runners_.find(stage, operands);
  if (!runner) {
    runners_.synchronize(stream_);  // the runner that makes room may have a bad index to tell of
    runner = runners_.get(stage, operands);
  }
  const SharedProgram& program = runner->shared_program();
  log_.programs[stage.id] = program;

  std::vector<SharedTensor> outputs;
  std::vector<void*> output_addresses;
  for (const TensorType& type : program->output_types) {
    const Memory memory = pool_.take(bytes_of(type));
    outputs.push_back(device_tensor(type, memory.get(), memory));
    output_addresses.push_back(memory.get());
  }
  runner->locate(runners_.arena_for(*program), input_addresses, output_addresses);
  if (log_.is_timed)
    add_times(stage, program, runner->profile(stream_));
  else
    runner->enqueue(stream_);
  return outputs;
}

bool StagedRun::read_condition(const Stage& stage, StageTensor& condition) {
  if (condition.type != DataType::boolean || element_count(condition.shape) != 1)
    fail("the condition is {} {}, but must be one bool", to_string(condition.type),
         to_string(condition.shape));
  const Clock::time_point start = Clock::now();
  const bool holds = *on_host(condition).data<uint8_t>() != 0;
  add_times(stage, nullptr, {milliseconds_since(start)});
  return holds;
}

std::vector<SharedTensor> StagedRun::run_branch(const Stage& stage, const Scope& scope) {
  const Branch& branch = *stage.as<Branch>();
  const bool holds = read_condition(stage, *scope.find(branch.node.inputs[0]));
  return run_body(holds ? branch.then_body : branch.else_body, {}, &scope);
}

std::vector<SharedTensor> StagedRun::run_host_node(const Stage& stage, const Scope& scope) {
  const Node& node = *stage.node();
  const Clock::time_point start = Clock::now();
  Tensors read;
  for (const std::string& name : tensors_read(node)) read[name] = on_host(*scope.find(name));
  std::vector<Tensor> inputs;
  for (const std::string& name : node.inputs)
    inputs.push_back(name.empty() ? Tensor() : read.at(name));

  std::vector<SharedTensor> outputs;
  for (const Tensor& output : evaluate(node, inputs, read)) outputs.push_back(host_tensor(output));
  add_times(stage, nullptr, {milliseconds_since(start)});
  return outputs;
}

void StagedRun::add_times(const Stage& stage, const SharedProgram& program,
                          const std::vector<double>& milliseconds) {
  if (!log_.is_timed) return;
  std::vector<double>& sums = log_.milliseconds[{stage.id, program}];
  sums.resize(milliseconds.size());
  for (size_t i = 0; i < sums.size(); ++i) sums[i] += milliseconds[i];
}

}  // namespace ingot
