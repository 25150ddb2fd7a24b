#pragma once

#include <lamina/operators/rearrangement/index_map_op.h>

namespace lamina {

/// Takes `count` entries of one of a sample's axes, `step` apart, from `start` on.
class NarrowOp final : public IndexMapOp {
public:
    struct Settings {
        Index axis = 0;
        Index start = 0;
        Index count = 1;
        Index step = 1;
    };

    explicit NarrowOp(const Settings& settings) : settings_(settings) {}

    [[nodiscard]] const Settings& settings() const { return settings_; }

    [[nodiscard]] std::string_view type() const override { return "narrow"; }
    [[nodiscard]] bool keeps_samples_apart(bool /*is_training*/) const override { return true; }

protected:
    void fields(Fields& fields) override;
    void configure() override;

private:
    Settings settings_;
};

/// For the operator and its layer alike.
void narrowing_fields(auto& settings, Fields& fields) {
    fields.required("axis", settings.axis, non_negative);
    fields.optional("start", settings.start, non_negative);
    fields.required("count", settings.count, positive_count);
    fields.optional("step", settings.step, positive_count);
}

}  // namespace lamina
