#pragma once

#include <lamina/framework/plan/parameter_ranges.h>
#include <lamina/framework/plan/plan_builder.h>

#include <deque>

namespace lamina {

/// Adds up the ranks' gradients in buckets, each of which goes aside as soon as the backward pass has left its layers.
///
/// Ranks with unequal portions may choose different kernels. So the buckets and their order follow from the network
/// alone.
class GradientSums {
public:
    /// There are no buckets unless the plan has a collective.
    GradientSums(PlanBuilder& plan, const Network& network, const std::vector<Tensor>& gradients);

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

    PlanBuilder& plan_;
    std::deque<Bucket> waiting_;
};

}  // namespace lamina
