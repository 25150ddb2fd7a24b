#include <lamina/framework/schedule/ordering.h>
#include <lamina/framework/tensor/overlap.h>

#include <algorithm>

namespace lamina {
namespace {

bool touches(const Step& step, TensorRef tensor) {
    const auto meets = [&](TensorRef other) { return tensor && other && overlap(*tensor, *other); };
    return meets(step.scratch) || std::ranges::any_of(step.reads, meets) || std::ranges::any_of(step.writes, meets);
}

bool disturbs(const Step& writer, const Step& other) {
    return touches(other, writer.scratch) ||
           std::ranges::any_of(writer.writes, [&](TensorRef tensor) { return touches(other, tensor); });
}

bool contest(const Step& a, const Step& b) { return disturbs(a, b) || disturbs(b, a); }

bool share_a_layer(const Step& a, const Step& b) {
    return std::ranges::find_first_of(a.layers, b.layers) != a.layers.end();
}

}  // namespace

std::vector<std::vector<size_t>> find_predecessors(std::span<const Step> steps) {
    std::vector<std::vector<size_t>> predecessors(steps.size());
    std::vector<size_t> line;
    std::vector<size_t> asides;
    std::vector<size_t> joined_by(steps.size(), steps.size());  // The first step in line that waits for an aside one.

    for (size_t i = 0; i < steps.size(); ++i) {
        const Step& step = steps[i];
        const bool begins_again = i > 0 && step.phase < steps[i - 1].phase;
        const bool is_aside = step.is_aside && !begins_again;

        auto in_line = line.rbegin();
        while (is_aside && line.rend() - in_line > 1 && !contest(step, steps[*in_line]) &&
               !share_a_layer(step, steps[*in_line]))
            ++in_line;
        if (!line.empty()) predecessors[i].push_back(*in_line);

        for (const size_t aside : asides) {
            const bool has_ended = !line.empty() && joined_by[aside] <= *in_line;
            if (has_ended || !(begins_again || contest(step, steps[aside]))) continue;
            predecessors[i].push_back(aside);
            if (!is_aside) joined_by[aside] = i;
        }

        if (begins_again) line = asides = {};
        (is_aside ? asides : line).push_back(i);
    }
    return predecessors;
}

}  // namespace lamina
