#include "backend/cuda/tactics/reduce_problem.h"

#include <algorithm>
#include <bit>

#include "backend/cuda/tactics/views.h"
#include "core/shape.h"

namespace ingot::cuda {
namespace {

/// The view with its last axis inside `axis`, as its columns, if the two lie so.
std::optional<View> with_groups_as_columns(const View& view, size_t axis) {
  std::vector<size_t> order;
  for (size_t other = 0; other < view.rank(); ++other)
    if (other != axis) order.push_back(other);
  order.insert(order.end() - 1, axis);
  const View ordered = view.transposed(order);
  Shape shape(ordered.shape.begin(), ordered.shape.end() - 1);
  shape.back() *= ordered.shape.back();
  return ordered.reshaped(shape);
}

bool can_compute_input(const Step& map, const Step& reader) {
  const bool gives_reals =
      map.epilogue.terms.back().type == DataType::float32 &&
      (map.output().type == DataType::float32 || is_half_width(map.output().type));
  return reader.as<Reduction>() && gives_reals && reader.inputs[0] == map.output() &&
         std::ranges::count(reader.operands, map.output().storage, &View::storage) == 0 &&
         reader.operands.size() + map.operands.size() <= kMostOperands;
}

}  // namespace

ReduceProblem::ReduceProblem(const Step& plain, const Step* source, Form form) : form(form) {
  const View& input = source && source->as<Normalization>() ? source->inputs[0] : plain.inputs[0];
  const std::vector<size_t>& reduced =
      plain.as<Reduction>() ? plain.as<Reduction>()->axes : plain.as<Normalization>()->axes;
  auto is_reduced = [&](size_t axis) { return std::ranges::count(reduced, axis) > 0; };

  // The columns are the input's innermost axis that has a size to speak of.
  std::vector<size_t> order = input.axis_order();
  const auto innermost = std::find_if(order.rbegin(), order.rend() - 1, [&](size_t axis) {
    return input.shape[axis] > 1 && input.strides[axis] != 0;
  });
  std::rotate(innermost.base() - 1, innermost.base(), order.end());
  std::stable_partition(order.begin(), order.end() - 1, std::not_fn(is_reduced));

  step = with_output_order(plain, order);
  step.inputs[0] = input.transposed(order);
  if (source) this->source = with_output_order(*source, order);
  along_columns = is_reduced(order.back());
  columns = input.shape[order.back()];
  for (size_t i = 0; i + 1 < order.size(); ++i) {
    int64_t& product = is_reduced(order[i]) ? depth : outer;
    product *= input.shape[order[i]];
  }
}

std::optional<ReduceProblem> ReduceProblem::by_groups() const {
  // A long run is better served as it is.
  constexpr int64_t kLargestGroup = 128;
  const auto* norm = step.as<Normalization>();
  const View& input = step.inputs[0];
  if (!norm || !along_columns || depth == 1 || columns > kLargestGroup) return std::nullopt;
  const size_t kept_axes = input.rank() - norm->axes.size();
  if (kept_axes == 0) return std::nullopt;

  const size_t axis = kept_axes - 1;
  ReduceProblem grouped = *this;
  for (auto* views : {&grouped.step.inputs, &grouped.step.operands, &grouped.step.outputs})
    for (View& view : *views) {
      const std::optional<View> merged = with_groups_as_columns(view, axis);
      if (!merged) return std::nullopt;
      view = *merged;
    }
  grouped.along_columns = false;
  grouped.outer /= input.shape[axis];
  grouped.columns *= input.shape[axis];
  grouped.group = columns;
  return grouped;
}

int ReduceProblem::vector(bool has_free_columns) const {
  const int64_t most = has_free_columns ? INT32_MAX : columns;
  return std::max(packet_width(step, most), source ? packet_width(*source, most) : 1);
}

std::string ReduceProblem::kind() const {
  constexpr std::array kReductions{"sum", "mean", "max", "min", "product"};
  constexpr std::array kNormalizations{"softmax", "log_softmax", "standardize", "rms"};
  if (is_expectation()) return "ReduceKind::expectation";
  const auto* reduction = step.as<Reduction>();
  return std::string("ReduceKind::") +
         (reduction ? kReductions[static_cast<size_t>(reduction->kind)]
                    : kNormalizations[static_cast<size_t>(step.as<Normalization>()->kind)]);
}

float ReduceProblem::epsilon() const {
  const auto* normalization = step.as<Normalization>();
  return normalization ? normalization->epsilon : 0;
}

SourceWriter ReduceProblem::writer(std::string_view file) const {
  return {file, form, {&step, source ? &*source : &step}};
}

std::string ReduceProblem::write_input(SourceWriter& writer, Columns columns) const {
  const bool is_computed = source && !is_expectation();
  return is_computed ? write_source(writer, columns) : writer.matrix(step.inputs[0], columns);
}

std::string ReduceProblem::write_source(SourceWriter& writer, Columns columns) const {
  std::vector<std::string> arguments{std::to_string(step.operands.size()), writer.formula(*source)};
  for (const View& operand : source->operands) arguments.push_back(writer.matrix(operand, columns));
  return instance("ComputedInput", arguments);
}

StepArguments ReduceProblem::arguments(const Addresses& at) const {
  StepArguments arguments = arguments_of(step, at, outer);
  for (size_t i = 0; source && i < source->operands.size(); ++i)
    arguments.operands[step.operands.size() + i] = at.of(source->operands[i]);
  return arguments;
}

std::optional<ReduceProblem> find_reduce_problem(const Candidates& candidates) {
  const Step& step = candidates.step();
  if (!step.as<Map>()) return ReduceProblem(step, nullptr, candidates.form());
  const Step* reader = candidates.sole_reader();
  if (!reader || !can_compute_input(step, *reader)) return std::nullopt;
  return ReduceProblem(*reader, &step, candidates.form());
}

std::optional<ReduceProblem> find_expectation(const Candidates& candidates) {
  // A longer set may need more than one block.
  constexpr int64_t kLongestSet = 4096;
  const Step& step = candidates.step();
  const auto* softmax = step.as<Normalization>();
  const Step* reader = candidates.sole_reader();
  if (!softmax || softmax->kind != Normalization::Kind::softmax || !reader ||
      !can_compute_input(step, *reader))
    return std::nullopt;
  const Reduction& sum = *reader->as<Reduction>();
  if (sum.kind != Reduction::Kind::sum || sum.axes != softmax->axes ||
      step.output().size() > kLongestSet * reader->output().size())
    return std::nullopt;
  return ReduceProblem(*reader, &step, candidates.form());
}

int power_of_two(int64_t least, int most) {
  return static_cast<int>(std::min<size_t>(std::bit_ceil(static_cast<size_t>(least)), most));
}

double reduce_cycles(int64_t blocks, int threads, int64_t rounds, int vector, int team, int sets,
                     const Target& target) {
  const int64_t loading = rounds * (10 + 4 * vector);
  const int64_t shuffling = std::bit_width(static_cast<unsigned>(team)) * 4L * std::max(sets, 2);
  const int64_t warps_per_scheduler = ceil_div(blocks, target.multiprocessors) * threads / 128;
  return static_cast<double>(1500 + (40 + loading + shuffling) * (4 + warps_per_scheduler));
}

}  // namespace ingot::cuda
