#pragma once

#include <vector>

#include "backend/cpu/block.h"
#include "backend/cpu/selector.h"

namespace ingot::cpu {

/// Evaluates an Expression in float32, one operation at a time over a block small enough to stay in
/// the first-level cache. Operands are read in place where they can be, and the last operation
/// writes straight to the output.
class Interpreter {
 public:
  static constexpr size_t kMostTerms = 96;

  /// Room for all, left uninitialised, as most epilogues use one or none.
  union Operands {
    Operands() {}
    Block blocks[kMostTerms];
  };

  /// Whether float32 gives the expression's own results: integers may only be converted from, or at
  /// the end, to.
  static bool accepts(const Expression& expression, DataType output);

  Interpreter(const Routines& routines, const Expression& expression, DataType output);

  /// The most elements that `run` takes.
  int64_t capacity() const { return capacity_; }
  /// Null unless it does nothing but take the anchor through that.
  const QuantizingTail* as_tail() const {
    const bool reads_anchor =
        instructions_.size() == 1 && instructions_[0].source == Function::anchor;
    return tail_ && !table_ && reads_anchor ? &*tail_ : nullptr;
  }
  void run(const Block& anchor, const Block* operands, const Block& out, int64_t rows,
           int64_t columns) const;

 private:
  /// It gives the value with its own position in the list.
  struct Instruction {
    /// `anchor`, `operand` or `literal` if it computes nothing.
    Function source = Function::anchor;
    int operand = 0;
    std::array<float, kMostLanes> literal{};
    Elementwise loop = nullptr;
    /// If there is one, it takes the loop's place.
    std::optional<GridRounding> grid;
    std::array<int, 3> arguments{};
    /// Which of the registers holds the value.
    int64_t slot = 0;
  };

  void choose_tail(const Expression& expression);
  /// Adds the instructions for a term and all that it needs, and gives the position of its own.
  /// `instruction_of` holds that for each term, or -1.
  int emit(const Expression& expression, int position, std::vector<int>& instruction_of);
  /// Of `x` times `factor`.
  void quantize(Argument x, float factor, const Block* operands, const Block& out, int64_t rows,
                int64_t columns) const;

  const Routines& routines_;
  std::vector<Instruction> instructions_;
  /// Takes the last instruction's value to the output, if that is of bytes.
  std::optional<QuantizingTail> tail_;
  /// What the tail's bytes then go through.
  std::optional<ByteTable> table_;
  /// Whether the last instruction is a product, which the tail does itself if a factor is uniform.
  bool tail_can_scale_ = false;
  int64_t slot_count_ = 0;
  int64_t capacity_ = 0;
};

}  // namespace ingot::cpu
