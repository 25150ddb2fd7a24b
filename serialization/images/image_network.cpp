#include <lamina/serialization/images/image_network.h>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <bit>

namespace lamina {
namespace {

constexpr auto outline = R"({
  "version": 1,
  "inputs": {},
  "blocks": {
    "unit": {"parameters": {"filters": null, "stride": 1}, "layers": [
      {"type": "conv2d", "name": "conv", "filters": "$filters", "kernel": 3, "stride": "$stride", "padding": 1, "bias": false},
      {"type": "batch_norm", "name": "norm", "activation": "relu"}]},
    "stage": {"parameters": {"filters": null}, "layers": [
      {"type": "unit", "name": "down", "filters": "$filters", "stride": 2},
      {"type": "unit", "name": "branch", "filters": "$filters"},
      {"type": "add", "name": "sum", "from": ["down", "branch"]}]}
  },
  "layers": [],
  "training": {
    "loss": {"type": "cross_entropy", "label_smoothing": 0.05},
    "optimizer": {"type": "adamw", "learning_rate": 0.003, "weight_decay": 0.05},
    "schedule": {"type": "one_cycle"},
    "validation_split": 0.15
  }
})";

/// Halves the picture until less than 8 pixels are left of its side, so that the last filters see most of it.
Json layers_for(Index side) {
    constexpr Index widest = 256;
    const Index first_stride = side > 48 ? 2 : 1;
    Index filters = 32;
    Json layers = Json::array({{{"type", "unit"}, {"name", "stem"}, {"filters", filters}, {"stride", first_stride}}});
    side = divide_up(side, first_stride);
    do {
        side = divide_up(side, 2);
        filters = std::min(2 * filters, widest);
        layers.push_back({{"type", "stage"}, {"name", fmt::format("stage{}", layers.size())}, {"filters", filters}});
    } while (side >= 8);
    layers.push_back({{"type", "global_pool"}, {"name", "pool"}});
    layers.push_back({{"type", "dense"}, {"name", "head"}, {"units", "auto"}});
    return layers;
}

}  // namespace

Json image_network(const Shape& input, Index pictures) {
    Json description = Json::parse(outline);
    description["inputs"]["image"] = std::vector(input.begin(), input.end());
    description["layers"] = layers_for(std::max(input[0], input[1]));

    // Few pictures need small batches and many epochs to make enough steps.
    description["training"]["batch_size"] = std::clamp<size_t>(std::bit_floor<size_t>(pictures / 32), 16, 128);
    description["training"]["epochs"] = std::clamp<Index>(300'000 / pictures, 10, 30);
    return description;
}

}  // namespace lamina
