#pragma once

// The differences between oneDNN 2 and 3.

#include <oneapi/dnnl/dnnl.hpp>

namespace lamina::cpu {

using Dims = dnnl::memory::dims;
using Layout = dnnl::memory::desc;

/// Describes a primitive from the arguments of its operation, followed by `hint` for a backward one.
template <class Primitive, class... Hint>
auto describe(const dnnl::engine& engine, const dnnl::primitive_attr& attributes, const Hint&... hint) {
    return [&](const auto&... arguments) {
#if DNNL_VERSION_MAJOR >= 3
        return typename Primitive::primitive_desc(engine, arguments..., hint..., attributes);
#else
        return typename Primitive::primitive_desc(typename Primitive::desc(arguments...), attributes, engine, hint...);
#endif
    };
}

}  // namespace lamina::cpu
