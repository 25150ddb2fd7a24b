#pragma once

#include <lamina/framework/core/fields.h>
#include <lamina/serialization/text/vocabulary.h>

#include <optional>

namespace lamina {

/// How text becomes token ids. A trained model keeps it.
struct TextEncoding {
    Vocabulary vocabulary{};

    // The columns of a table whose texts are classified. Both are empty for a model of plain text.
    std::string column{};
    std::string target{};

    static TextEncoding from_JSON(const Json& json);
    [[nodiscard]] Json to_JSON() const;
};

/// How to use text: a description's "data" block. What is not set is inferred, or taken from the model.
struct TextOptions {
    std::string column{};  ///< Of a table. Without one, the file is plain text.
    std::optional<TokenUnit> tokens{};
    Index length = 0;           ///< Tokens in a sample.
    Index vocabulary_size = 0;  ///< The most ids.

    bool operator==(const TextOptions&) const = default;
};

}  // namespace lamina
