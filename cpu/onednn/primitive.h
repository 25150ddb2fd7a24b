#pragma once

#include <lamina/cpu/onednn/versions.h>
#include <lamina/framework/kernel/plan_builder.h>

#include <vector>

namespace lamina::cpu {

const dnnl::engine& engine();

/// Throws unless a call of the C interface went well.
void check(dnnl_status_t status);

/// Makes a primitive take its scratch memory from the plan.
dnnl::primitive_attr plan_attributes();

struct Argument {
    int role;  ///< Such as DNNL_ARG_SRC.
    Layout layout;
    TensorRef tensor;
};

/// Completes `step` to run the primitive, and adds it.
void add_primitive(PlanBuilder& plan, Step step, const dnnl::primitive_desc_base& description,
                   std::vector<Argument> arguments);

/// Adds a step that copies a tensor from one layout to another.
void add_reorder(PlanBuilder& plan, const Argument& source, const Argument& destination);

/// Runs `action`, which sets up primitives, in one thread at a time. Turns oneDNN's exceptions into Lamina's.
void checked(const std::function<void()>& action);

}  // namespace lamina::cpu
