#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "backend/cuda/tactics/tensor_core.h"
#include "device/backend.h"

namespace ingot::cuda {

struct Source {
  std::string text;
  /// The values of its `Passed` sizes, by slot.
  std::vector<int64_t> sizes;
};

/// A member of a kernel's Config, and its value as source.
struct Setting {
  Setting(std::string_view name, std::integral auto number)
      : name(name), value(fmt::format("{}", number)) {}
  Setting(std::string_view name, float number);
  /// `type` is the kernel's own enum, which lists the same choices in the same order.
  template <class Enum>
  Setting(std::string_view name, std::string_view type, Enum choice)
      : name(name), value(fmt::format("{}{{{}}}", type, static_cast<int>(choice))) {}
  Setting(std::string_view name, std::string text) : name(name), value(std::move(text)) {}

  std::string_view name;
  std::string value;
};

/// As `MapConfig{.threads = 256}`. The settings are in the order of the members.
std::string config(std::string_view type, std::initializer_list<Setting> settings);

/// As `Axis<a, b>`.
std::string instance(std::string_view name, const std::vector<std::string>& arguments);

/// Whether a matrix's columns, and so the alignment of its rows, are the same for every input
/// shape.
enum class Columns { fixed, free };

/// Where wgmma finds its left factor. One in registers has 16 bits.
enum class LeftFactor { in_shared_memory, in_registers };

/// Writes the few lines that specialise a kernel: types, and one call. Only numbers and fixed words
/// go in, never a name from the model. The functions that give a string give a type for use in
/// others.
class SourceWriter {
 public:
  /// `file` is in kernels/. The kernel counts in 32 bits if all that these steps touch allows.
  SourceWriter(std::string_view file, Form form, std::initializer_list<const Step*> steps);

  /// One that follows from the input's shape: `Fixed`, or in the general form `Passed`.
  std::string size(int64_t value);
  static std::string fixed(int64_t value);
  /// A Grid.
  std::string grid(int64_t rows, int64_t columns);
  /// A Matrix whose columns are the view's last axis.
  std::string matrix(const View& view, Columns columns);
  /// A WindowOf for `window` from `input` to an output of `output_shape`.
  std::string window(const Window2d& window, const View& input, const Shape& output_shape);
  /// A struct whose `value()` is this number.
  std::string constant(double value, DataType type);
  /// A struct whose `value(anchor, operands...)` is the step's epilogue.
  std::string formula(const Step& step);
  /// An EpilogueOf, whose columns are the last axis of the step's output and operands.
  std::string epilogue(const Step& step, Columns columns);
  /// A ProductTypes with `multiply`. The instruction names each of its registers, so it is written
  /// out for a tile's width.
  std::string wgmma(const TensorCore& core, int columns,
                    LeftFactor left = LeftFactor::in_shared_memory);
  /// A RowNorm, for a step that `as_norm_of_rows` gave.
  std::string norm(const Step& step);

  /// Gives a type a name, for the reader of the source.
  std::string alias(std::string_view name, std::string_view type);

  struct Entry {
    /// A struct with `kThreads`, `kLeastBlocks` (on a multiprocessor; 0 for any) and `run`.
    std::string kernel;
    /// The types of the parameters after the first, which is the step's. `kStepArguments` is
    /// another step's.
    std::vector<std::string_view> parameters;
    int cluster = 1;
    std::string_view name = "run";
  };
  static constexpr std::string_view kStepArguments = "Arguments";

  Source finish(const Entry& entry) { return finish(std::vector{entry}); }
  Source finish(const std::vector<Entry>& entries);

 private:
  /// Adds a struct under a new name that begins with `stem`.
  std::string define(std::string_view stem, std::string_view body, std::string_view base = "");
  void write(const Entry& entry);

  Form form_;
  Source source_;
  int definitions_ = 0;
};

std::string device_type(DataType type);
/// The ProductTypes.
std::string product_types(const TensorCore& core);

}  // namespace ingot::cuda
