#pragma once

#include <lamina/framework/kernel/plan_builder.h>
#include <lamina/framework/objective/parameter_ranges.h>

#include <deque>

namespace lamina {

/// Adds up the ranks' gradients in buckets, each of which goes aside as soon as the backward pass has left its layers.
///
/// Ranks with unequal portions may choose different kernels. So the buckets and their order follow from the network
/// alone.
class GradientSums {
public:
    /// There are no buckets unless the plan has a collective.
    GradientSums(PlanBuilder& plan, Schedule& schedule, const Network& network, const std::vector<Tensor>& gradients);

    /// Adds the steps for the buckets that hold only later layers.
    void add_after(size_t layer);
    void add_rest();

private:
    struct Bucket {
        Tensor gradients;
        size_t first_layer;
        std::vector<std::string> layers;
    };

    void add_next();
    void add_sum(const Tensor& gradients, bool may_lag);
    void add_conversion(const char* kernel, const Tensor& from, const Tensor& to);

    PlanBuilder& plan_;
    Schedule& schedule_;
    std::deque<Bucket> waiting_;
    Tensor widened_;  ///< The 16-bit buckets take turns in it.
};

}  // namespace lamina
