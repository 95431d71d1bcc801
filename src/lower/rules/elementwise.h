#pragma once

#include "lower/formula.h"
#include "lower/rules/rules.h"

namespace ingot {

/// An operator's result, as a formula of its first input and perhaps of others.
using Definition = std::function<Symbol(Formula&, Symbol x)>;

Rule elementwise(const Definition& definition, bool reals_only);

}  // namespace ingot
