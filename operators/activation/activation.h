#pragma once

#include <lamina/framework/formula/symbol.h>

#include <functional>
#include <string>

namespace lamina {

/// An elementwise activation.
struct ActivationFormula {
    std::function<Symbol(const Symbol& x)> value;

    /// The input's delta. Where y alone can give it, use y: the plan then overwrites x with y.
    std::function<Symbol(const Symbol& x, const Symbol& y, const Symbol& dy)> delta;
};

/// Makes `name` an activation of any layer, in C++ and in JSON, on every device.
void register_activation(const std::string& name, const ActivationFormula& formula);

}  // namespace lamina
