#pragma once

#include <lamina/cpu/product/product.h>

namespace lamina::cpu {

/// A product cut into a part for each thread that is worth waking.
class Division {
public:
    struct Part {
        Product product;
        Index row;  ///< Where its result lies in the whole.
        Index column;
        Index layer;  ///< Which piece of the depth it sums.
    };

    /// Only the sizes and layouts of the product matter. The depth is cut into `most_layers` at most.
    Division(const Product& product, Index threads, Index most_layers = 1);

    [[nodiscard]] Index count() const { return across_ * down_ * layers_; }
    [[nodiscard]] Index layers() const { return layers_; }
    [[nodiscard]] Part part(const Product& product, Index position) const;

private:
    Index down_ = 1;
    Index across_ = 1;
    Index layers_ = 1;
};

}  // namespace lamina::cpu
