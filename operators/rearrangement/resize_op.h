#pragma once

#include <lamina/operators/rearrangement/index_map_op.h>

namespace lamina {

enum class ResizeMethod : std::uint8_t { Nearest, Bilinear };

struct Resizing {
    Axes size{};
    double scale = 0;  ///< Instead of a size: multiplies each side, which is then rounded down.
    ResizeMethod method = ResizeMethod::Nearest;
    bool align_corners = false;
};

/// The keys of a Resizing, or of a layer's settings with the same members.
template <class Settings>
void resizing_fields(Settings& settings, Fields& fields) {
    fields.optional("size", settings.size, positive_count);
    if (settings.scale != 0 || fields.child("scale")) fields.optional("scale", settings.scale, non_negative);
    fields.choice("method", settings.method, {"nearest", "bilinear"});
    fields.optional("align_corners", settings.align_corners);
}

/// Changes the height and width of channels-last images.
class ResizeOp final : public IndexMapOp {
public:
    explicit ResizeOp(Resizing resizing = {}) : resizing_(std::move(resizing)) {}

    [[nodiscard]] std::string_view type() const override { return "resize"; }
    [[nodiscard]] bool keeps_samples_apart(bool /*is_training*/) const override { return true; }

protected:
    void fields(Fields& fields) override { resizing_fields(resizing_, fields); }
    void configure() override;

private:
    Resizing resizing_;
};

}  // namespace lamina
