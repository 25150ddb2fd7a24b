#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/memory.h>
#include <lamina/framework/core/stopwatch.h>
#include <lamina/framework/device/context.h>
#include <lamina/framework/device/host_backend.h>
#include <lamina/framework/device/host_gather.h>
#include <lamina/framework/formula/host_sweep.h>
#include <lamina/framework/tensor/strided/host_engine.h>

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <fstream>

namespace lamina {
namespace {

class HostContext final : public Context {
public:
    using Context::Context;

    void copy(const void* source, void* destination, Index bytes) override { std::memmove(destination, source, bytes); }
    void fill(void* destination, unsigned char byte, Index bytes) override { std::memset(destination, byte, bytes); }
    void synchronize() override {}

    Step make_step(Schedule& schedule, const SweepProgram& program) override {
        const HostSweep sweep(program);
        const TensorRef scratch = schedule.scratch(sweep.scratch_bytes());
        return {.scratch = scratch, .run = [sweep, scratch] { sweep.run(scratch->data); }};
    }

    Step make_step(const Gather& gather) override { return make_host_gather_step(gather); }

    std::function<void()> capture(std::span<const Step> steps) override { return in_sequence(steps); }

    std::vector<double> time(std::span<const Step> steps) override {
        std::vector<double> milliseconds;
        for (const Step& step : steps) {
            const Stopwatch watch;
            step.run();
            milliseconds.push_back(watch.seconds() * 1e3);
        }
        return milliseconds;
    }
};

class HostBackend final : public Backend {
public:
    [[nodiscard]] std::string name() const override {
        std::ifstream processors("/proc/cpuinfo");
        for (std::string line; std::getline(processors, line);)
            if (const size_t colon = line.find(": "); line.starts_with("model name") && colon != std::string::npos)
                return line.substr(colon + 2);
        return "CPU";
    }

    [[nodiscard]] std::shared_ptr<void> allocate(Index bytes) const override {
        constexpr Index huge_page = Index{2} << 20;
        constexpr Index worth_asking = Index{64} << 20;
        constexpr const char* remedy = "try a smaller batch or network";
        const Index alignment = bytes >= 2 * huge_page ? huge_page : Tensor::alignment;

        // Linux promises memory that it does not have, and kills the process that comes to use it.
        if (bytes >= worth_asking && bytes > free_memory())
            throw TooLarge(fmt::format("out of memory: {} MiB more are needed and {} MiB are free", bytes >> 20,
                                       free_memory() >> 20),
                           remedy);
        void* memory = std::aligned_alloc(alignment, round_up(bytes, alignment));
        if (!memory) throw TooLarge(fmt::format("out of memory: {} MiB more are needed", bytes >> 20), remedy);
#ifdef MADV_HUGEPAGE
        // Only a hint, which the kernel may decline.
        if (alignment == huge_page) std::ignore = madvise(memory, bytes, MADV_HUGEPAGE);
#endif
        return {memory, std::free};
    }

    void copy(const void* source, void* destination, Index bytes) const override {
        std::memmove(destination, source, bytes);
    }

    void zero(void* destination, Index bytes) const override { std::memset(destination, 0, bytes); }

    [[nodiscard]] const TensorEngine& engine() const override { return engine_; }

    [[nodiscard]] Tensor make_resident(const Tensor& host) const override { return host; }

    [[nodiscard]] std::shared_ptr<Context> make_context(const Execution& execution, Queue /*queue*/) const override {
        return std::make_shared<HostContext>(execution);
    }

private:
    strided::HostEngine engine_;
};

}  // namespace

std::unique_ptr<const Backend> make_host_backend() { return std::make_unique<HostBackend>(); }

}  // namespace lamina
