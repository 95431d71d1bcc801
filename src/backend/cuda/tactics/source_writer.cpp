#include "backend/cuda/tactics/source_writer.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace ingot::cuda {
namespace {

/// With room for a kernel to step past a tensor's end by a tile.
bool fits_32_bits(const View& view) {
  int64_t reach = 0;
  for (size_t axis = 0; axis < view.rank(); ++axis)
    reach += (view.shape[axis] - 1) * std::abs(view.strides[axis]);
  return std::max(reach, view.size()) < INT32_MAX / 4;
}

std::string declarations(SourceWriter::Constants constants, std::string_view prefix) {
  std::string text;
  for (const auto& [name, value] : constants)
    text += fmt::format("{}constexpr {} {} = {}; ", prefix,
                        std::abs(value) <= INT32_MAX ? "int" : "long long", name, value);
  return text;
}

View rows_of(View view) {
  if (view.rank() > 0) {
    view.shape.pop_back();
    view.strides.pop_back();
  }
  return merge_axes({view}).front();
}

std::string term_source(const Term& term, bool may_approximate) {
  switch (term.function) {
    case Function::anchor: return "anchor";
    case Function::operand: return fmt::format("x{}", term.operand);
    case Function::literal: return literal(term.literal, term.type);
    case Function::cast:
      return fmt::format("convert<{}>(t{})", device_type(term.type), term.arguments[0]);
    case Function::saturate:
      return fmt::format("exact::saturate<{}>(t{})", device_type(term.type), term.arguments[0]);
    default: break;
  }
  const bool is_fast =
      may_approximate && (term.function == Function::exp || term.function == Function::sigmoid ||
                          term.function == Function::erf);
  std::string call = fmt::format("{}::{}(", is_fast ? "fast" : "exact", to_string(term.function));
  for (int i = 0; i < argument_count(term.function); ++i)
    call += fmt::format("{}t{}", i > 0 ? ", " : "", term.arguments[i]);
  return call + ")";
}

}  // namespace

std::string_view device_type(DataType type) {
  constexpr std::array kNames = {
      "float",          "half", "double",   "signed char", "unsigned char",      "short",
      "unsigned short", "int",  "unsigned", "long long",   "unsigned long long", "bool"};
  return kNames.at(static_cast<size_t>(type));
}

std::string literal(double value, DataType type) {
  if (type == DataType::float64)
    return fmt::format("__longlong_as_double({})", std::bit_cast<int64_t>(value));
  if (computed_as(type) != DataType::float32)
    return fmt::format("static_cast<{}>({})", device_type(type), static_cast<int64_t>(value));
  const auto real = static_cast<float>(value);
  return std::isfinite(real)
             ? fmt::format("{:.8e}f", real)
             : fmt::format("__uint_as_float({:#x}u)", std::bit_cast<uint32_t>(real));
}

int64_t row_alignment(const View& view) {
  const Shape strides = rows_of(view).strides;
  const int64_t start = std::gcd<int64_t>(16, view.offset);
  return view.rank() <= 1
             ? start
             : std::accumulate(strides.begin(), strides.end(), start, std::gcd<int64_t, int64_t>);
}

std::string matrix_type(const View& view) {
  const View rows = rows_of(view);
  std::string text = fmt::format("Matrix<{}, {}, {}", device_type(view.type),
                                 view.rank() > 0 ? view.strides.back() : 0, row_alignment(view));
  // The outermost size grows with the batch, and is not needed.
  for (size_t axis = rows.rank(); axis-- > 0;)
    text += fmt::format(", Axis<{}, {}>", axis > 0 ? rows.shape[axis] : 0, rows.strides[axis]);
  return text + ">";
}

Step with_output_order(Step step, const std::vector<size_t>& order) {
  for (View& view : step.operands) view = view.transposed(order);
  step.outputs[0] = step.output().transposed(order);
  return step;
}

int packet_width(const Step& step, int64_t columns) {
  size_t narrowest = size_of(step.output().type);
  Step::each_read(step,
                  [&](const View& view) { narrowest = std::min(narrowest, size_of(view.type)); });
  return static_cast<int>(
      std::min({size_t{8}, 16 / narrowest, std::bit_ceil(static_cast<size_t>(columns))}));
}

SourceWriter::SourceWriter(std::initializer_list<const Step*> steps) {
  bool is_small = true;
  for (const Step* step : steps) {
    Step::each_read(*step, [&](const View& view) { is_small &= fits_32_bits(view); });
    is_small &= fits_32_bits(step->output());
    if (const auto* gather = step->as<Gather>())
      is_small &= std::abs(gather->extent * gather->stride) < INT32_MAX / 4;
  }
  alias("Index", is_small ? "int" : "long long")
      .alias("Count", is_small ? "unsigned" : "unsigned long long")
      .include("prelude.cuh");
}

SourceWriter& SourceWriter::line(std::string_view text) {
  (text_ += text) += '\n';
  return *this;
}

SourceWriter& SourceWriter::include(std::string_view file) {
  return line(fmt::format("#include \"{}\"", file));
}

SourceWriter& SourceWriter::constants(Constants constants) {
  return line(declarations(constants, ""));
}

SourceWriter& SourceWriter::group(std::string_view name, Constants constants,
                                  std::string_view more) {
  return line(fmt::format("struct {} {{ {}{} }};", name, declarations(constants, "static "), more));
}

SourceWriter& SourceWriter::alias(std::string_view name, std::string_view type) {
  return line(fmt::format("using {} = {};", name, type));
}

SourceWriter& SourceWriter::window(std::string_view name, const Window2d& window, const View& input,
                                   const Shape& output_shape) {
  include("geometry.cuh");
  group(fmt::format("{}Sizes", name), {{"kRows", window.size[0]},
                                       {"kColumns", window.size[1]},
                                       {"kStrideDown", window.stride[0]},
                                       {"kStrideAcross", window.stride[1]},
                                       {"kDilationDown", window.dilation[0]},
                                       {"kDilationAcross", window.dilation[1]},
                                       {"kPadTop", window.pad_before[0]},
                                       {"kPadLeft", window.pad_before[1]},
                                       {"kPadBottom", window.pad_after[0]},
                                       {"kPadRight", window.pad_after[1]},
                                       {"kInputRows", input.shape[2]},
                                       {"kInputColumns", input.shape[3]},
                                       {"kOutputRows", output_shape[2]},
                                       {"kOutputColumns", output_shape[3]},
                                       {"kImagePitch", input.strides[0]},
                                       {"kRowPitch", input.strides[2]},
                                       {"kPixelPitch", input.strides[3]}});
  return alias(name, fmt::format("WindowOf<{}Sizes>", name));
}

SourceWriter& SourceWriter::cluster(int blocks) {
  return line(blocks > 1 ? fmt::format("#define CLUSTER __cluster_dims__({})", blocks)
                         : "#define CLUSTER");
}

SourceWriter& SourceWriter::wgmma(int columns, DataType input) {
  const bool is_real = input == DataType::float16;
  std::string registers, constraints;
  for (int i = 0; i < columns / 2; ++i) {
    registers += fmt::format("{}%{}", i > 0 ? "," : "", i);
    constraints += fmt::format("{}\"+{}\"(d[{}])", i > 0 ? "," : "", is_real ? 'f' : 'r', i);
  }
  alias("Sum", is_real ? "float" : "int");
  return line(fmt::format(
      "inline void wgmma(Sum (&d)[{0}], unsigned long long a, unsigned long long b) {{ asm "
      "volatile("
      "\"wgmma.mma_async.sync.aligned.m64n{1}{5} {{{2}}}, %{0}, %{3}, 1{6};\" : {4} : \"l\"(a), "
      "\"l\"(b)); }}",
      columns / 2, columns, registers, columns / 2 + 1, constraints,
      is_real                   ? "k16.f32.f16.f16"
      : input == DataType::int8 ? "k32.s32.s8.s8"
                                : "k32.s32.u8.s8",
      is_real ? ", 1, 1, 0, 0" : ""));
}

SourceWriter& SourceWriter::formula(std::string_view name, const Step& step) {
  std::string parameters, body;
  for (size_t i = 0; i < step.operands.size(); ++i)
    parameters += fmt::format(", {} x{}", device_type(computed_as(step.operands[i].type)), i);
  const std::vector<Term>& terms = step.epilogue.terms;
  const DataType stored = step.output().type;
  const bool ends_unclamped =
      terms.back().function == Function::saturate && terms.back().type == stored;
  for (size_t i = 0; i < terms.size(); ++i)
    body +=
        fmt::format("const {} t{} = {}; ",
                    ends_unclamped && i + 1 == terms.size() ? "auto" : device_type(terms[i].type),
                    i, term_source(terms[i], stored == DataType::float16 || ends_unclamped));
  return line(fmt::format(
      "struct {} {{ template <class A> static auto value(A anchor{}) {{ {}return t{}; }} }};", name,
      parameters, body, terms.size() - 1));
}

SourceWriter& SourceWriter::epilogue(std::string_view name, const Step& step) {
  std::string views = matrix_type(step.output());
  for (const View& operand : step.operands) views += ", " + matrix_type(operand);
  return formula(fmt::format("{}Formula", name), step)
      .alias(name, fmt::format("EpilogueOf<{}Formula, {}>", name, views));
}

}  // namespace ingot::cuda
