#include <lamina/framework/core/fail.h>
#include <lamina/framework/schedule/schedule.h>

#include <algorithm>

namespace lamina {
namespace {

/// How many steps a tensor outlives a step that uses it. Reusing an aside step's memory at once means waiting for it.
/// But steps in line that make large tensors fill the GPU anyway, and gain more from memory that is still in the cache.
Index grace_after(const Step& step, const TensorView& tensor, const Step& maker) {
    constexpr Index large_bytes = Index{8} << 20;
    return step.is_aside && (maker.is_aside || tensor.bytes() < large_bytes) ? 16 : 0;
}

}  // namespace

TensorRef Schedule::declare(const TensorView& view) {
    Entry& entry = entries_.emplace_back(Entry{view});
    entry_of_[&entry.view] = &entry;
    return &entry.view;
}

TensorRef Schedule::tensor(const Shape& shape, DataType type) {
    if (shape.size() > max_elements)
        throw TooLarge(
            fmt::format("a tensor shaped {} is over the limit of {} elements", to_string(shape), max_elements),
            "use a smaller batch");
    return declare({nullptr, shape, type, device_});
}

TensorRef Schedule::part_of(TensorRef tensor, Index first, Index count) {
    void* const data = static_cast<std::byte*>(tensor->data) + first * size_of(tensor->type);
    return &parts_.emplace_back(TensorView{data, {count}, tensor->type, tensor->device});
}

Schedule::Entry* Schedule::owner_of(TensorRef tensor) const {
    const auto found = entry_of_.find(tensor);
    if (found == entry_of_.end()) return nullptr;
    Entry* entry = found->second;
    while (entry->owner) entry = entry->owner;
    return entry;
}

void Schedule::share(TensorRef view, TensorRef source) {
    Entry* entry = owner_of(view);
    Entry* owner = owner_of(source);
    entry->owner = owner;
    owner->pinned = owner->pinned || entry->pinned;
}

void Schedule::pin(TensorRef tensor) { owner_of(tensor)->pinned = true; }

void Schedule::find_lifetimes() {
    const auto use = [&](TensorRef tensor, Index step) {
        Entry* entry = owner_of(tensor);
        if (!entry) return;
        Lifetime& lifetime = entry->lifetime;
        const Index first = entry->used() ? lifetime.first : step;
        const Index last =
            std::min(step + grace_after(steps_[step], entry->view, steps_[first]), std::ssize(steps_) - 1);
        lifetime = {entry->view.bytes(), first, std::max(lifetime.last, last)};
    };

    for (Entry& entry : entries_)
        if (entry.pinned && !entry.owner) entry.lifetime = {entry.view.bytes(), 0, std::ssize(steps_)};

    for (Index i = 0; i < std::ssize(steps_); ++i) {
        const Step& step = steps_[i];
        for (const TensorRef tensor : step.reads) {
            if (const Entry* entry = owner_of(tensor); entry && !entry->used())
                fail("kernel '{}' reads a tensor that no earlier step writes", step.kernel);
            use(tensor, i);
        }
        for (const TensorRef tensor : step.writes) use(tensor, i);
        use(step.scratch, i);
    }
}

// Under each of the names by which the step reads that memory.
bool Schedule::may_overwrite(const Step& step, const Entry* owner) const {
    return std::ranges::all_of(step.reads, [&](TensorRef read) {
        return owner_of(read) != owner || std::ranges::find(step.overwritable, read) != step.overwritable.end();
    });
}

void Schedule::reuse_in_place() {
    for (Index i = 0; i < std::ssize(steps_); ++i)
        for (const TensorRef written : steps_[i].writes) {
            Entry* result = owner_of(written);
            if (!result || result->pinned || result->lifetime.first != i) continue;
            for (const TensorRef input : steps_[i].overwritable) {
                Entry* dying = owner_of(input);
                if (!dying || dying->lifetime.last != i || dying->view.type != written->type ||
                    dying->view.size() != written->size() || !may_overwrite(steps_[i], dying))
                    continue;
                // One step past this one at least, so that no second result takes the same memory.
                dying->lifetime.last = std::max(result->lifetime.last, i + 1);
                result->owner = dying;
                break;
            }
        }
}

void Schedule::lay_out(const Poisoner& poisoner) {
    find_lifetimes();
    reuse_in_place();

    std::vector<Entry*> owners;
    std::vector<Lifetime> lifetimes;
    for (Entry& entry : entries_) {
        if (entry.owner || !entry.used() || entry.view.empty()) continue;
        owners.push_back(&entry);
        lifetimes.push_back(entry.lifetime);
    }

    const MemoryLayout layout = plan_memory(lifetimes, Tensor::alignment);
    for (size_t i = 0; i < owners.size(); ++i) owners[i]->offset = layout.offsets[i];
    bytes_ = layout.bytes;
    if (poisoner) poison_dead_memory(poisoner, owners);
}

void Schedule::poison_dead_memory(const Poisoner& poisoner, const std::vector<Entry*>& owners) {
    std::vector<Step> poisoned;
    const auto poison = [&](Index step, Phase phase, Index Lifetime::* boundary) {
        for (const Entry* entry : owners)
            if (!entry->pinned && entry->lifetime.*boundary == step)
                poisoned.push_back({.kernel = "poison",
                                    .writes = {&entry->view},
                                    .run = [poisoner, entry] { poisoner(entry->view); },
                                    .phase = phase});
    };
    for (Index i = 0; i < std::ssize(steps_); ++i) {
        const Phase phase = steps_[i].phase;
        poison(i, phase, &Lifetime::first);
        poisoned.push_back(std::move(steps_[i]));
        poison(i, phase, &Lifetime::last);
    }
    steps_ = std::move(poisoned);
}

void Schedule::borrow(TensorRef tensor, void* data) {
    const Entry* owner = owner_of(tensor);
    if (!data) data = arena_ + owner->offset;
    if (tensor->data == data) return;
    for (Entry& entry : entries_)
        if (owner_of(&entry.view) == owner) entry.view.data = data;
}

void Schedule::place(void* arena) {
    arena_ = static_cast<std::byte*>(arena);
    for (Entry& entry : entries_)
        if (const Entry* owner = owner_of(&entry.view); owner->used() && !entry.view.empty())
            entry.view.data = arena_ + owner->offset;
}

}  // namespace lamina
