#include "backend/cpu/interpreter.h"

#include <algorithm>
#include <cmath>

#include "backend/cpu/byte_function.h"
#include "core/convert.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kRegisterFloats = 8192;
constexpr int64_t kLargestRegister = 1024;

bool is_held_by_float(DataType type) {
  return type == DataType::float32 || type == DataType::float16 || type == DataType::boolean;
}

/// For a block with one number for each row, which then needs no copy of its full size.
Argument spread_over_lanes(const Block& source, int64_t rows, float* spare) {
  const int64_t numbers = source.pitch == 0 ? 1 : rows;
  for (int64_t row = 0; row < numbers; ++row) {
    const float number = with_type(
        source.type, [&]<class T>(T) { return convert<float>(source.element<T>(row, 0)); });
    std::fill_n(spare + row * kMostLanes, kMostLanes, number);
  }
  return {spare, numbers == 1 ? 0 : kMostLanes, 0};
}

}  // namespace

bool Interpreter::accepts(const Expression& expression, DataType output) {
  const std::vector<Term>& terms = expression.terms;
  if (terms.size() > kMostTerms - 1) return false;
  for (const Term& term : terms) {
    const bool is_last = &term == &terms.back();
    const bool is_cast = term.function == Function::cast;
    const bool is_source = argument_count(term.function) == 0;
    const bool converts_at_edge = is_last ? is_cast && term.type == output : is_source;
    if (!is_held_by_float(term.type) && term.function != Function::saturate && !converts_at_edge)
      return false;
    for (int i = 0; i < argument_count(term.function); ++i) {
      const DataType from = terms[term.arguments[i]].type;
      const bool survives_rounding = term.type == DataType::float32 ||
                                     (is_held_by_float(term.type) && from != DataType::float64);
      if (!is_held_by_float(from) && !(is_cast && survives_rounding)) return false;
    }
  }
  return true;
}

Interpreter::Interpreter(const Routines& routines, const Expression& expression, DataType output)
    : routines_(routines) {
  const Term& last = expression.terms.back();
  if (last.function == Function::saturate && last.type == output) choose_tail(expression);
  const int result_term = tail_ ? tail_->argument : static_cast<int>(expression.terms.size()) - 1;
  std::vector<int> instruction_of(expression.terms.size(), -1);
  const int result = emit(expression, result_term, instruction_of);

  // Only a loop writes to the output. A tail reads an anchor or an operand where it is.
  const Instruction& ending = instructions_.back();
  tail_can_scale_ =
      tail_ && !tail_->quantization.first && ending.loop == routines.elementwise(Operation::mul);
  const bool is_read_by_tail = tail_ && ending.source != Function::literal;
  if (!ending.loop && !is_read_by_tail) {
    instructions_.push_back({.loop = routines.elementwise(Operation::copy),
                             .arguments = {result, result, result},
                             .slot = slot_count_});
    ++slot_count_;
  }

  // A single pass has no values to keep at hand.
  const int64_t slot_floats = kRegisterFloats / slot_count_ / kMostLanes * kMostLanes;
  capacity_ = slot_count_ == 1 ? kRegionElements : std::min(kLargestRegister, slot_floats);
}

void Interpreter::choose_tail(const Expression& expression) {
  const std::optional<ByteFunction> function = ByteFunction::ending(routines_, expression);
  const int last = static_cast<int>(expression.terms.size()) - 1;
  tail_ = Selector(expression).select_tail(function ? function->argument() : last);
  if (!function) return;
  const std::optional<Rounding> joined = function->joined_to(tail_->quantization.last);
  if (joined)
    tail_->quantization.last = *joined;
  else
    table_ = function->table();
}

int Interpreter::emit(const Expression& expression, int position,
                      std::vector<int>& instruction_of) {
  if (instruction_of[position] >= 0) return instruction_of[position];
  const Term& term = expression.terms[position];
  Instruction instruction{.source = term.function, .operand = term.operand};
  instruction.literal.fill(static_cast<float>(term.literal));
  instruction.grid = Selector(expression).select_grid_rounding(position);
  if (instruction.grid) {
    instruction.arguments[0] = emit(expression, instruction.grid->argument, instruction_of);
  } else if (argument_count(term.function) > 0) {
    const Call call = Selector(expression).select(position);
    if (call.operation == Operation::copy) {
      instruction_of[position] = emit(expression, call.arguments[0], instruction_of);
      return instruction_of[position];
    }
    instruction.loop = routines_.elementwise(call.operation);
    for (size_t i = 0; i < instruction.arguments.size(); ++i) {
      const int argument = call.arguments[i < call.arguments.size() ? i : 0];
      instruction.arguments[i] = emit(expression, argument, instruction_of);
    }
  }
  if (term.function != Function::literal) {
    instruction.slot = slot_count_;
    ++slot_count_;
  }
  instruction_of[position] = static_cast<int>(instructions_.size());
  instructions_.push_back(instruction);
  return instruction_of[position];
}

void Interpreter::run(const Block& anchor, const Block* operands, const Block& out, int64_t rows,
                      int64_t columns) const {
  alignas(64) float registers[kRegisterFloats];
  Argument values[kMostTerms];
  Argument* value = values;
  for (const Instruction& instruction : instructions_) {
    float* const spare = registers + instruction.slot * capacity_;
    if (instruction.loop) {
      const bool is_result = &instruction == &instructions_.back() && out.has_float_rows();
      const Block target = is_result ? out : Block::of(spare, columns);
      const auto [a, b, c] = instruction.arguments;
      const std::array arguments = {values[a], values[b], values[c]};
      const bool has_one_factor =
          arguments[1].pitch == 0 && arguments[1].step == 0 && arguments[0].step == 1;
      if (&instruction == &instructions_.back() && tail_can_scale_ && has_one_factor)
        return quantize(arguments[0], *arguments[1].data, operands, out, rows, columns);
      // Blocks without gaps are one long row.
      const bool is_flat =
          target.pitch == columns && std::ranges::all_of(arguments, [&](const Argument& x) {
            return x.pitch == columns * x.step;
          });
      instruction.loop(arguments, is_flat ? 1 : rows, is_flat ? rows * columns : columns,
                       target.floats(), target.pitch);
      *value++ = {target.floats(), target.pitch, 1};
    } else if (instruction.grid) {
      const Argument x = values[instruction.arguments[0]];
      routines_.round_to_grid(instruction.grid->rounding, instruction.grid->scale, x, rows, columns,
                              spare);
      *value++ = {spare, columns, 1};
    } else if (instruction.source == Function::literal) {
      *value++ = {instruction.literal.data(), 0, 0};
    } else {
      const Block& source =
          instruction.source == Function::anchor ? anchor : operands[instruction.operand];
      const bool is_read_by_loop = &instruction != &instructions_.back();
      if (is_read_by_loop && source.stride == 0 && columns >= kMostLanes) {
        *value++ = spread_over_lanes(source, rows, spare);
        continue;
      }
      const Rows read = as_float_rows(routines_, source, rows, columns, spare);
      *value++ = {read.data, read.pitch, 1};
    }
  }
  if (tail_)
    quantize(value[-1], 1, operands, out, rows, columns);
  else if (!out.has_float_rows())
    copy_block(Block::of(registers + instructions_.back().slot * capacity_, columns), out, rows,
               columns);
}

void Interpreter::quantize(Argument x, float factor, const Block* operands, const Block& out,
                           int64_t rows, int64_t columns) const {
  alignas(64) uint8_t gathered[kRegionElements];
  alignas(64) uint8_t results[kRegionElements];
  Block addend = tail_->addend ? operands[*tail_->addend] : Block();
  Quantization quantization = tail_->quantization;
  quantization.last.weight *= factor;
  if (addend.data && addend.stride == 0 && (addend.pitch == 0 || rows == 1)) {
    float number = 0;
    copy_block(addend, Block::of(&number, 1), 1, 1);
    quantization.last.offset =
        std::fma(number, quantization.addend_weight, quantization.last.offset);
    addend = {};
  }
  if (!addend.has_byte_rows() && addend.data) {
    copy_block(addend, {gathered, addend.type, columns}, rows, columns);
    addend = {gathered, addend.type, columns};
  }
  const Block target = out.has_byte_rows() ? out : Block{results, out.type, columns};
  auto* const bytes = static_cast<uint8_t*>(target.data);
  routines_.quantize(quantization, {x.data, x.pitch}, addend.byte_rows(), rows, columns, bytes,
                     target.pitch);
  if (table_) routines_.look_up(*table_, rows, columns, bytes, target.pitch);
  if (!out.has_byte_rows()) copy_block(target, out, rows, columns);
}

}  // namespace ingot::cpu
