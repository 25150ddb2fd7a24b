#pragma once

#include <lamina/framework/schedule/memory_planner.h>
#include <lamina/framework/schedule/step.h>

#include <deque>
#include <unordered_map>
#include <vector>

namespace lamina {

/// The steps of a plan, and the tensors that it places in the arena by their lifetimes.
class Schedule {
public:
    explicit Schedule(Device device) : device_(device) {}

    /// Takes no memory unless a step lists it.
    TensorRef tensor(const Shape& shape, DataType type);
    TensorRef scratch(Index bytes) { return declare({nullptr, {bytes}, DataType::U8, device_}); }

    /// Makes `view` another name for the memory of `source`.
    void share(TensorRef view, TensorRef source);

    /// Keeps a tensor whole throughout, for the caller to read or write between phases.
    void pin(TensorRef tensor);
    [[nodiscard]] bool is_pinned(TensorRef tensor) const { return owner_of(tensor)->pinned; }

    /// Whether the tensor is one of this schedule's.
    [[nodiscard]] bool holds(TensorRef tensor) const { return entry_of_.contains(tensor); }

    void add(Step step) { steps_.push_back(std::move(step)); }

    /// Fills a tensor with NaN.
    using Poisoner = std::function<void(const TensorView&)>;

    /// After the last step: decides the offsets. With a poisoner, adds steps that spoil dead memory.
    void lay_out(const Poisoner& poisoner);

    /// Points the tensors into an arena of at least `bytes()`.
    void place(void* arena);

    /// Points a pinned tensor, and all that share its memory, elsewhere; or with null, back into the arena.
    void borrow(TensorRef tensor, void* data);
    [[nodiscard]] bool are_shared(TensorRef a, TensorRef b) const { return owner_of(a) == owner_of(b); }

    /// A run of the elements of a tensor from outside the arena.
    TensorRef part_of(TensorRef tensor, Index first, Index count);

    [[nodiscard]] Index bytes() const { return bytes_; }
    [[nodiscard]] const std::vector<Step>& steps() const { return steps_; }
    [[nodiscard]] std::vector<Step>& steps() { return steps_; }

private:
    struct Entry {
        TensorView view;
        Entry* owner = nullptr;  ///< The tensor whose memory this one uses, if not its own.
        bool pinned = false;
        Lifetime lifetime{.first = -1};
        Index offset = 0;

        [[nodiscard]] bool used() const { return lifetime.first >= 0; }
    };

    TensorRef declare(const TensorView& view);

    /// The entry that owns the tensor's memory; null for a tensor from outside the arena.
    [[nodiscard]] Entry* owner_of(TensorRef tensor) const;

    void find_lifetimes();
    void reuse_in_place();
    [[nodiscard]] bool may_overwrite(const Step& step, const Entry* owner) const;
    void poison_dead_memory(const Poisoner& poisoner, const std::vector<Entry*>& owners);

    Device device_;
    std::deque<Entry> entries_;
    std::deque<TensorView> parts_;
    std::unordered_map<TensorRef, Entry*> entry_of_;
    std::vector<Step> steps_;
    Index bytes_ = 0;
    std::byte* arena_ = nullptr;
};

}  // namespace lamina
