#include <lamina/framework/core/background_thread.h>
#include <lamina/framework/core/registry.h>
#include <lamina/framework/ranks/collective.h>
#include <lamina/framework/ranks/host_collective.h>
#include <lamina/framework/ranks/ranks.h>

#include <utility>

namespace lamina {
namespace {

class HostCollective final : public Collective {
public:
    explicit HostCollective(Ranks& ranks) : ranks_(ranks) {}

    [[nodiscard]] std::string name() const override { return "MPI sum"; }

    // MPI moves data only while a thread is in it. Within one machine that is work for the cores, with no wait to hide.
    void sum(const TensorView& values, bool may_lag) override {
        if (may_lag && !ranks_.are_on_one_machine()) {
            lagging_.push_back(thread_.run([this, values] { ranks_.sum(values); }));
            return;
        }
        for (std::future<void>& earlier : std::exchange(lagging_, {})) earlier.get();
        ranks_.sum(values);
    }

private:
    Ranks& ranks_;
    std::vector<std::future<void>> lagging_;
    BackgroundThread thread_;
};

}  // namespace

void register_host_collective() {
    Registry<CollectiveMaker>::instance().add(std::string(to_string(Device::Cpu)),
                                              {[](Ranks& ranks, Context& /*context*/) -> std::unique_ptr<Collective> {
                                                  return std::make_unique<HostCollective>(ranks);
                                              }});
}

}  // namespace lamina
