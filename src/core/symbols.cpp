#include "core/symbols.h"

#include <algorithm>

namespace ingot {

Size SymbolTable::unknown(Sign sign) {
  symbols_.push_back({.sign = sign});
  return product(1, {symbols_.size() - 1});
}

Size SymbolTable::intern(std::string_view operation, std::span<const Size> operands, Sign sign,
                         const SizeFormula& formula) {
  Key key{std::string(operation), {}};
  for (const Size operand : operands) {
    key.second.push_back(operand.factor());
    key.second.push_back(operand.is_number() ? -1
                                             : static_cast<int64_t>(operand.symbols()->number));
  }
  const auto [entry, is_new] = ids_.try_emplace(std::move(key), symbols_.size());
  if (is_new)
    symbols_.push_back({std::string(operation), {operands.begin(), operands.end()}, sign, formula});
  return product(1, {entry->second});
}

Size SymbolTable::product(int64_t factor, const SymbolIds& ids) {
  if (ids.empty()) return factor;
  const auto [entry, is_new] = products_.try_emplace(ids);
  if (is_new) {
    const bool may_be_negative =
        std::ranges::any_of(ids, [&](size_t id) { return symbols_[id].sign == Sign::any; });
    entry->second = {this, products_.size(), ids,
                     may_be_negative ? Sign::any : Sign::never_negative};
  }
  return {factor, &entry->second};
}

void Valuation::assign(Size unknown, int64_t value) {
  assigned_[unknown.symbols()->ids.front()] = value;
}

std::optional<int64_t> Valuation::value_of(Size size) {
  if (size.is_number()) return size.number();
  // In the table's order, as recursion would go as deep as the graph is long.
  const SymbolProduct& product = *size.symbols();
  while (values_.size() <= product.ids.back()) values_.push_back(evaluate_next(*product.table));
  return multiply_out(size);
}

std::optional<int64_t> Valuation::evaluate_next(const SymbolTable& table) const {
  const size_t id = values_.size();
  const SizeSymbol& symbol = table[id];
  if (!symbol.formula) return assigned_.contains(id) ? assigned_.at(id) : otherwise_;
  std::vector<int64_t> arguments;
  for (const Size operand : symbol.operands) {
    const std::optional<int64_t> argument = multiply_out(operand);
    if (!argument) return std::nullopt;
    arguments.push_back(*argument);
  }
  try {
    return symbol.formula(arguments);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<int64_t> Valuation::multiply_out(Size size) const {
  int64_t result = size.factor();
  if (size.is_number()) return result;
  for (const size_t id : size.symbols()->ids) {
    if (!values_[id]) return std::nullopt;
    const bool overflows = __builtin_mul_overflow(result, *values_[id], &result);
    if (overflows) return std::nullopt;
  }
  return result;
}

}  // namespace ingot
