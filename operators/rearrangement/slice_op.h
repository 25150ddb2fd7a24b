#pragma once

#include <lamina/operators/rearrangement/index_map_op.h>

namespace lamina {

/// Takes one entry of each sample's first axis. A negative index counts from the end.
class SliceOp final : public IndexMapOp {
public:
    explicit SliceOp(Index index = 0) : index_(index) {}

    [[nodiscard]] std::string_view type() const override { return "slice"; }
    [[nodiscard]] bool keeps_samples_apart(bool /*is_training*/) const override { return true; }

protected:
    void fields(Fields& fields) override { fields.required("index", index_); }
    void configure() override;

private:
    Index index_;
};

}  // namespace lamina
