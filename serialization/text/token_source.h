#pragma once

#include <lamina/serialization/byte_reader.h>
#include <lamina/serialization/data_file.h>
#include <lamina/serialization/text/corpus.h>

namespace lamina {

/// What the options, the description and a trained model say of some text.
struct TextRequest {
    std::string name;  ///< Of the file.
    const Blueprint& blueprint;
    const DataOptions& options;

    TokenUnit unit = TokenUnit::Character;
    Index length = 0;  ///< 0 leaves it to the data.
    Index most_ids = 0;
    std::string column{};
    std::string target{};
    const TextEncoding* stored = nullptr;
};

/// Samples that are passages of a corpus.
class TokenSource : public DataSource {
protected:
    /// How a default network is trained.
    struct Regimen {
        Index batch_size;
        Index wanted_steps;
        Index least_epochs;
        Index most_epochs;
        double validation_split;
    };

    explicit TokenSource(const TextRequest& request);

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] TokenUnit unit() const { return encoding_.vocabulary.unit(); }
    [[nodiscard]] const TextEncoding& encoding() const { return encoding_; }
    [[nodiscard]] Corpus& corpus() { return corpus_; }

    void warn(const std::string& finding) const;

    /// Keeps a trained model's vocabulary, and otherwise fits one to those passages. Leaves the outputs open.
    [[nodiscard]] Fit fit_to(std::span<const Corpus::Passage> passages, Index length) const;

    /// The whole corpus under the model's vocabulary. Throws unless the network takes that.
    [[nodiscard]] std::vector<std::int32_t> ids_for(const Model& model) const;

    /// A description with those layers, on an embedding named "embedding", and the "data" block that says all this.
    /// A length of 0 is left to the data.
    [[nodiscard]] Json described(const Json& layers, Index length, const Regimen& regimen) const;

private:
    std::string name_;
    TextEncoding encoding_;
    bool is_fitted_;
    Index most_ids_;
    std::function<void(const std::string&)> warn_;
    Corpus corpus_;
};

/// Each sample is a stretch of the text, and its targets are the tokens one place later.
std::unique_ptr<DataSource> open_plain_text(ByteReader bytes, const TextRequest& request);

/// Each sample is a row's text, and its target is the row's class.
std::unique_ptr<DataSource> open_text_column(ByteReader bytes, const TextRequest& request);

}  // namespace lamina
