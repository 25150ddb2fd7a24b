#include <lamina/framework/operator/derived_weights.h>

#include <algorithm>
#include <cstring>

namespace lamina {

void DerivedWeights::Copy::refresh() {
    const std::scoped_lock lock(mutex_);
    const std::uint64_t wanted = all_.revision_;
    if (revision_ == wanted) return;
    if (memory_.empty()) memory_ = Tensor::uninitialized({bytes_}, DataType::U8);
    fill_(memory_.data);
    revision_ = wanted;
}

std::shared_ptr<DerivedWeights::Copy> DerivedWeights::find(const void* source, const std::string& layout, Index bytes,
                                                           Fill fill) {
    const std::scoped_lock lock(mutex_);
    std::weak_ptr<Copy>& known = copies_[{source, layout}];
    std::shared_ptr<Copy> copy = known.lock();
    if (!copy) known = copy = std::make_shared<Copy>(*this, bytes, std::move(fill));
    return copy;
}

bool DerivedWeights::Watched::has_changed() const {
    return std::memcmp(values.data, snapshot.data, values.bytes()) != 0;
}

void DerivedWeights::watch(const TensorView& parameter) {
    if (parameter.device != Device::Cpu) return;
    const std::scoped_lock lock(mutex_);
    // Asking again must not hide what has been written meanwhile.
    if (const auto known = watched_.find(&parameter);
        known != watched_.end() && known->second.values.data == parameter.data)
        return;
    watched_.insert_or_assign(&parameter, Watched{parameter, Tensor::copy_of(parameter, parameter.type)});
    watches_ = true;
}

void DerivedWeights::compare_watched() {
    if (!watches_) return;
    {
        const std::shared_lock lock(mutex_);
        if (std::ranges::none_of(watched_, [](const auto& entry) { return entry.second.has_changed(); })) return;
    }
    const std::scoped_lock lock(mutex_);
    for (const auto& [parameter, watched] : watched_) {
        if (!watched.has_changed()) continue;
        std::memcpy(watched.snapshot.data, watched.values.data, watched.values.bytes());
        note_change();
    }
}

}  // namespace lamina
