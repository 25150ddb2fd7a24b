#pragma once

#include <lamina/cpu/product/product.h>

namespace lamina::cpu {

/// Finished values of a product's result, in a thread's own memory.
struct Block {
    const float* values;
    Index stride;
    Index row;
    Index column;
    Index rows;
    Index columns;
};

/// What takes the result of a product, block by block, in the place of c.
class BlockSink {
public:
    virtual void take(const Block& block) const = 0;

protected:
    ~BlockSink() = default;
};

/// On the calling thread, in blocks that suit its caches. Without a sink, writes c.
void multiply_in_blocks(const Product& product, const BlockSink* sink);

}  // namespace lamina::cpu
