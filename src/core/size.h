#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"
#include "ingot/tensor.h"

namespace ingot {

struct SymbolProduct;

/// Thrown where only a number will do. The analysis of free shapes catches it, and falls back on
/// the default shapes.
struct NotANumber : Error {
  using Error::Error;
};

/// A whole number times some symbols: 2048, N, 64*N*H. The symbols belong to a `SymbolTable`, which
/// must outlive it. It has no comparison operators and does not convert to a number, so that a
/// shape rule cannot branch on a guess.
class Size {
 public:
  Size(int64_t number = 0) : factor_(number) {}
  Size(int64_t factor, const SymbolProduct* symbols)
      : factor_(factor), symbols_(factor == 0 ? nullptr : symbols) {}

  bool is_number() const { return symbols_ == nullptr; }
  /// Whether it is this number for every input.
  bool is(int64_t number) const { return is_number() && factor_ == number; }
  bool is_never_negative() const;
  /// Throws `NotANumber` if it has symbols.
  int64_t number() const;

  int64_t factor() const { return factor_; }
  /// Null for a number.
  const SymbolProduct* symbols() const { return symbols_; }

 private:
  int64_t factor_;
  const SymbolProduct* symbols_ = nullptr;
};

// Each of these is true only if it holds for every input, so false says nothing. A check that they
// let pass is made again, with numbers, when the graph is lowered.
bool surely_equal(Size a, Size b);
bool surely_differ(Size a, Size b);
bool surely_less(Size a, Size b);
bool surely_indivisible(Size size, Size divisor);
/// Whether `divisor` is a factor of `size` as they are written.
bool surely_divisible(Size size, Size divisor);

// Each gives a number if its operands are numbers, and throws if that overflows. Products and exact
// quotients cancel. What does not simplify is a symbol, which is the same one for the same
// operation on the same operands.
Size operator+(Size a, Size b);
Size operator-(Size a, Size b);
Size operator*(Size a, Size b);
/// Rounds towards zero.
Size operator/(Size a, Size b);
/// For a division that leaves nothing over in any valid run, so that multiplying undoes it.
Size exact_quotient(Size a, Size b);
/// For sizes that are not negative.
Size ceil_div(Size a, Size b);
Size min(Size a, Size b);
Size max(Size a, Size b);
/// NumPy's rule for one axis. The caller checks that two numbers fit.
Size broadcast(Size a, Size b);
/// 1 or 0.
Size is_less(Size a, Size b);
Size is_equal(Size a, Size b);
Size select(Size condition, Size if_set, Size if_zero);
/// Of two sizes that are equal in any valid run, a number if there is one.
Size better_known(Size a, Size b);

/// Gives a symbol's value from those of its operands.
using SizeFormula = std::function<int64_t(std::span<const int64_t>)>;
enum class Sign { any, never_negative };

/// Any other function of sizes. `operation` must tell it from every other formula.
Size derive(std::string_view operation, std::span<const Size> operands, Sign sign,
            const SizeFormula& formula);

}  // namespace ingot
