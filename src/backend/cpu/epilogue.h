#pragma once

#include <optional>

#include "backend/cpu/integer_interpreter.h"
#include "backend/cpu/interpreter.h"

namespace ingot::cpu {

/// A step's output, then its operands.
std::vector<View> epilogue_views(const Step& step);

/// Takes an anchor's results, a region at a time, through the step's epilogue to its output.
class Epilogue {
 public:
  static bool accepts(const Step& step);

  /// `views` are the `epilogue_views`, arranged with the columns as their last axis.
  Epilogue(const Routines& routines, const Expression& expression, const std::vector<View>& views);

  int64_t rows() const { return output_.rows(); }
  int64_t columns() const { return output_.columns(); }
  bool is_in_registers() const { return in_registers_.has_value(); }

  /// Calls `compute(destination)` for a region of at most `kRegionElements`. An epilogue of
  /// additions and a clamp is in that destination, and so is applied in registers; any other is
  /// applied afterwards, while the region is hot. If there is a `target`, of the output's type, the
  /// region goes there instead of to the output.
  template <class Compute>
  void produce(const Addresses& addresses, const Region& region, const Compute& compute,
               const Block& target = {}) const {
    if (in_registers_ && even_rows_from(region.row) >= region.rows)
      return compute(destination(addresses, region, target));
    alignas(64) float results[kRegionElements];
    compute(Destination{results, region.columns});
    apply(addresses, region, Block::of(results, region.columns), target);
  }

  /// Nothing unless the region needs only to be quantised, to rows of bytes.
  std::optional<ByteDestination> byte_destination(const Addresses& addresses,
                                                  const Region& region) const;

  /// For a region of any size whose anchor's results are in `anchor`.
  void apply(const Addresses& addresses, const Region& region, const Block& anchor,
             const Block& target = {}) const;

 private:
  /// clamp(anchor + operand + ...)
  struct SumAndClamp {
    std::vector<int> addends;
    float low = -kInfinity;
    float high = kInfinity;
  };

  static std::optional<SumAndClamp> as_sum_and_clamp(const Expression& expression);
  int64_t even_rows_from(int64_t row) const;
  Destination destination(const Addresses& addresses, const Region& region,
                          const Block& target) const;

  Matrix output_;
  std::vector<Matrix> operands_;
  std::optional<SumAndClamp> in_registers_;
  /// Both are absent if the epilogue only converts `first_term_`, which is then done exactly,
  /// whatever the types.
  std::optional<Interpreter> interpreter_;
  std::optional<IntegerInterpreter> integer_interpreter_;
  Term first_term_;
};

}  // namespace ingot::cpu
