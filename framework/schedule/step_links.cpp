#include <lamina/framework/schedule/step_links.h>
#include <lamina/framework/tensor/overlap.h>

#include <algorithm>

namespace lamina {

bool StepLinks::are_same(TensorRef a, TensorRef b) const {
    return a && (a == b || (schedule_.holds(a) && schedule_.are_shared(a, b)));
}

bool StepLinks::lists(const std::vector<TensorRef>& tensors, TensorRef tensor) const {
    return std::ranges::any_of(tensors, [&](TensorRef listed) { return are_same(tensor, listed); });
}

size_t StepLinks::next_user(TensorRef tensor, size_t after) const {
    size_t i = after + 1;
    while (i < steps_.size() && !lists(steps_[i].reads, tensor) && !lists(steps_[i].writes, tensor)) ++i;
    return i;
}

bool StepLinks::is_needed_after(TensorRef tensor, size_t step) const {
    return !schedule_.holds(tensor) || schedule_.is_pinned(tensor) || next_user(tensor, step) < steps_.size();
}

bool StepLinks::commute(size_t a, size_t b) const {
    // Tensors from outside the arena have their addresses already, and may be parts of one another.
    const auto meet = [&](TensorRef x, TensorRef y) {
        return are_same(x, y) || (x && y && x->data && y->data && overlap(*x, *y));
    };
    const auto disturbs = [&](const Step& writer, const Step& other) {
        return std::ranges::find_first_of(writer.writes, other.reads, meet) != writer.writes.end() ||
               std::ranges::find_first_of(writer.writes, other.writes, meet) != writer.writes.end();
    };
    return !disturbs(steps_[a], steps_[b]) && !disturbs(steps_[b], steps_[a]);
}

bool StepLinks::can_reach(size_t moving, size_t other) const {
    for (size_t between = std::min(moving, other) + 1; between < std::max(moving, other); ++between)
        if (!commute(moving, between)) return false;
    return true;
}

}  // namespace lamina
