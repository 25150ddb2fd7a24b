#pragma once

#include <lamina/framework/schedule/schedule.h>

#include <functional>
#include <span>
#include <vector>

namespace lamina {

struct Gather;
struct SweepProgram;

/// One workspace's share of a device: a queue of work and the library handles that go with it.
class Context {
public:
    explicit Context(const Execution& execution) : execution_(execution) {}
    virtual ~Context() = default;
    Context(const Context&) = delete;
    Context& operator=(const Context&) = delete;

    [[nodiscard]] const Execution& execution() const { return execution_; }

    /// Queued, between this device and itself or the host. A host source may be reused as soon as this returns.
    virtual void copy(const void* source, void* destination, Index bytes) = 0;
    virtual void fill(void* destination, unsigned char byte, Index bytes) = 0;
    virtual void synchronize() = 0;

    /// The same for destructors, which must wait before they free what queued work uses, and cannot throw.
    virtual void drain() noexcept {}

    /// The value at the start of `tensor`, once the queued work is done.
    template <class T>
    T read(const TensorView& tensor) {
        T value{};
        copy(tensor.data, &value, sizeof value);
        synchronize();
        return value;
    }

    // The two kinds of step that every device must have. The steps come back without names.
    [[nodiscard]] virtual Step make_step(Schedule& schedule, const SweepProgram& program) = 0;
    [[nodiscard]] virtual Step make_step(const Gather& gather) = 0;

    /// Something that runs `steps` each time it is called, as cheaply as the device allows. Runs nothing itself.
    [[nodiscard]] virtual std::function<void()> capture(std::span<const Step> steps) = 0;

    /// Runs `steps` once, and gives the milliseconds of each.
    [[nodiscard]] virtual std::vector<double> time(std::span<const Step> steps) = 0;

private:
    Execution execution_;
};

}  // namespace lamina
