#include "backend/harness.h"

#include <gtest/gtest.h>

#include <set>

#include "lower/lower.h"
#include "runtime/program.h"
#include "tune/tuner.h"

namespace ingot::test {
namespace {

constexpr size_t kGuardBytes = 256;
constexpr char kPoison = '\xFF';  // a NaN in both real types

/// Reals are normal, and bytes fill their range. Other integers lie in -3..3, so they serve as
/// indices too.
Tensor input_for(const GraphInput& input, unsigned seed) {
  Tensor values = random_tensor(input.shape, seed);
  if (input.type == DataType::int8 || input.type == DataType::uint8) {
    std::for_each_n(values.data<float>(), values.size(),
                    [](float& x) { x *= 10000; });  // the cast keeps the low byte
  } else if (!is_floating(input.type)) {
    const float lowest = input.type == DataType::boolean ? 0 : -3;
    std::transform(values.data<float>(), values.data<float>() + values.size(), values.data<float>(),
                   [&](float x) { return std::clamp(x * 2, lowest, 3.0f); });
  }
  return values.cast(is_floating(input.type) ? input.type : DataType::int32).cast(input.type);
}

/// Device memory between two guards.
class GuardedMemory {
 public:
  GuardedMemory(Processor& processor, size_t bytes)
      : processor_(&processor),
        bytes_(bytes),
        memory_(processor.allocate(bytes + 2 * kGuardBytes, MemoryKind::device)) {
    write(nullptr);
  }

  void* data() const { return static_cast<char*>(memory_.get()) + kGuardBytes; }

  /// Null poisons it.
  void write(const void* bytes) {
    std::string all(bytes_ + 2 * kGuardBytes, kPoison);
    if (bytes) all.replace(kGuardBytes, bytes_, static_cast<const char*>(bytes), bytes_);
    processor_->copy(memory_.get(), all.data(), all.size(), nullptr);
    processor_->synchronize(nullptr);
  }

  std::string read() const {
    std::string all(bytes_ + 2 * kGuardBytes, '\0');
    processor_->copy(all.data(), memory_.get(), all.size(), nullptr);
    processor_->synchronize(nullptr);
    EXPECT_TRUE(all.substr(0, kGuardBytes) + all.substr(kGuardBytes + bytes_) ==
                std::string(2 * kGuardBytes, kPoison))
        << "a kernel wrote out of bounds";
    return all.substr(kGuardBytes, bytes_);
  }

 private:
  Processor* processor_;
  size_t bytes_;
  Memory memory_;
};

/// A case rounds a value a few times, each by up to half of its last place. float32 differs more by
/// the order of its sums.
double tolerance_of(const Arithmetic& arithmetic) {
  constexpr double kOrderOfSums = 1e-5;
  return std::max(std::ldexp(2.0, -arithmetic.mantissa_bits), kOrderOfSums);
}

/// The limit on single elements catches one wrong pixel, which the norm would hide.
void expect_close(const Tensor& got, const Tensor& expected, const Arithmetic& arithmetic) {
  const bool is_stored_coarser =
      expected.type() == DataType::float16 && arithmetic.mantissa_bits > kFloat16.mantissa_bits;
  const Arithmetic& coarsest = is_stored_coarser ? kFloat16 : arithmetic;
  const double tolerance = is_floating(expected.type()) ? tolerance_of(coarsest) : 0;
  EXPECT_LE(relative_error(got, expected), tolerance);
  const std::vector<double> a = to_vector<double>(got), b = to_vector<double>(expected);
  double largest = 0, worst = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    largest = std::max(largest, std::abs(b[i]));
    worst = std::max(worst, std::abs(a[i] - b[i]));
  }
  EXPECT_LE(worst, 2 * tolerance * largest);
}

}  // namespace

std::vector<Tactic> tactics_in(Form form, Backend& backend, const StepList& step_list,
                               size_t first) {
  return form == Form::fixed ? backend.tactics(step_list, first)
                             : backend.general_tactics(step_list, first);
}

std::vector<std::vector<Tactic>> every_cover(const StepList& step_list, Backend& backend,
                                             Form form) {
  std::vector<std::vector<Tactic>> menus, covers;
  for (size_t i = 0; i < step_list.steps.size(); ++i) {
    menus.push_back(tactics_in(form, backend, step_list, i));
    std::set<std::string> names;
    for (const Tactic& tactic : menus.back())
      EXPECT_TRUE(names.insert(tactic.name).second) << tactic.name << " is listed twice";
  }
  std::vector<size_t> used(menus.size());
  for (bool is_new = true; is_new;) {
    is_new = false;
    std::vector<Tactic> cover;
    for (size_t i = 0; i < menus.size(); i += cover.back().covers) {
      is_new |= used[i] < menus[i].size();
      cover.push_back(used[i] < menus[i].size() ? menus[i][used[i]++]
                                                : *std::ranges::find(menus[i], 1, &Tactic::covers));
    }
    if (is_new) covers.push_back(std::move(cover));
  }
  return covers;
}

Graph KernelCase::graph() const {
  GraphBuilder builder;
  return builder.finish(define(builder));
}

StepList lower_case(const Graph& graph, const Backend& backend, const Arithmetic& arithmetic) {
  std::vector<Operand> inputs;
  for (const GraphInput& input : graph.inputs) inputs.push_back({{input.type, input.shape}});
  return lower(graph, inputs, backend, {arithmetic});
}

std::vector<std::string> check_every_tactic(const Graph& graph, Backend& backend,
                                            const Arithmetic& arithmetic, Form form) {
  Processor& processor = *backend.processor();
  const StepList step_list = lower_case(graph, backend, arithmetic);
  for (const Step& step : step_list.steps)
    if (const auto* opaque = step.as<Opaque>())
      return ADD_FAILURE() << opaque->node.title() << " has no fast kernel",
             std::vector<std::string>{};

  Tensors inputs;
  std::vector<GuardedMemory> input_memory, output_memory;
  std::vector<void*> input_addresses, output_addresses;
  for (const GraphInput& input : graph.inputs) {
    const Tensor& value = inputs[input.name] = input_for(input, inputs.size());
    input_memory.emplace_back(processor, value.bytes()).write(value.data());
    input_addresses.push_back(input_memory.back().data());
  }
  const std::vector<Tensor> expected = evaluate(graph, inputs);
  for (const Tensor& output : expected)
    output_addresses.push_back(output_memory.emplace_back(processor, output.bytes()).data());

  const std::vector<std::vector<Tactic>> covers = every_cover(step_list, backend, form);
  std::vector<const Tactic*> all;
  for (const auto& cover : covers)
    for (const Tactic& tactic : cover) all.push_back(&tactic);
  compile_tactics(all, backend, nullptr);

  std::set<std::string> ran;
  WeightCache constants;
  std::unique_ptr<Program> program;  // the last one keeps its packed weights for the next
  for (const auto& cover : covers) {
    std::string names;
    for (const Tactic& tactic : cover) names += "[" + *ran.insert(tactic.name).first + "] ";
    SCOPED_TRACE(names);
    program = std::make_unique<Program>(step_list, ChosenTactics{cover, backend.make(cover)},
                                        backend, constants);
    std::vector<const Kernel*> kernels;
    for (const Program::Task& task : program->tasks) kernels.push_back(task.kernel.get());
    if (std::ranges::count(kernels, nullptr) > 0) {
      ADD_FAILURE() << "the device refused a tactic";
      break;
    }

    const GuardedMemory arena(processor, program->schedule.arena_bytes);
    for (GuardedMemory& output : output_memory) output.write(nullptr);
    Addresses addresses;
    program->locate(addresses, arena.data(), input_addresses, output_addresses);
    const Replay replay = backend.record(kernels, program->schedule.waits);
    replay(addresses, nullptr);
    arena.read();
    for (size_t i = 0; i < expected.size(); ++i) {
      std::string bytes = output_memory[i].read();
      expect_close(Tensor(expected[i].type(), expected[i].shape(), bytes.data()), expected[i],
                   arithmetic);
    }
    if (testing::Test::HasFailure()) break;
  }
  return {ran.begin(), ran.end()};
}

}  // namespace ingot::test
