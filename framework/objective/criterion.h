#pragma once

#include <lamina/framework/objective/loss.h>
#include <lamina/framework/objective/metrics.h>

#include <vector>

namespace lamina {

class Counters;

/// All the losses of an objective, fitted to a network.
class Criterion {
public:
    /// Throws if there is no loss, or if one does not suit its output.
    Criterion(const Losses& losses, const Network& network);

    [[nodiscard]] const std::vector<Loss>& losses() const { return losses_; }

    /// Null if that output of the network has none.
    [[nodiscard]] const Loss* loss_of(size_t output) const;

    /// As Loss::check for loss `position`, naming its output if there are several.
    void check(size_t position, const TensorView& targets, Index samples) const;

    /// Of the batches that the counters have added up. Waits for the device.
    [[nodiscard]] Metrics metrics(const Counters& counters) const;

private:
    std::vector<Loss> losses_;
};

}  // namespace lamina
