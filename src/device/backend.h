#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/memory.h"
#include "ingot/options.h"
#include "steps/step.h"

namespace ingot {

/// Where a run's memory is.
struct Addresses {
  /// By StorageId.
  std::vector<void*> storage;
  /// At least the `workspace_bytes` of the tactic that is running, aligned to 64.
  void* workspace = nullptr;
  /// An entry for each of `StepList::index_checks`, in mapped memory. Null if the indices are made up, as in tuning.
  int64_t* bad_indices = nullptr;

  /// The view's first element.
  template <class T = void>
  T* of(const View& view) const {
    void* first = static_cast<char*>(storage[view.storage]) + view.offset * static_cast<int64_t>(size_of(view.type));
    return static_cast<T*>(first);
  }
};

/// A tactic made ready, with its weights packed. It has no state of a run, as contexts on many threads share it.
class Kernel {
 public:
  virtual ~Kernel() = default;
  virtual void launch(const Addresses& addresses, StreamHandle stream) const = 0;
};

/// One way to run a step, or that step and the next few.
struct Tactic {
  /// Unique among the step's tactics, and the same for every batch size. Plans store it. No tabs or line breaks.
  std::string name;
  /// How many steps it runs. Storage that is private to them gets no memory, so the kernel must not touch it.
  size_t covers = 1;
  size_t workspace_bytes = 0;
  /// Whether it could win at this size, and so is timed. The others serve when another batch size chose them.
  bool promising = true;
  /// Gives the GPU source that `make` needs; empty where nothing is compiled.
  std::function<std::string()> source;
  /// Called while the step list lives. The kernel copies what it needs of the steps.
  std::function<std::unique_ptr<Kernel>()> make;
  /// Whether the output may take the very place of an operand that has no later use. It is for a tactic of one step, on
  /// a backend that runs one kernel at a time.
  bool works_in_place = false;
};

/// For each kernel of a list, the positions of those that must finish before it starts.
using Predecessors = std::vector<std::vector<size_t>>;

/// Runs some kernels in order, again and again, for one context.
using Replay = std::function<void(const Addresses&, StreamHandle)>;

/// A device's memory and queues.
class Processor {
 public:
  virtual ~Processor() = default;

  virtual Device device() const = 0;
  bool is_cpu() const { return device().kind == Device::Kind::cpu; }
  /// The product name.
  virtual std::string name() const = 0;

  virtual Memory allocate(size_t bytes, MemoryKind kind) = 0;
  /// Null where work is not queued.
  virtual std::shared_ptr<void> create_stream() = 0;
  /// Between any two kinds of memory.
  virtual void copy(void* to, const void* from, size_t bytes, StreamHandle stream) = 0;
  virtual void synchronize(StreamHandle stream) = 0;
  /// Makes the device the calling thread's current one until the result is dropped, for code that is not ours.
  virtual std::shared_ptr<void> make_current() { return nullptr; }

  /// New device memory that holds these bytes.
  virtual Memory upload(const void* data, size_t bytes) {
    Memory memory = allocate(bytes, MemoryKind::device);
    copy(memory.get(), data, bytes, nullptr);
    synchronize(nullptr);
    return memory;
  }
};

/// The kernels of one kind of device. An engine has one, and calls it from one thread at a time.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const std::shared_ptr<Processor>& processor() const = 0;
  /// All that tuning results depend on, such as the chip, the instruction set and the number of threads.
  virtual std::string identity() const = 0;

  /// The channels of an image that is made channels-last are padded to a multiple of this. The padding holds garbage.
  virtual int64_t channel_alignment(DataType type) const = 0;
  /// Whether a convolution can read this view as it is. If not, it gets a channels-last copy in its arithmetic type.
  /// An integer input may also get the other sign, or padding of its own so that `Convolution::padding` is 0.
  virtual bool convolution_input(const Convolution& convolution, const View& input) const = 0;
  /// Whether there is a tactic for the step. Every Map that only copies or converts must have one. A node whose steps
  /// are refused runs by its reference kernel; a fusion that is refused is not made.
  virtual bool accepts(const Step& step) const = 0;

  /// The tactics that begin at `step_list.steps[first]`, the best guess first. One of those that cover a single step
  /// needs no workspace.
  virtual std::vector<Tactic> tactics(const StepList& step_list, size_t first) = 0;
  /// Compiles the sources of tactics that are about to be made, side by side.
  virtual void compile(const std::vector<std::string>& /*sources*/, const std::function<void(const Progress&)>&) {}
  /// Makes compiled tactics, perhaps side by side. One that has no `make` gives null.
  virtual std::vector<std::unique_ptr<Kernel>> make(const std::vector<Tactic>& tactics) {
    std::vector<std::unique_ptr<Kernel>> kernels;
    for (const Tactic& tactic : tactics) kernels.push_back(tactic.make ? tactic.make() : nullptr);
    return kernels;
  }
  /// The compiled code of a source, under its key in a plan.
  virtual std::pair<std::string, std::string> compiled(const std::string& /*source*/) { return {}; }

  /// Whether it gains from running a network's branches side by side, which takes more memory.
  virtual bool runs_branches_together() const { return false; }
  /// The kernels outlive the result. Running them one by one as they are listed always honours `predecessors`.
  virtual Replay record(std::vector<const Kernel*> kernels, Predecessors predecessors) = 0;
  /// Each call of the result runs the kernel, and gives the milliseconds that it would take among others.
  virtual std::function<double()> stopwatch(const Kernel& kernel, const Addresses& addresses) = 0;
  /// Whether a kernel's time depends so much on its neighbours that close races are run again in the whole program.
  virtual bool tunes_in_place() const { return false; }
  /// If so, each call of the result runs a program's kernels, and gives the milliseconds.
  virtual std::function<double()> program_stopwatch(const std::vector<const Kernel*>& /*kernels*/,
                                                    const Predecessors& /*predecessors*/, const Addresses&) {
    return nullptr;
  }
};

}  // namespace ingot
