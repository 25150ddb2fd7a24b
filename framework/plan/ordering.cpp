#include <lamina/framework/plan/ordering.h>

#include <algorithm>
#include <optional>

namespace lamina {
namespace {

bool overlap(TensorRef a, TensorRef b) {
    if (!a || !b || a->empty() || b->empty()) return false;
    const auto begin = [](TensorRef tensor) { return reinterpret_cast<std::uintptr_t>(tensor->data); };
    return begin(a) < begin(b) + b->bytes() && begin(b) < begin(a) + a->bytes();
}

bool touches(const Step& step, TensorRef tensor) {
    const auto meets = [&](TensorRef other) { return overlap(tensor, other); };
    return meets(step.scratch) || std::ranges::any_of(step.reads, meets) || std::ranges::any_of(step.writes, meets);
}

bool disturbs(const Step& writer, const Step& other) {
    return touches(other, writer.scratch) ||
           std::ranges::any_of(writer.writes, [&](TensorRef tensor) { return touches(other, tensor); });
}

}  // namespace

std::vector<std::vector<size_t>> find_predecessors(std::span<const Step> steps) {
    std::vector<std::vector<size_t>> predecessors(steps.size());
    std::optional<size_t> last_in_line;
    std::vector<size_t> running_aside;
    for (size_t i = 0; i < steps.size(); ++i) {
        const Step& step = steps[i];
        const bool begins_again = i > 0 && step.phase < steps[i - 1].phase;
        const auto must_wait_for = [&](size_t earlier) {
            return begins_again || disturbs(steps[earlier], step) || disturbs(step, steps[earlier]);
        };
        std::ranges::copy_if(running_aside, std::back_inserter(predecessors[i]), must_wait_for);
        if (last_in_line) predecessors[i].push_back(*last_in_line);

        if (step.is_aside && !begins_again) {
            running_aside.push_back(i);
        } else {
            std::erase_if(running_aside, must_wait_for);
            last_in_line = i;
        }
    }
    return predecessors;
}

}  // namespace lamina
