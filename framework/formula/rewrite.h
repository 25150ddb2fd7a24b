#pragma once

#include <lamina/framework/formula/sweep.h>

#include <functional>
#include <optional>

namespace lamina {

/// What to put in a term's place; nothing to keep the term, and go on to its operands.
using Replacement = std::function<std::optional<Symbol>(const Symbol::Term&)>;

/// The sweep with terms replaced in all its formulas.
Sweep rewritten(Sweep sweep, const Replacement& replacement);

}  // namespace lamina
