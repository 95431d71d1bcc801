// From sm_90 on a kernel starts while its predecessors run, so a schedule's waits hold only if the
// kernel waits inside before it touches a step's memory. This reads that from its PTX.
#include <gmock/gmock.h>

#include <regex>
#include <sstream>

#include "backend/cuda/compiler.h"
#include "backend/cuda/kernels/arguments.cuh"
#include "backend/cuda/varieties.h"

namespace ingot::test {
namespace {

struct Instruction {
  std::string text;
  std::string opcode;
  /// The first is the result, unless the instruction stores.
  std::vector<std::string> registers;
  bool is_predicated = false;

  bool mentions(std::string_view part) const { return text.find(part) != std::string::npos; }
};

/// The code of one kernel.
class Entry {
 public:
  explicit Entry(std::istream& ptx) {
    static const std::regex kRegister("%rd[0-9]+");
    for (std::string line;
         std::getline(ptx >> std::ws, line) && !line.starts_with(".visible .entry");) {
      std::istringstream words(line);
      Instruction instruction{line};
      words >> instruction.opcode;
      instruction.is_predicated = instruction.opcode.starts_with('@');
      if (instruction.is_predicated) words >> instruction.opcode;
      for (std::sregex_iterator match(line.begin(), line.end(), kRegister), end; match != end;
           ++match)
        instruction.registers.push_back(match->str());
      if (line.starts_with("$L") && line.ends_with(':'))
        labels_[line.substr(0, line.size() - 1)] = code_.size();
      code_.push_back(instruction);
    }
    trace_step_addresses();
  }

  size_t count_accesses() const {
    return std::ranges::count_if(
        code_, [&](const Instruction& each) { return touches_step_memory(each); });
  }

  /// The accesses that some path from the start reaches with no wait on the way.
  std::vector<std::string> accesses_before_the_wait() const {
    std::vector<std::string> early;
    std::vector<bool> is_reached(code_.size());
    std::vector<size_t> starts{0};
    while (!starts.empty()) {
      size_t next = starts.back();
      starts.pop_back();
      for (; next < code_.size() && !is_reached[next]; ++next) {
        is_reached[next] = true;
        const Instruction& each = code_[next];
        if (touches_step_memory(each)) early.push_back(each.text);
        const bool jumps = each.opcode.starts_with("bra");
        if (jumps) starts.push_back(target_of(each));
        const bool ends_path =
            jumps || each.opcode == "ret;" || each.opcode == "griddepcontrol.wait;";
        if (ends_path && !each.is_predicated) break;
      }
    }
    return early;
  }

 private:
  size_t target_of(const Instruction& jump) const {
    const size_t start = jump.text.find("$L");
    return labels_.at(jump.text.substr(start, jump.text.find(';') - start));
  }

  /// Marks the registers that hold, or are computed from, a pointer of the StepArguments.
  void trace_step_addresses() {
    static const std::regex kLoad(R"(ld\.param.*\[(\w+_param_0|%rd[0-9]+)\+([0-9]+)\].*)");
    std::set<std::string> arguments;
    for (const Instruction& each : code_)
      if (each.opcode.starts_with("mov") && each.mentions("_param_0"))
        arguments.insert(each.registers.at(0));
    for (const Instruction& each : code_) {
      std::smatch load;
      if (!std::regex_match(each.text, load, kLoad) || each.registers.empty()) continue;
      const bool is_of_arguments =
          load.str(1).ends_with("_param_0") || arguments.contains(load.str(1));
      if (is_of_arguments && std::stoul(load.str(2)) >= offsetof(cuda::StepArguments, output))
        addresses_.insert(each.registers[0]);
    }
    for (size_t known = 0; known != addresses_.size();) {
      known = addresses_.size();
      for (const Instruction& each : code_)
        if (!each.mentions("[") && uses_step_address(each)) addresses_.insert(each.registers[0]);
    }
  }

  bool uses_step_address(const Instruction& instruction) const {
    return std::ranges::any_of(instruction.registers,
                               [&](const std::string& name) { return addresses_.contains(name); });
  }

  bool touches_step_memory(const Instruction& instruction) const {
    const std::string& opcode = instruction.opcode;
    if (opcode.starts_with("cp.async.bulk.tensor") || opcode.starts_with("st.global")) return true;
    const bool is_harmless = opcode.starts_with("ld.param") || instruction.mentions("prefetch");
    return instruction.mentions("[") && !is_harmless && uses_step_address(instruction);
  }

  std::vector<Instruction> code_;
  std::map<std::string, size_t> labels_;
  std::set<std::string> addresses_;
};

const cuda::Target kHopper{90, 132, 227 << 10, true};

std::vector<Entry> entries_of(const std::string& source) {
  const std::string code = cuda::compile(source, kHopper).code;
  std::istringstream ptx(code.substr(code.find(".visible .entry") + 1));
  std::vector<Entry> entries;
  while (ptx) entries.emplace_back(ptx);
  return entries;
}

class CudaOverlap : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_compiler() || cuda::compiler_version() < cuda::kFirstCompilerForHopper)
      GTEST_SKIP() << "there is no NVRTC for Hopper";
  }
};

TEST_F(CudaOverlap, EveryKernelWaitsBeforeItTouchesAStepsMemory) {
  for (const KernelVariety& variety : kernel_varieties(kHopper, Form::fixed)) {
    size_t accesses = 0;
    for (const Entry& entry : entries_of(variety.source)) {
      accesses += entry.count_accesses();
      EXPECT_THAT(entry.accesses_before_the_wait(), testing::IsEmpty()) << variety.title;
    }
    EXPECT_GT(accesses, 1) << variety.title;
  }
}

TEST_F(CudaOverlap, AnEarlyReadOrASkippedWaitIsFound) {
  auto count_early = [](std::string_view body) {
    const std::string source = fmt::format(R"(
        #include "prelude.cuh"
        KERNEL(32) run(PARAMETER StepArguments step) {{
          const auto* from = static_cast<const float*>(step.inputs[0]) + threadIdx.x;
          {}
          *static_cast<float*>(step.output) = x;
        }})",
                                           body);
    return entries_of(source).at(0).accesses_before_the_wait().size();
  };
  EXPECT_EQ(count_early("await_earlier_kernels(); float x = *from;"), 0);
  EXPECT_EQ(count_early("float x = *from; await_earlier_kernels();"), 1);
  EXPECT_EQ(count_early("if (threadIdx.x > 0) await_earlier_kernels(); float x = *from;"), 2);
}

}  // namespace
}  // namespace ingot::test
