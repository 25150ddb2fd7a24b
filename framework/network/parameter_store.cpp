#include <lamina/framework/core/fail.h>
#include <lamina/framework/device/context.h>
#include <lamina/framework/network/parameter_store.h>
#include <lamina/framework/network/saved_tensors.h>
#include <lamina/framework/operator/derived_weights.h>

#include <algorithm>
#include <iterator>
#include <map>

namespace lamina {
namespace {

using Entry = ParameterStore::Entry;

// Keeps every tensor on Tensor::alignment, also in a 16-bit copy.
constexpr Index aligned_elements = Tensor::alignment / 2;

TensorView view_of(const Entry& entry, const TensorView& buffer) {
    return buffer.slice(entry.offset, entry.spec.shape.size()).reshaped(entry.spec.shape);
}

}  // namespace

ParameterStore::ParameterStore(const std::vector<Layer>& layers, const Execution& execution,
                               const ParameterStore* original)
    : derived_weights_(original ? original->derived_weights_ : std::make_shared<DerivedWeights>()) {
    for (size_t i = 0; i < layers.size(); ++i) add_entries(layers[i], i);
    lay_out(execution, original);
    link_parameters_and_states();
    for (const Layer& layer : layers)
        for (const auto& op : layer.operators()) op->link_derived_weights(*derived_weights_);
}

void ParameterStore::note_change() const { derived_weights_->note_change(); }

void ParameterStore::add_entries(const Layer& layer, size_t number) {
    for (const auto& op : layer.operators())
        for (const bool is_state : {false, true}) {
            size_t position = 0;
            for (const TensorSpec& spec : is_state ? op->state_specs() : op->parameter_specs())
                entries_.push_back({layer.name() + "." + spec.name, spec, op.get(), position++, is_state, number});
        }

    const auto find = [&](const Operator* op, size_t position) {
        return std::ranges::find_if(entries_, [&](const Entry& entry) {
            return entry.op == op && entry.position == position && !entry.is_state;
        });
    };
    for (const Layer::Tie& tie : layer.ties())
        find(tie.op, tie.position)->owner = find(tie.owner, tie.owner_position) - entries_.begin();
}

void ParameterStore::lay_out(const Execution& execution, const ParameterStore* original) {
    std::vector<std::pair<DataType, bool>> kinds;  // Each group's type, and whether it is frozen.
    std::vector<Index> sizes;
    Index state_size = 0;
    for (Entry& entry : entries_) {
        if (entry.owner) {
            entry.group = entries_[*entry.owner].group;
            entry.offset = entries_[*entry.owner].offset;
            continue;
        }
        if (!entry.is_state) {
            const std::pair kind{resolve(entry.spec.type, execution), entry.op->is_frozen()};
            entry.group = static_cast<size_t>(std::ranges::find(kinds, kind) - kinds.begin());
            if (entry.group == kinds.size()) kinds.push_back(kind);
            sizes.resize(kinds.size());
        }
        Index& size = entry.is_state ? state_size : sizes[entry.group];
        entry.offset = size;
        size += round_up(entry.spec.shape.size(), aligned_elements);
        if (size > max_elements) fail("the network is over the limit of {} parameters", max_elements);
    }

    if (original) {
        groups_ = original->groups_;
        states_ = original->states_;
        return;
    }
    const DataType wide = resolve(Element::Wide, execution.precision);
    states_ = Tensor::zeros({state_size}, wide, execution.device);
    for (size_t i = 0; i < kinds.size(); ++i) {
        const auto [type, is_frozen] = kinds[i];
        const Tensor master = Tensor::zeros({sizes[i]}, wide, execution.device);
        groups_.push_back(
            {master, type == wide ? master : Tensor::zeros({sizes[i]}, type, execution.device), is_frozen});
    }
}

void ParameterStore::link_parameters_and_states() {
    struct Links {
        std::vector<TensorView> masters, working, states;
    };
    std::map<Operator*, Links> links;
    for (const Entry& entry : entries_) {
        Links& views = links[entry.op];
        if (entry.is_state) {
            views.states.push_back(view_of(entry, states_));
        } else {
            views.masters.push_back(view_of(entry, groups_[entry.group].master));
            views.working.push_back(view_of(entry, groups_[entry.group].working));
        }
    }
    for (const auto& [op, views] : links) {
        op->link_parameters(views.masters, views.working);
        op->link_states(views.states);
    }
}

std::vector<Tensor> ParameterStore::make_gradients() const {
    std::vector<Tensor> gradients;
    gradients.reserve(groups_.size());
    for (const Group& group : groups_)
        gradients.push_back(Tensor::zeros(group.working.shape, group.working.type, group.working.device));
    return gradients;
}

void ParameterStore::link_gradients(const std::vector<Tensor>& gradients) {
    if (std::ranges::equal(gradients, linked_gradients_, {}, &Tensor::data)) return;

    std::map<Operator*, std::vector<TensorView>> links;
    tied_gradients_.resize(entries_.size());
    for (size_t i = 0; i < entries_.size(); ++i) {
        const Entry& entry = entries_[i];
        if (entry.is_state) continue;
        const TensorView gradient = view_of(entry, gradients[entry.group]);
        if (entry.owner && tied_gradients_[i].empty()) tied_gradients_[i] = Tensor::zeros_like(gradient);
        links[entry.op].push_back(entry.owner ? tied_gradients_[i] : gradient);
    }
    for (const auto& [op, views] : links) op->link_gradients(views);

    linked_gradients_.clear();
    for (const Tensor& gradient : gradients) linked_gradients_.push_back(gradient.data);
}

NamedTensors ParameterStore::saved(const std::function<TensorRef(const Entry&)>& buffer_of) const {
    NamedTensors named;
    for (const SavedTensor& tensor : saved_tensors(entries_)) {
        if (!buffer_of(*tensor.parts.front())) continue;
        named.push_back({tensor.name, Tensor::uninitialized(tensor.shape, states_.type)});
        tensor.for_each_part(named.back().tensor, [&](const Entry& entry, const TensorView& part) {
            copy_as_saved(view_of(entry, *buffer_of(entry)), part, entry.spec);
        });
    }
    return named;
}

NamedTensors ParameterStore::get_weights() const {
    wait_for_writer();
    return saved([&](const Entry& entry) { return entry.is_state ? &states_ : &groups_[entry.group].master; });
}

NamedTensors ParameterStore::get_gradients(const std::vector<Tensor>& gradients) const {
    return saved([&](const Entry& entry) {
        return entry.is_state || entry.op->is_frozen() ? nullptr : &gradients[entry.group];
    });
}

void ParameterStore::set_weights(const NamedTensors& weights) {
    const std::vector<SavedTensor> tensors = saved_tensors(entries_);
    const std::map<std::string, Tensor> by_name = match_weights(weights, entries_, tensors);
    wait_for_users();
    for (const SavedTensor& tensor : tensors)
        tensor.for_each_part(by_name.at(tensor.name), [](const Entry& entry, const TensorView& part) {
            const Tensor values = as_in_memory(part, entry.spec);
            entry.is_state ? copy(values, entry.op->state(entry.position))
                           : entry.op->set_parameter(entry.position, values);
        });
}

Index ParameterStore::bytes() const {
    Index total = states_.bytes();
    for (const Group& group : groups_)
        total += group.master.bytes() + (group.working.data == group.master.data ? 0 : group.working.bytes());
    return total;
}

std::vector<TensorView> ParameterStore::buffers() const {
    wait_for_users();
    note_change();  // Callers may write to them.
    std::vector<TensorView> views;
    for (const Group& group : groups_) {
        views.push_back(group.master);
        if (group.working.data != group.master.data) views.push_back(group.working);
    }
    std::ranges::copy(states(), std::back_inserter(views));
    return views;
}

std::vector<TensorView> ParameterStore::states() const {
    std::vector<TensorView> views;
    for (const Entry& entry : entries_)
        if (entry.is_state) views.push_back(view_of(entry, states_));
    return views;
}

void ParameterStore::note_user(const std::shared_ptr<Context>& user) const {
    const std::scoped_lock lock(users_->mutex);
    std::erase_if(users_->contexts, [](const std::weak_ptr<Context>& context) { return context.expired(); });
    users_->contexts.push_back(user);
}

void ParameterStore::wait_for_users(const Context* writer) const {
    const std::scoped_lock lock(users_->mutex);
    for (const std::weak_ptr<Context>& context : users_->contexts)
        if (const std::shared_ptr<Context> user = context.lock(); user && user.get() != writer) user->synchronize();
}

void ParameterStore::wait_for_writer(const Context* reader) const {
    if (const std::shared_ptr<Context> writer = writer_.lock(); writer && writer.get() != reader) writer->synchronize();
    // A user who writes through a view tells no one.
    derived_weights_->compare_watched();
}

}  // namespace lamina
