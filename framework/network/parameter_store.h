#pragma once

#include <lamina/framework/network/layer.h>

#include <memory>
#include <mutex>
#include <vector>

namespace lamina {

class Context;

/// The flat buffers that hold a network's parameters and state, and the operators' links into them.
class ParameterStore {
public:
    /// The parameters that kernels read in one type, and that all learn or are all frozen. An update is one pass over a
    /// group.
    struct Group {
        Tensor master;   ///< Of the wide type.
        Tensor working;  ///< What kernels read: the master itself, or a rounded copy.
        bool frozen = false;
    };

    /// A parameter or a state. Those of one name are saved as one tensor, joined along the first axis.
    struct Entry {
        std::string name;  ///< `<layer>.<parameter>`
        TensorSpec spec;
        Operator* op = nullptr;
        size_t position = 0;  ///< Among the operator's parameters, or its states.
        bool is_state = false;
        size_t layer = 0;
        size_t group = 0;
        Index offset = 0;
        std::optional<size_t> owner{};  ///< For a tied parameter, the entry whose values it uses.

        [[nodiscard]] bool is_in(size_t parameter_group) const { return !is_state && group == parameter_group; }
    };

    /// With `original`, the store of the same layers in another network, it uses that one's buffers.
    ParameterStore(const std::vector<Layer>& layers, const Execution& execution,
                   const ParameterStore* original = nullptr);

    /// For plans. Others write through `buffers`.
    [[nodiscard]] const std::vector<Group>& groups() const { return groups_; }
    /// In the order of the layers, and so of the offsets.
    [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
    [[nodiscard]] Index bytes() const;

    /// All the memory of the parameters and the state, to read or write now. Waits until no work on it is queued.
    [[nodiscard]] std::vector<TensorView> buffers() const;
    /// The last of those, which no optimizer sets, such as running statistics. Does not wait.
    [[nodiscard]] std::vector<TensorView> states() const;

    /// For whatever writes to the buffers of the `groups`, so that kernels pack the weights again.
    void note_change() const;

    /// Zeroed buffers laid out like the groups' working copies. A frozen group's is there for kernels that write it
    /// regardless.
    [[nodiscard]] std::vector<Tensor> make_gradients() const;

    /// Points the operators at buffers from `make_gradients`. Costs nothing if they point there already.
    void link_gradients(const std::vector<Tensor>& gradients);

    [[nodiscard]] NamedTensors get_weights() const;
    void set_weights(const NamedTensors& weights);

    /// Of the parameters that learn.
    [[nodiscard]] NamedTensors get_gradients(const std::vector<Tensor>& gradients) const;

    // A GPU works asynchronously. So readers wait for the context that last wrote the weights, and writers for all.
    void note_user(const std::shared_ptr<Context>& user) const;
    void wait_for_users(const Context* writer = nullptr) const;
    void note_writer(const std::shared_ptr<Context>& writer) { writer_ = writer; }
    void wait_for_writer(const Context* reader = nullptr) const;

private:
    void lay_out(const Execution& execution, const ParameterStore* original);
    void link_parameters_and_states();
    void add_entries(const Layer& layer, size_t number);

    /// Each saved tensor, from the buffer that `buffer_of` gives for an entry; or left out, if that is null.
    [[nodiscard]] NamedTensors saved(const std::function<TensorRef(const Entry&)>& buffer_of) const;

    std::vector<Entry> entries_;
    std::vector<Group> groups_;
    Tensor states_;
    std::vector<void*> linked_gradients_;
    std::vector<Tensor> tied_gradients_;  // By entry. A backward pass adds them to their owners' before it ends.
    std::shared_ptr<DerivedWeights> derived_weights_;
    std::weak_ptr<Context> writer_;

    struct Users {
        std::mutex mutex;
        std::vector<std::weak_ptr<Context>> contexts;
    };
    std::unique_ptr<Users> users_ = std::make_unique<Users>();
};

}  // namespace lamina
