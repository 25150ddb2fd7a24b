#pragma once

// Layers that slide a window along the `rank` axes before the channels: of a sequence, an image or a volume.

#include <lamina/framework/network/layer.h>
#include <lamina/operators/pooling/pool_method.h>

#include <array>
#include <string>

namespace lamina {

template <int rank>
struct Conv {
    Index filters = 0;
    Axes kernel{};
    Axes stride = 1;
    Padding padding{};
    Axes dilation = 1;
    Index groups = 1;  ///< As many as the input's channels makes it depthwise.
    bool bias = true;
    std::string activation{};

    static constexpr auto type = std::array{"conv1d", "conv2d", "conv3d"}[rank - 1];
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

using Conv1d = Conv<1>;
using Conv2d = Conv<2>;
using Conv3d = Conv<3>;

/// The transpose of the convolution with the same settings, so a stride enlarges and padding crops.
template <int rank>
struct ConvTranspose {
    Index filters = 0;
    Axes kernel{};
    Axes stride = 1;
    Padding padding{};
    Axes output_padding = 0;  ///< Further cells at the end of each axis; fewer than the stride.
    Axes dilation = 1;
    Index groups = 1;
    bool bias = true;
    std::string activation{};

    static constexpr auto type = std::array{"conv_transpose1d", "conv_transpose2d", "conv_transpose3d"}[rank - 1];
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

using ConvTranspose1d = ConvTranspose<1>;
using ConvTranspose2d = ConvTranspose<2>;
using ConvTranspose3d = ConvTranspose<3>;

template <int rank>
struct Pool {
    PoolMethod method = PoolMethod::Max;
    Axes window = 2;
    Axes stride{};  ///< By default, the window.
    Padding padding{};
    bool ceil_mode = false;
    bool count_padding = true;
    PoolNan nan = PoolNan::Propagate;
    std::string activation{};

    static constexpr auto type = std::array{"pool1d", "pool2d", "pool3d"}[rank - 1];
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

using Pool1d = Pool<1>;
using Pool2d = Pool<2>;
using Pool3d = Pool<3>;

/// Pools to a given size.
template <int rank>
struct AdaptivePool {
    PoolMethod method = PoolMethod::Average;
    Axes size{};
    PoolNan nan = PoolNan::Propagate;
    std::string activation{};

    static constexpr auto type = std::array{"adaptive_pool1d", "adaptive_pool2d", "adaptive_pool3d"}[rank - 1];
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

using AdaptivePool1d = AdaptivePool<1>;
using AdaptivePool2d = AdaptivePool<2>;
using AdaptivePool3d = AdaptivePool<3>;

/// Reverses the pooling with the same settings. A maximum reads the values and then "<pooling>:winners".
template <int rank>
struct Unpool {
    PoolMethod method = PoolMethod::Max;
    Axes window = 2;
    Axes stride{};  ///< By default, the window.
    Padding padding{};
    bool ceil_mode = false;
    bool count_padding = true;
    Axes size{};  ///< Of the output; by default, that which the windows fill exactly.
    std::string activation{};

    static constexpr auto type = std::array{"unpool1d", "unpool2d", "unpool3d"}[rank - 1];
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

using Unpool1d = Unpool<1>;
using Unpool2d = Unpool<2>;
using Unpool3d = Unpool<3>;

/// Pools over every axis but the last.
struct GlobalPool {
    PoolMethod method = PoolMethod::Average;
    PoolNan nan = PoolNan::Propagate;
    std::string activation{};

    static constexpr auto type = "global_pool";
    void fields(Fields& fields);
    void build(Layer& layer) const;
};

void register_window_layers();

}  // namespace lamina
