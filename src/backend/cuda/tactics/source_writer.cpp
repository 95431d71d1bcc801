#include "backend/cuda/tactics/source_writer.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "backend/cuda/tactics/views.h"

#include "core/types.h"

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

std::string literal(double value, DataType type) {
  if (type == DataType::float64)
    return fmt::format("__longlong_as_double({})", std::bit_cast<int64_t>(value));
  if (computed_as(type) != DataType::float32)
    return fmt::format("static_cast<{}>({})", device_type(type), static_cast<int64_t>(value));
  const auto real = static_cast<float>(value);
  if (std::isfinite(real)) return fmt::format("{:.8e}f", real);
  return fmt::format("__uint_as_float({:#x}u)", std::bit_cast<uint32_t>(real));
}

bool reads(const Term& term, int index) {
  return std::ranges::count(std::span(term.arguments.data(), argument_count(term.function)),
                            index) > 0;
}

std::string cast_source(const Term& term, DataType from) {
  const bool is_narrow_integer =
      !is_floating(term.type) && term.type != DataType::boolean && size_of(term.type) < sizeof(int);
  const bool needs_clamp = is_narrow_integer && is_floating(from);
  return fmt::format("{}<{}>(t{})", needs_clamp ? "exact::truncate" : "convert",
                     device_type(term.type), term.arguments[0]);
}

/// Whether `user` makes an activation's gate of the term at `index`: x * sigmoid(x), perhaps with
/// another factor inside, or 1 + erf(x), or 1 + tanh(x).
bool uses_as_gate(const std::vector<Term>& terms, const Term& user, int index) {
  const int other = user.arguments[user.arguments[0] == index ? 1 : 0];
  if (terms[index].function != Function::sigmoid)
    return user.function == Function::add && terms[other].function == Function::literal &&
           terms[other].literal == 1;
  const int inside = terms[index].arguments[0];
  const bool is_factor_inside =
      terms[inside].function == Function::mul && reads(terms[inside], other);
  return user.function == Function::mul && (other == inside || is_factor_inside);
}

bool is_gate(const std::vector<Term>& terms, int index) {
  const auto allows = [&](const Term& user) {
    return !reads(user, index) || uses_as_gate(terms, user, index);
  };
  return index + 1 < std::ssize(terms) && std::ranges::all_of(terms, allows);
}

/// The namespace of functions.cuh that has the quickest form that will do.
std::string_view approximation_of(const std::vector<Term>& terms, int index) {
  switch (terms[index].function) {
    case Function::exp: return "fast";
    case Function::sigmoid:
    case Function::erf: return is_gate(terms, index) ? "gate" : "fast";
    case Function::tanh: return is_gate(terms, index) ? "gate" : "exact";
    default: return "exact";
  }
}

std::string term_source(const std::vector<Term>& terms, size_t index, bool may_approximate) {
  const Term& term = terms[index];
  const std::string type = device_type(term.type);
  switch (term.function) {
    case Function::anchor: return "anchor";
    case Function::operand: return fmt::format("x{}", term.operand);
    case Function::literal: return literal(term.literal, term.type);
    case Function::cast: return cast_source(term, terms[term.arguments[0]].type);
    case Function::saturate:
      return fmt::format("exact::saturate<{}>(t{})", type, term.arguments[0]);
    default: break;
  }
  const std::span arguments(term.arguments.data(), argument_count(term.function));
  return fmt::format("{}::{}(t{})",
                     may_approximate ? approximation_of(terms, static_cast<int>(index)) : "exact",
                     to_string(term.function), fmt::join(arguments, ", t"));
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
  std::string parameters;
  for (size_t i = 0; i < step.operands.size(); ++i)
    parameters += fmt::format(", {} x{}", device_type(computed_as(step.operands[i].type)), i);

  const std::vector<Term>& terms = step.epilogue.terms;
  const DataType stored = step.output().type;
  // Storing then clamps, four values at a time.
  const bool ends_unclamped =
      terms.back().function == Function::saturate && terms.back().type == stored;
  const bool may_approximate = computed_as(stored) != stored || ends_unclamped;
  std::string body;
  for (size_t i = 0; i < terms.size(); ++i) {
    const bool is_unclamped = ends_unclamped && i + 1 == terms.size();
    body += fmt::format("const {} t{} = {}; ", is_unclamped ? "auto" : device_type(terms[i].type),
                        i, term_source(terms, i, may_approximate));
  }
  return define("Formula",
                fmt::format("template <class A> static auto value(A anchor{}) {{ {}return t{}; }}",
                            parameters, body, terms.size() - 1));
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
