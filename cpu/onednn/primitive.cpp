#include <lamina/cpu/onednn/primitive.h>
#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/team.h>

#include <oneapi/dnnl/dnnl_debug.h>

#include <mutex>

namespace lamina::cpu {

void check(dnnl_status_t status) {
    if (status != dnnl_success) fail("oneDNN failed: {}", dnnl_status2str(status));
}

namespace {

/// A primitive with its memory objects, made once; a call only tells them where the tensors are.
class BoundPrimitive {
public:
    BoundPrimitive(const dnnl::primitive_desc_base& description, std::vector<Argument> arguments)
        : primitive_(description.get()), stream_(engine()), arguments_(std::move(arguments)) {
        for (const Argument& argument : arguments_)
            handles_.push_back({argument.role, memories_.emplace_back(argument.layout, engine(), nullptr).get()});
    }

    void operator()() const {
        note_openmp_call();
        for (size_t i = 0; i < handles_.size(); ++i)
            check(dnnl_memory_set_data_handle(handles_[i].memory, arguments_[i].tensor->data));
        check(dnnl_primitive_execute(primitive_.get(), stream_.get(), static_cast<int>(handles_.size()),
                                     handles_.data()));
        check(dnnl_stream_wait(stream_.get()));
    }

private:
    dnnl::primitive primitive_;
    dnnl::stream stream_;
    std::vector<Argument> arguments_;
    std::vector<dnnl::memory> memories_;
    std::vector<dnnl_exec_arg_t> handles_;
};

}  // namespace

const dnnl::engine& engine() {
    static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
    return cpu;
}

dnnl::primitive_attr plan_attributes() {
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    return attributes;
}

void add_primitive(PlanBuilder& plan, Step step, const dnnl::primitive_desc_base& description,
                   std::vector<Argument> arguments) {
    if (const Layout scratch = description.scratchpad_desc(); scratch.get_size() > 0) {
        step.scratch = plan.scratch(static_cast<Index>(scratch.get_size()));
        arguments.push_back({DNNL_ARG_SCRATCHPAD, scratch, step.scratch});
    }
    step.run = BoundPrimitive(description, std::move(arguments));
    plan.add(std::move(step));
}

void add_reorder(PlanBuilder& plan, const Argument& source, const Argument& destination) {
    add_primitive(
        plan, {.kernel = "oneDNN reorder", .reads = {source.tensor}, .writes = {destination.tensor}},
        dnnl::reorder::primitive_desc(engine(), source.layout, engine(), destination.layout, plan_attributes()),
        {{DNNL_ARG_FROM, source.layout, source.tensor}, {DNNL_ARG_TO, destination.layout, destination.tensor}});
}

void checked(const std::function<void()>& action) {
    // oneDNN's cache hands one thread's primitives to another, in an order that ThreadSanitizer cannot verify.
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    try {
        action();
    } catch (const dnnl::error& error) {
        fail("oneDNN {}: {}", error.what(), dnnl_status2str(error.status));
    }
}

}  // namespace lamina::cpu
