#include <lamina/framework/kernel/chains.h>

#include <unordered_map>

namespace lamina {

std::vector<std::unique_ptr<Kernel>> cover_with_kernels(std::span<const Node> nodes, const CanFuse& can_fuse,
                                                        const KernelFor& kernel_for) {
    std::unordered_map<TensorRef, std::vector<size_t>> readers;
    for (size_t i = 0; i < nodes.size(); ++i)
        for (const TensorRef input : nodes[i].inputs) readers[input].push_back(i);

    std::vector<bool> claimed(nodes.size());
    const auto chain_from = [&](size_t first) {
        constexpr size_t longest = 32;
        std::vector<size_t> positions{first};
        while (positions.size() < longest) {
            const TensorRef value = nodes[positions.back()].output();
            const std::vector<size_t>& next = readers[value];
            if (next.size() != 1 || claimed[next.front()] || !can_fuse(value, nodes[next.front()])) break;
            positions.push_back(next.front());
        }
        return positions;
    };

    // A fused kernel runs in the place of its last node, by when all that its nodes read is ready.
    std::vector<std::unique_ptr<Kernel>> kernels(nodes.size());
    for (size_t first = 0; first < nodes.size(); ++first) {
        if (claimed[first]) continue;
        std::vector<size_t> positions = chain_from(first);
        std::vector<Node> chain;
        chain.reserve(positions.size());
        for (const size_t position : positions) chain.push_back(nodes[position]);

        std::unique_ptr<Kernel> kernel = kernel_for(chain);
        positions.resize(kernel->nodes().size());
        for (const size_t position : positions) claimed[position] = true;
        kernels[positions.back()] = std::move(kernel);
    }
    std::erase(kernels, nullptr);
    return kernels;
}

}  // namespace lamina
