#include "backend/cpu/epilogue.h"

#include <algorithm>

namespace ingot::cpu {
namespace {

bool only_converts(const Expression& expression, DataType output) {
  const std::vector<Term>& terms = expression.terms;
  if (terms.size() == 2)
    return terms[0].function != Function::literal && terms[1].function == Function::cast &&
           terms[1].type == output;
  return expression.is_identity();
}

/// Heavier anchors keep the faster interpreter, and leave integers to a step of their own.
bool moves_elements(const Step& step) {
  return step.as<Map>() || step.as<Gather>() || step.as<Resample>();
}

/// If `term` is `function` of a `source` and something else, moves it on to the latter and gives
/// the source.
const Term* peel(const Expression& expression, const Term*& term, Function function,
                 Function source) {
  if (term->function != function) return nullptr;
  for (const int side : {1, 0}) {
    const Term& argument = expression.terms[term->arguments[side]];
    if (argument.function != source) continue;
    term = &expression.terms[term->arguments[1 - side]];
    return &argument;
  }
  return nullptr;
}

}  // namespace

std::vector<View> epilogue_views(const Step& step) {
  std::vector<View> views = {step.output()};
  views.insert(views.end(), step.operands.begin(), step.operands.end());
  return views;
}

bool Epilogue::accepts(const Step& step) {
  const DataType output = step.output().type;
  return step.operands.size() < Interpreter::kMostTerms &&
         (only_converts(step.epilogue, output) || Interpreter::accepts(step.epilogue, output) ||
          (moves_elements(step) && IntegerInterpreter::accepts(step.epilogue)));
}

Epilogue::Epilogue(const Routines& routines, const Expression& expression,
                   const std::vector<View>& views)
    : output_(views.front()),
      operands_(views.begin() + 1, views.end()),
      first_term_(expression.terms.front()) {
  const DataType output = views.front().type;
  const bool computes = !only_converts(expression, output);
  if (computes && Interpreter::accepts(expression, output))
    interpreter_.emplace(routines, expression, output);
  else if (computes)
    integer_interpreter_.emplace(routines, expression);
  if (output_.has_float_rows() && std::ranges::all_of(operands_, &Matrix::has_float_rows))
    in_registers_ = as_sum_and_clamp(expression);
}

std::optional<Epilogue::SumAndClamp> Epilogue::as_sum_and_clamp(const Expression& expression) {
  const Term* term = &expression.terms.back();
  SumAndClamp form;
  const Term* high = peel(expression, term, Function::min, Function::literal);
  if (high) form.high = static_cast<float>(high->literal);
  const Term* low = peel(expression, term, Function::max, Function::literal);
  if (low) form.low = static_cast<float>(low->literal);
  while (true) {
    const Term* addend = peel(expression, term, Function::add, Function::operand);
    if (!addend) break;
    form.addends.insert(form.addends.begin(), addend->operand);
  }
  const bool fits_destination =
      form.low <= form.high && form.addends.size() <= Destination().addends.size();
  if (term->function != Function::anchor || !fits_destination) return std::nullopt;
  return form;
}

int64_t Epilogue::even_rows_from(int64_t row) const {
  int64_t rows = output_.even_rows_from(row);
  for (const Matrix& operand : operands_) rows = std::min(rows, operand.even_rows_from(row));
  return rows;
}

Destination Epilogue::destination(const Addresses& addresses, const Region& region,
                                  const Block& target) const {
  const Block out = target.data ? target : output_.at(addresses, region.row, region.column);
  Destination destination{.data = out.floats(),
                          .pitch = out.pitch,
                          .low = in_registers_->low,
                          .high = in_registers_->high};
  for (const int operand : in_registers_->addends) {
    const Block addend = operands_[operand].at(addresses, region.row, region.column);
    destination.addends[destination.addend_count] = addend.rows();
    ++destination.addend_count;
  }
  return destination;
}

std::optional<ByteDestination> Epilogue::byte_destination(const Addresses& addresses,
                                                          const Region& region) const {
  const QuantizingTail* tail = interpreter_ ? interpreter_->as_tail() : nullptr;
  if (!tail || even_rows_from(region.row) < region.rows) return std::nullopt;
  const Block out = output_.at(addresses, region.row, region.column);
  const Block addend =
      tail->addend ? operands_[*tail->addend].at(addresses, region.row, region.column) : Block();
  if (!out.has_byte_rows() || (tail->addend && !addend.has_byte_rows())) return std::nullopt;
  return ByteDestination{&tail->quantization, static_cast<uint8_t*>(out.data), out.pitch,
                         addend.byte_rows()};
}

void Epilogue::apply(const Addresses& addresses, const Region& region, const Block& anchor,
                     const Block& target) const {
  int64_t capacity = kRegionElements;
  if (interpreter_) capacity = interpreter_->capacity();
  if (integer_interpreter_) capacity = integer_interpreter_->capacity();
  const int64_t width = std::min(region.columns, capacity);
  const int64_t height = capacity / width;
  Interpreter::Operands operands;

  int64_t rows = 0;
  for (int64_t down = 0; down < region.rows; down += rows) {
    const int64_t row = region.row + down;
    rows = std::min({height, region.rows - down, even_rows_from(row)});
    for (int64_t across = 0; across < region.columns; across += width) {
      const int64_t column = region.column + across;
      const int64_t columns = std::min(width, region.columns - across);
      for (size_t i = 0; i < operands_.size(); ++i)
        operands.blocks[i] = operands_[i].at(addresses, row, column);
      const Block results = anchor.data ? anchor.at(down, across) : anchor;
      const Block out = target.data ? target.at(down, across) : output_.at(addresses, row, column);
      if (interpreter_)
        interpreter_->run(results, operands.blocks, out, rows, columns);
      else if (integer_interpreter_)
        integer_interpreter_->run(results, operands.blocks, out, rows, columns);
      else if (first_term_.function == Function::anchor)
        copy_block(results, out, rows, columns);
      else
        copy_block(operands.blocks[first_term_.operand], out, rows, columns);
    }
  }
}

}  // namespace ingot::cpu
