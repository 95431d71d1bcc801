#include "backend/cuda/tactics/source_writer.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "backend/cuda/tactics/formula_source.h"
#include "backend/cuda/tactics/views.h"

namespace ingot::cuda {
namespace {

/// With room for a kernel to step past a tensor's end by a tile.
constexpr int64_t kMostNarrowIndex = INT32_MAX / 4;

bool fits_32_bits(const View& view) {
  int64_t reach = 0;
  for (size_t axis = 0; axis < view.rank(); ++axis)
    reach += (view.shape[axis] - 1) * std::abs(view.strides[axis]);
  return std::max(reach, view.size()) < kMostNarrowIndex;
}

bool fits_32_bits(const Step* step) {
  bool fits = true;
  auto check = [&](const View& view) { fits &= fits_32_bits(view); };
  Step::each_read(*step, check);
  std::ranges::for_each(step->outputs, check);
  const auto* gather = step->as<Gather>();
  return fits && (!gather || std::abs(gather->extent * gather->stride) < kMostNarrowIndex);
}

}  // namespace

Setting::Setting(std::string_view name, float number)
    : name(name), value(literal(number, DataType::float32)) {}

std::string config(std::string_view type, std::initializer_list<Setting> settings) {
  std::vector<std::string> members;
  for (const Setting& setting : settings)
    members.push_back(fmt::format(".{} = {}", setting.name, setting.value));
  return fmt::format("{}{{{}}}", type, fmt::join(members, ", "));
}

std::string instance(std::string_view name, const std::vector<std::string>& arguments) {
  return fmt::format("{}<{}>", name, fmt::join(arguments, ", "));
}

std::string device_type(DataType type) {
  constexpr std::array kNames = {
      "float",          "half",  "double",   "signed char", "unsigned char",      "short",
      "unsigned short", "int",   "unsigned", "long long",   "unsigned long long", "bool",
      "bfloat",         "float8"};
  return kNames.at(static_cast<size_t>(type));
}

std::string product_types(const TensorCore& core) {
  return instance("ProductTypes", {device_type(core.left), device_type(core.arithmetic.factor),
                                   device_type(core.arithmetic.sum)});
}

SourceWriter::SourceWriter(std::string_view file, Form form,
                           std::initializer_list<const Step*> steps)
    : form_(form) {
  const bool is_narrow =
      std::ranges::all_of(steps, [](const Step* step) { return fits_32_bits(step); });
  source_.text = fmt::format("{}#include \"{}\"\n", is_narrow ? "" : "#define WIDE_INDEX\n", file);
}

std::string SourceWriter::fixed(int64_t value) { return fmt::format("Fixed<{}>", value); }

std::string SourceWriter::size(int64_t value) {
  if (form_ == Form::fixed) return fixed(value);
  source_.sizes.push_back(value);
  return fmt::format("Passed<{}>", source_.sizes.size() - 1);
}

std::string SourceWriter::grid(int64_t rows, int64_t columns) {
  return instance("Grid", {size(rows), size(columns), size(rows * columns)});
}

std::string SourceWriter::matrix(const View& view, Columns columns) {
  const int64_t stride = view.rank() > 0 ? view.strides.back() : 0;
  const bool is_alignment_known =
      form_ == Form::fixed || (columns == Columns::fixed && stride == 1);
  // Whether elements are neighbours or repeat decides which code is needed.
  std::vector<std::string> arguments{
      device_type(view.type), stride == 0 || stride == 1 ? fixed(stride) : size(stride),
      is_alignment_known ? std::to_string(row_alignment(view)) : "kAnyAlignment"};
  const View rows = rows_of(view);
  for (size_t axis = rows.rank(); axis-- > 0;) {
    // The outermost size grows with the batch, and is not needed.
    const std::string extent = axis > 0 ? size(rows.shape[axis]) : fixed(0);
    const int64_t pitch = rows.strides[axis];
    arguments.push_back(instance("Axis", {extent, pitch == 0 ? fixed(0) : size(pitch)}));
  }
  return instance("Matrix", arguments);
}

std::string SourceWriter::window(const Window2d& window, const View& input,
                                 const Shape& output_shape) {
  auto taps = [&](size_t axis) {
    return config("Taps", {{"count", window.size[axis]},
                           {"stride", window.stride[axis]},
                           {"dilation", window.dilation[axis]}});
  };
  auto input_axis = [&](size_t axis, const std::string& pitch) {
    return instance("InputAxis", {size(input.shape[2 + axis]), pitch, size(window.pad_before[axis]),
                                  size(window.pad_after[axis])});
  };
  // The pitch of a pixel follows from the channels alone.
  return instance("WindowOf",
                  {taps(0), taps(1), grid(output_shape[2], output_shape[3]), size(input.strides[0]),
                   input_axis(0, size(input.strides[2])), input_axis(1, fixed(input.strides[3]))});
}

std::string SourceWriter::define(std::string_view stem, std::string_view body,
                                 std::string_view base) {
  const std::string name = fmt::format("{}{}", stem, ++definitions_);
  source_.text +=
      fmt::format("struct {}{}{} {{ {} }};\n", name, base.empty() ? "" : " : ", base, body);
  return name;
}

std::string SourceWriter::alias(std::string_view name, std::string_view type) {
  source_.text += fmt::format("using {} = {};\n", name, type);
  return std::string(name);
}

std::string SourceWriter::constant(double value, DataType type) {
  return define("Constant",
                fmt::format("static auto value() {{ return {}; }}", literal(value, type)));
}

std::string SourceWriter::formula(const Step& step) {
  return define("Formula", formula_source(step));
}

std::string SourceWriter::epilogue(const Step& step, Columns columns) {
  std::vector<std::string> arguments{formula(step), matrix(step.output(), columns)};
  for (const View& operand : step.operands) arguments.push_back(matrix(operand, columns));
  return instance("EpilogueOf", arguments);
}

std::string SourceWriter::norm(const Step& step) {
  const Normalization& norm = *step.as<Normalization>();
  const std::string settings = config(
      "NormConfig",
      {{"centres", norm.kind == Normalization::Kind::standardize}, {"epsilon", norm.epsilon}});
  return instance("RowNorm", {settings, epilogue(step, Columns::fixed)});
}

std::string SourceWriter::wgmma(const TensorCore& core, int columns, LeftFactor left) {
  const int sums = columns / 2;
  std::vector<std::string> registers;
  std::vector<std::string> constraints;
  for (int i = 0; i < sums; ++i) {
    registers.push_back(fmt::format("%{}", i));
    constraints.push_back(
        fmt::format("\"+{}\"(d[{}])", core.arithmetic.sum == DataType::int32 ? 'r' : 'f', i));
  }
  // The operands after the sums: the right factor, whether to add, and the left factor
  const bool in_registers = left == LeftFactor::in_registers;
  const std::string left_operand =
      in_registers ? fmt::format("{{%{}, %{}, %{}, %{}}}", sums + 2, sums + 3, sums + 4, sums + 5)
                   : fmt::format("%{}", sums + 2);
  const std::string instruction =
      fmt::format("wgmma.mma_async.sync.aligned.m64n{}{} {{{}}}, {}, %{}, %{}{};", columns,
                  core.wgmma_shape, fmt::join(registers, ","), left_operand, sums, sums + 1,
                  in_registers ? ", 1, 1, 0" : core.wgmma_options);
  const std::string body = fmt::format(
      "template <bool kAdds = true> static void multiply(Sum* d, {} a, unsigned long long b) {{ "
      "asm volatile(\"{}\" : {} : \"l\"(b), \"n\"(int{{kAdds}}), {}); }}",
      in_registers ? "const unsigned*" : "unsigned long long", instruction,
      fmt::join(constraints, ","),
      in_registers ? R"("r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]))" : R"("l"(a))");
  return define("Wgmma", body, product_types(core));
}

void SourceWriter::write(const Entry& entry) {
  std::string parameters;
  std::string arguments;
  for (size_t i = 0; i < entry.parameters.size(); ++i) {
    parameters += fmt::format(", PARAMETER {} p{}", entry.parameters[i], i);
    arguments += fmt::format(", p{}", i);
  }
  const std::string kernel = alias(fmt::format("{}_kernel", entry.name), entry.kernel);
  const std::string cluster =
      entry.cluster > 1 ? fmt::format(" __cluster_dims__({})", entry.cluster) : "";
  source_.text += fmt::format(
      "KERNEL({0}::kThreads, {0}::kLeastBlocks){1} {2}(PARAMETER {3} step{4}) {{ "
      "{0}::run(step{5}); }}\n",
      kernel, cluster, entry.name, kStepArguments, parameters, arguments);
}

Source SourceWriter::finish(const std::vector<Entry>& entries) {
  const size_t passed = source_.sizes.size();
  alias(kStepArguments,
        passed == 0 ? "StepArguments" : fmt::format("ArgumentsWithSizes<{}>", passed));
  for (const Entry& entry : entries) write(entry);
  return std::move(source_);
}

}  // namespace ingot::cuda
