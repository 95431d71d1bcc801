#include "core/size.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <numeric>

#include "core/symbols.h"

namespace ingot {
namespace {

using Numbers = std::span<const int64_t>;

/// Of a product or a broadcast. Beyond it they nest, so that the work for one operation stays
/// bounded.
constexpr size_t kMostParts = 32;

constexpr std::string_view kSum = "sum";
constexpr std::string_view kExactQuotient = "exact quotient";
constexpr std::string_view kBroadcast = "broadcast";

int64_t checked_sum(int64_t a, int64_t b) {
  int64_t sum = 0;
  const bool overflows = __builtin_add_overflow(a, b, &sum);
  if (overflows) fail("the sum of the sizes {} and {} overflows", a, b);
  return sum;
}

int64_t checked_product(int64_t a, int64_t b) {
  int64_t product = 0;
  const bool overflows = __builtin_mul_overflow(a, b, &product);
  if (overflows) fail("the product of the sizes {} and {} overflows", a, b);
  return product;
}

int64_t checked_quotient(int64_t a, int64_t b) {
  if (b == 0) fail("a size is divided by zero");
  return b == -1 ? checked_product(a, -1) : a / b;
}

bool divides(int64_t divisor, int64_t number) {
  return divisor == -1 || (divisor != 0 && number % divisor == 0);
}

const SymbolIds& ids_of(Size size) {
  static const SymbolIds kNone;
  return size.is_number() ? kNone : size.symbols()->ids;
}

/// One of the two has symbols.
SymbolTable& table_of(Size a, Size b) { return *(a.is_number() ? b : a).symbols()->table; }

/// The symbol that the size is a multiple of, if it has just one and that is of this operation.
const SizeSymbol* sole_symbol(Size size, std::string_view operation) {
  if (ids_of(size).size() != 1) return nullptr;
  const SizeSymbol& symbol = (*size.symbols()->table)[ids_of(size).front()];
  return symbol.operation == operation ? &symbol : nullptr;
}

/// Any fixed order, so that the operands of a commutative operation name one symbol. Numbers come
/// last.
bool comes_before(Size a, Size b) {
  const auto key = [](Size size) {
    return std::pair(size.is_number() ? SIZE_MAX : size.symbols()->number, size.factor());
  };
  return key(a) < key(b);
}

std::array<Size, 2> ordered(Size a, Size b) {
  return comes_before(a, b) ? std::array{a, b} : std::array{b, a};
}

Sign sign_if(bool is_never_negative) {
  return is_never_negative ? Sign::never_negative : Sign::any;
}
Sign common_sign(Size a, Size b) { return sign_if(a.is_never_negative() && b.is_never_negative()); }

Size sum_symbol(Size a, Size b) {
  return derive(kSum, ordered(a, b), common_sign(a, b),
                [](Numbers x) { return checked_sum(x[0], x[1]); });
}

/// A size as `base + offset`, which lets padding and cropping undo each other.
struct Shifted {
  Size base;
  int64_t offset = 0;
};

Shifted split_offset(Size size) {
  if (size.is_number()) return {0, size.number()};
  const SizeSymbol* sum = sole_symbol(size, kSum);
  if (!sum || !sum->operands[1].is_number()) return {size, 0};
  return {sum->operands[0] * size.factor(),
          checked_product(sum->operands[1].number(), size.factor())};
}

Size add_bases(Size a, Size b) {
  if (a.is(0)) return b;
  if (b.is(0)) return a;
  if (a.symbols() == b.symbols()) return {checked_sum(a.factor(), b.factor()), a.symbols()};
  return sum_symbol(a, b);
}

/// The size with `factor`, and without the given symbols.
Size without(Size size, int64_t factor, const SymbolIds& removed) {
  if (removed.empty()) return {factor, size.symbols()};
  SymbolIds rest;
  std::ranges::set_difference(ids_of(size), removed, std::back_inserter(rest));
  return size.symbols()->table->product(factor, rest);
}

/// For a `divisor` that surely divides the size.
Size cancelled(Size size, Size divisor) {
  return without(size, checked_quotient(size.factor(), divisor.factor()), ids_of(divisor));
}

/// Turns (a / b) * b back into a, for an exact quotient.
Size with_quotient_undone(Size product) {
  for (const size_t id : ids_of(product)) {
    const SizeSymbol& symbol = (*product.symbols()->table)[id];
    if (symbol.operation != kExactQuotient) continue;
    const Size rest = without(product, product.factor(), {id});
    if (surely_divisible(rest, symbol.operands[1]))
      return cancelled(rest, symbol.operands[1]) * symbol.operands[0];
  }
  return product;
}

/// The symbol for a / b, in lowest terms.
Size quotient_symbol(std::string_view operation, Size a, Size b) {
  SymbolIds shared;
  std::ranges::set_intersection(ids_of(a), ids_of(b), std::back_inserter(shared));
  const int64_t common = a.factor() > 0 && b.factor() > 0 ? std::gcd(a.factor(), b.factor()) : 1;
  const Size operands[] = {without(a, a.factor() / common, shared),
                           without(b, b.factor() / common, shared)};
  return derive(operation, operands, common_sign(a, b),
                [](Numbers x) { return checked_quotient(x[0], x[1]); });
}

/// Whether a <= b for every input.
bool is_at_most(Size a, Size b) {
  if (a.is_number() && b.is_number()) return a.number() <= b.number();
  if (a.is_number()) return a.number() <= 0 && b.is_never_negative();
  return surely_equal(a, b);
}

void append_broadcast_parts(Size size, std::vector<Size>& parts) {
  const SizeSymbol* symbol = size.factor() == 1 ? sole_symbol(size, kBroadcast) : nullptr;
  if (symbol && symbol->operands.size() < kMostParts)
    parts.insert(parts.end(), symbol->operands.begin(), symbol->operands.end());
  else
    parts.push_back(size);
}

}  // namespace

bool Size::is_never_negative() const {
  return factor_ >= 0 && (is_number() || symbols_->sign == Sign::never_negative);
}

int64_t Size::number() const {
  if (!is_number()) throw NotANumber("a size is needed that only a run tells");
  return factor_;
}

bool surely_equal(Size a, Size b) { return a.factor() == b.factor() && a.symbols() == b.symbols(); }
bool surely_differ(Size a, Size b) {
  return a.is_number() && b.is_number() && a.number() != b.number();
}
bool surely_less(Size a, Size b) {
  return a.is_number() && b.is_number() && a.number() < b.number();
}

bool surely_indivisible(Size size, Size divisor) {
  return size.is_number() && divisor.is_number() && !divides(divisor.number(), size.number());
}

bool surely_divisible(Size size, Size divisor) {
  return divides(divisor.factor(), size.factor()) &&
         std::ranges::includes(ids_of(size), ids_of(divisor));
}

Size operator+(Size a, Size b) {
  if (a.is_number() && b.is_number()) return checked_sum(a.number(), b.number());
  if (a.is(0) || b.is(0) || a.symbols() == b.symbols()) return add_bases(a, b);
  const Shifted left = split_offset(a);
  const Shifted right = split_offset(b);
  return add_bases(add_bases(left.base, right.base), checked_sum(left.offset, right.offset));
}

Size operator-(Size a, Size b) { return a + b * -1; }

Size operator*(Size a, Size b) {
  const int64_t factor = checked_product(a.factor(), b.factor());
  if (a.is_number()) return with_quotient_undone({factor, b.symbols()});
  if (b.is_number()) return with_quotient_undone({factor, a.symbols()});
  if (ids_of(a).size() + ids_of(b).size() > kMostParts)
    return derive("product", ordered(a, b), common_sign(a, b),
                  [](Numbers x) { return checked_product(x[0], x[1]); });
  SymbolIds ids;
  std::ranges::merge(ids_of(a), ids_of(b), std::back_inserter(ids));
  return with_quotient_undone(table_of(a, b).product(factor, ids));
}

Size operator/(Size a, Size b) {
  if (b.is(0) || (a.is_number() && b.is_number())) return checked_quotient(a.factor(), b.factor());
  if (a.is(0)) return 0;
  if (surely_divisible(a, b)) return cancelled(a, b);
  // As in (2*H + 1) / 2, which a strided window over an upsampled image gives.
  const auto [base, offset] = split_offset(a);
  const bool splits =
      b.is_number() && offset > 0 && base.is_never_negative() && surely_divisible(base, b);
  if (splits) return cancelled(base, b) + offset / b.number();
  return quotient_symbol("quotient", a, b);
}

Size exact_quotient(Size a, Size b) {
  const bool is_plain =
      (a.is_number() && b.is_number()) || a.is(0) || b.is(0) || surely_divisible(a, b);
  return is_plain ? a / b : quotient_symbol(kExactQuotient, a, b);
}

Size ceil_div(Size a, Size b) { return surely_divisible(a, b) ? cancelled(a, b) : (a + b - 1) / b; }

Size min(Size a, Size b) {
  if (is_at_most(a, b)) return a;
  if (is_at_most(b, a)) return b;
  return derive("min", ordered(a, b), common_sign(a, b),
                [](Numbers x) { return std::min(x[0], x[1]); });
}

Size max(Size a, Size b) {
  if (is_at_most(a, b)) return b;
  if (is_at_most(b, a)) return a;
  const Sign sign = sign_if(a.is_never_negative() || b.is_never_negative());
  return derive("max", ordered(a, b), sign, [](Numbers x) { return std::max(x[0], x[1]); });
}

Size broadcast(Size a, Size b) {
  if (a.is(1) || surely_equal(a, b)) return b;
  if (b.is(1) || a.is_number()) return a;
  if (b.is_number()) return b;
  // As a set, so that meeting the same size again, as each residual connection does, changes
  // nothing.
  std::vector<Size> parts;
  append_broadcast_parts(a, parts);
  append_broadcast_parts(b, parts);
  std::ranges::sort(parts, comes_before);
  parts.erase(std::unique(parts.begin(), parts.end(), surely_equal), parts.end());
  const Sign sign = sign_if(std::ranges::all_of(parts, &Size::is_never_negative));
  return derive(kBroadcast, parts, sign, [](Numbers sizes) {
    const auto stretched = std::ranges::find_if(sizes, [](int64_t size) { return size != 1; });
    return stretched == sizes.end() ? 1 : *stretched;
  });
}

Size is_less(Size a, Size b) {
  if (is_at_most(b, a)) return 0;
  if (surely_less(a, 0) && b.is_never_negative()) return 1;
  return derive("less", std::array{a, b}, Sign::never_negative,
                [](Numbers x) { return x[0] < x[1]; });
}

Size is_equal(Size a, Size b) {
  if (surely_equal(a, b)) return 1;
  const auto [first, second] = ordered(a, b);
  if (first.is_never_negative() && surely_less(second, 0)) return 0;
  return derive("equal", ordered(a, b), Sign::never_negative,
                [](Numbers x) { return x[0] == x[1]; });
}

Size select(Size condition, Size if_set, Size if_zero) {
  if (condition.is_number()) return condition.is(0) ? if_zero : if_set;
  if (surely_equal(if_set, if_zero)) return if_set;
  const Size operands[] = {condition, if_set, if_zero};
  return derive("select", operands, common_sign(if_set, if_zero),
                [](Numbers x) { return x[0] != 0 ? x[1] : x[2]; });
}

Size better_known(Size a, Size b) { return b.is_number() ? b : a; }

Size derive(std::string_view operation, std::span<const Size> operands, Sign sign,
            const SizeFormula& formula) {
  const auto symbolic = std::ranges::find_if_not(operands, &Size::is_number);
  if (symbolic != operands.end())
    return symbolic->symbols()->table->intern(operation, operands, sign, formula);
  std::vector<int64_t> numbers(operands.size());
  std::ranges::transform(operands, numbers.begin(), &Size::number);
  return formula(numbers);
}

}  // namespace ingot
