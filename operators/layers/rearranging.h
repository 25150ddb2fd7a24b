#pragma once

#include <lamina/framework/network/layer.h>
#include <lamina/operators/rearrangement/resize_op.h>
#include <lamina/operators/rearrangement/tiling_ops.h>

#include <string>

namespace lamina {

struct Flatten {
    std::string activation{};

    static constexpr auto type = "flatten";
    static void fields(Fields& /*fields*/) {}
    static void build(Layer& layer);
};

/// Keeps the elements in the order of memory.
struct Reshape {
    Axes shape{};  ///< Of one sample. One extent may be -1, for whatever fits.
    std::string activation{};

    static constexpr auto type = "reshape";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

/// Joins along the last axis.
struct Concat {
    std::string activation{};

    static constexpr auto type = "concat";
    static void fields(Fields& /*fields*/) {}
    static void build(Layer& layer);
};

/// One entry of each sample's first axis.
struct Slice {
    Index index = 0;  ///< If negative, from the end.
    std::string activation{};

    static constexpr auto type = "slice";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

/// `count` entries of one of a sample's axes, `step` apart, from `start` on.
struct Narrow {
    Index axis = 0;
    Index start = 0;
    Index count = 0;
    Index step = 1;
    std::string activation{};

    static constexpr auto type = "narrow";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

/// Changes the height and width of images.
struct Resize {
    Axes size{};
    double scale = 0;  ///< Instead of a size: multiplies each side, which is then rounded down.
    ResizeMethod method = ResizeMethod::Nearest;
    bool align_corners = false;
    std::string activation{};

    static constexpr auto type = "resize";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

/// Cuts images into tiles, each of which becomes a sample.
struct ShapeToBatch {
    Axes tile{};
    Axes stride{};  ///< By default, the tile's size.
    Overhang overhang = Overhang::Auto;
    std::string activation{};

    static constexpr auto type = "shape_to_batch";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

/// Adds such tiles into images again.
struct BatchToShape {
    Axes size{};    ///< Of the images.
    Axes stride{};  ///< By default, the tile's size.
    Overhang overhang = Overhang::Auto;
    std::string activation{};

    static constexpr auto type = "batch_to_shape";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

void register_rearranging_layers();

}  // namespace lamina
