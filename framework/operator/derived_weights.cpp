#include <lamina/framework/operator/derived_weights.h>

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

}  // namespace lamina
