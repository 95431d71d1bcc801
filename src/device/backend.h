#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "device/processor.h"
#include "ingot/options.h"
#include "steps/step.h"

namespace ingot {

/// Where a run's memory is.
struct Addresses {
  /// By StorageId.
  std::vector<void*> storage;
  /// At least the `workspace_bytes` of the tactic that is running, aligned to 64.
  void* workspace = nullptr;
  /// An entry for each of `StepList::index_checks`, in mapped memory. Null if the indices are made
  /// up, as in tuning.
  int64_t* bad_indices = nullptr;

  /// The view's first element.
  template <class T = void>
  T* of(const View& view) const {
    void* first = static_cast<char*>(storage[view.storage]) +
                  view.offset * static_cast<int64_t>(size_of(view.type));
    return static_cast<T*>(first);
  }
};

/// A tactic made ready, with its weights packed. It has no state of a run, as contexts on many
/// threads share it.
class Kernel {
 public:
  virtual ~Kernel() = default;
  virtual void launch(const Addresses& addresses, StreamHandle stream) const = 0;
};

/// A compiled kernel has the sizes of its step compiled in, or takes those that follow from the
/// input's shape as arguments.
enum class Form { fixed, general };

/// One way to run a step, or that step and the next few.
struct Tactic {
  /// Unique among the step's tactics, and the same for every batch size. Plans store it. No tabs or
  /// line breaks.
  std::string name;
  /// How many steps it runs. Storage that passes only between them gets no memory, so the kernel
  /// must not touch it. A step whose input is the result of the one before gets that inside the
  /// kernel.
  size_t covers = 1;
  size_t workspace_bytes = 0;
  /// Whether it could win at this size, and so is timed. The others serve when another batch size
  /// chose them.
  bool promising = true;
  /// Gives the GPU source that `make` needs; empty where nothing is compiled.
  std::function<std::string()> source;
  /// Called while the step list lives. The kernel copies what it needs of the steps.
  std::function<std::unique_ptr<Kernel>()> make;
  /// Whether the output may take the very place of an operand that has no later use. It is for a
  /// tactic of one step.
  bool works_in_place = false;
  /// Whether the same step at any other size has this tactic too, with the same source.
  bool fits_any_size = false;
  /// Roughly, on one core of a server.
  double compile_seconds = 0;
  /// What timing it may be hoped to save against the guess, in a unit of the backend's own.
  double hoped_gain = 0;
};

/// The device cannot launch a tactic, as its resources or its clusters do not fit. Others may run.
class TacticRefused : public Error {
 public:
  using Error::Error;
};

void log_refusal(const Tactic& tactic, const TacticRefused& refusal);
/// Null if the tactic has no `make`, or is refused.
std::unique_ptr<Kernel> try_to_make(const Tactic& tactic);

/// For each kernel of a list, the positions of those that must finish before it starts.
using Predecessors = std::vector<std::vector<size_t>>;

/// Runs some kernels in order, again and again, for one context.
using Replay = std::function<void(const Addresses&, StreamHandle)>;

/// Each call runs something, and gives the milliseconds that it took.
using Stopwatch = std::function<double()>;

using ProgressCallback = std::function<void(const Progress&)>;

/// The kernels of one kind of device. An engine has one, and calls it from one thread at a time.
/// Only `record` and `stopwatch` may be called beside any other call.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const std::shared_ptr<Processor>& processor() const = 0;
  /// All that tuning results depend on, such as the chip, the instruction set and the number of
  /// threads.
  virtual std::string identity() const = 0;

  /// Lowering must not be asked for another.
  virtual bool computes_in(const Arithmetic& arithmetic) const { return arithmetic == kFloat32; }
  /// The channels of an image that is made channels-last are padded to a multiple of this. The
  /// padding holds garbage.
  virtual int64_t channel_alignment(DataType type) const = 0;
  /// Whether a convolution can read this view as it is. If not, it gets a channels-last copy in its
  /// arithmetic type. An integer input may also get the other sign, or padding of its own so that
  /// `Convolution::padding` is 0.
  virtual bool convolution_input(const Convolution& convolution, const View& input) const = 0;
  /// Whether there is a tactic for the step. Every Map that only copies or converts must have one.
  /// A node whose steps are refused runs by its reference kernel; a fusion that is refused is not
  /// made.
  virtual bool accepts(const Step& step) const = 0;

  /// Whether a few wide steps are so much faster than many narrow ones that they are worth some
  /// further arithmetic, or a second copy of their weights.
  virtual bool prefers_wide_steps() const { return false; }

  /// The tactics that begin at `step_list.steps[first]`, the best guess first. One of those that
  /// cover a single step needs no workspace.
  virtual std::vector<Tactic> tactics(const StepList& step_list, size_t first) = 0;
  /// The same in the general form. None where nothing is compiled.
  virtual std::vector<Tactic> general_tactics(const StepList&, size_t /*first*/) { return {}; }
  /// Compiles the sources of tactics that are about to be made, side by side.
  virtual void compile(const std::vector<std::string>& /*sources*/, const ProgressCallback&) {}
  /// Calls `work` with each number below `count`, perhaps side by side. It may list tactics, ask
  /// for their sources and make them.
  virtual void for_each(size_t count, const std::function<void(size_t)>& work);
  /// As `try_to_make` for each of these compiled tactics.
  std::vector<std::unique_ptr<Kernel>> make(const std::vector<Tactic>& tactics);
  /// Adds the compiled code of a source to a plan's kernels.
  virtual void store_compiled(const std::string& /*source*/,
                              std::map<std::string, std::string>& /*kernels*/) {}

  /// Whether it gains from running a network's branches side by side, which takes more memory.
  virtual bool runs_branches_together() const { return false; }
  /// The kernels outlive the result. Running them one by one as they are listed always honours
  /// `predecessors`.
  virtual Replay record(std::vector<const Kernel*> kernels, Predecessors predecessors) = 0;
  /// Times the kernel as it would run among others.
  virtual Stopwatch stopwatch(const Kernel& kernel, const Addresses& addresses,
                              StreamHandle stream) = 0;
  /// Whether a kernel's time depends so much on its neighbours that close races are run again in
  /// the whole program.
  virtual bool tunes_in_place() const { return false; }
  /// If so, this times all of a program's kernels.
  virtual Stopwatch program_stopwatch(const std::vector<const Kernel*>& /*kernels*/,
                                      const Predecessors& /*waits*/, const Addresses&,
                                      StreamHandle) {
    return nullptr;
  }
};

}  // namespace ingot
