#include <lamina/framework/core/registry.h>
#include <lamina/framework/kernel/kernel.h>

#include <algorithm>

namespace lamina {
namespace {

bool matches(std::span<const PatternPart> pattern, std::span<const Node> nodes) {
    if (pattern.empty()) return nodes.empty();
    const PatternPart& part = pattern.front();
    for (size_t taken = 0;; ++taken) {
        if (taken >= part.least && matches(pattern.subspan(1), nodes.subspan(taken))) return true;
        if (taken == part.most || taken == nodes.size() || !part.accepts(*nodes[taken].op)) return false;
    }
}

// In the order of preference.
std::vector<const KernelEntry*> candidates(const Execution& execution) {
    const bool libraries_first = execution.kernels == Kernels::Library;
    const auto& registry = Registry<KernelEntry>::instance();

    std::vector<const KernelEntry*> entries;
    for (const std::string& name : registry.names()) {
        const KernelEntry* entry = registry.find(name);
        // On the CPU every operator has Eigen code, which counts as a library's.
        const bool displaces_eigen = entry->device == Device::Cpu && entry->origin == Origin::Lamina;
        if (libraries_first && displaces_eigen) continue;
        if (entry->device == execution.device || entry->device == Device::Auto) entries.insert(entries.begin(), entry);
    }
    std::ranges::stable_partition(
        entries, [&](const KernelEntry* entry) { return (entry->origin == Origin::Library) == libraries_first; });
    return entries;
}

}  // namespace

void register_kernel(std::string name, KernelEntry entry) {
    Registry<KernelEntry>::instance().add(std::move(name), std::move(entry));
}

std::unique_ptr<Kernel> choose_kernel(const std::vector<Node>& chain, PlanBuilder& plan) {
    const Execution& execution = plan.context().execution();
    if (execution.kernels == Kernels::Reference) return nullptr;

    const std::vector<const KernelEntry*> entries = candidates(execution);
    Match match{execution.kernels == Kernels::Auto ? chain : std::vector{chain.front()}, plan};
    for (; !match.nodes.empty(); match.nodes.pop_back())
        for (const KernelEntry* entry : entries)
            if (matches(entry->pattern, match.nodes) && entry->supports(match)) return entry->make(match);
    return nullptr;
}

}  // namespace lamina
