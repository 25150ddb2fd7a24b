#pragma once

#include <lamina/framework/core/fields.h>
#include <lamina/framework/data/dataset.h>
#include <lamina/serialization/images/read_picture.h>

#include <optional>

namespace lamina {

/// How a model sees pictures. It is saved with the model, whose input gives their size.
struct ImageSettings {
    Framing framing = Framing::Crop;
    PictureTransform transform{};

    void fields(Fields& fields);

    /// Keeps the values of the keys that are absent. `path` locates the object in error messages.
    void read(const Json& json, std::string path);
    [[nodiscard]] Json to_JSON() const;
};

/// Choices for a folder of pictures, which override a description's.
struct ImageOptions {
    std::optional<Index>
        size{};  ///< The height and width of the input, if there is no description or it leaves that open.
    std::optional<bool> flip{};
    std::optional<double> crop{};
    bool stream = false;  ///< Decodes in each pass even if the pictures would fit in memory.

    bool operator==(const ImageOptions&) const = default;
};

}  // namespace lamina
