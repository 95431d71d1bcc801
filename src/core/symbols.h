#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/size.h"

namespace ingot {

class SymbolTable;

/// An unknown, or an operation on sizes that does not simplify.
struct SizeSymbol {
  /// Empty for an unknown.
  std::string operation;
  std::vector<Size> operands;
  Sign sign = Sign::any;
  SizeFormula formula;
};

/// Symbols by their places in the table, ascending. A square has its symbol twice.
using SymbolIds = std::vector<size_t>;

/// A table holds each product once, so equal products have equal addresses.
struct SymbolProduct {
  SymbolTable* table = nullptr;
  /// Orders the products of a table.
  size_t number = 0;
  SymbolIds ids;
  Sign sign = Sign::any;
};

/// Owns the symbols of one analysis. A symbol comes after those of its operands.
class SymbolTable {
 public:
  SymbolTable() = default;
  SymbolTable(const SymbolTable&) = delete;
  SymbolTable& operator=(const SymbolTable&) = delete;

  /// A new symbol, which equals no other.
  Size unknown(Sign sign = Sign::never_negative);
  /// The symbol for this operation on these operands.
  Size intern(std::string_view operation, std::span<const Size> operands, Sign sign,
              const SizeFormula& formula);
  Size product(int64_t factor, const SymbolIds& ids);

  const SizeSymbol& operator[](size_t id) const { return symbols_[id]; }

 private:
  /// An operation, and the factor and product of each operand.
  using Key = std::pair<std::string, std::vector<int64_t>>;

  std::deque<SizeSymbol> symbols_;
  std::map<Key, size_t> ids_;
  std::map<SymbolIds, SymbolProduct> products_;
};

/// What the sizes of one table come to for given values of its unknowns.
class Valuation {
 public:
  /// `otherwise` is the value of each unknown that is not assigned.
  explicit Valuation(std::optional<int64_t> otherwise = {}) : otherwise_(otherwise) {}

  /// Call it before asking for any size that was made after the unknown.
  void assign(Size unknown, int64_t value);
  /// Nothing if an unknown in it has no value, or the arithmetic fails.
  std::optional<int64_t> value_of(Size size);

 private:
  std::optional<int64_t> evaluate_next(const SymbolTable& table) const;
  std::optional<int64_t> multiply_out(Size size) const;

  std::optional<int64_t> otherwise_;
  std::map<size_t, int64_t> assigned_;
  /// Of the table's first symbols.
  std::vector<std::optional<int64_t>> values_;
};

}  // namespace ingot
