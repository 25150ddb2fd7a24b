#include <lamina/framework/core/fail.h>
#include <lamina/serialization/text/token_source.h>

#include <nlohmann/json.hpp>

#include <algorithm>

namespace lamina {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// Such a network learns to copy its targets from its input, scores well, and generates nonsense.
void refuse_looking_ahead(const Network& network) {
    for (const Layer& layer : network.layers())
        for (const auto& op : layer.operators())
            if (const std::string_view setting = op->causal_setting(); !setting.empty())
                fail("layer '{}' sees the later tokens, which it is to predict; give it {}", layer.name(), setting);
}

class PlainText final : public TokenSource {
public:
    PlainText(ByteReader bytes, const TextRequest& request) : TokenSource(request), length_(request.length) {
        read(bytes.read_at_most(max_elements));
        if (!bytes.read_at_most(1).empty()) fail("the text is over the limit of {} bytes", max_elements);

        constexpr Index fewest_samples = 50;
        if (length_ == 0) length_ = std::clamp<Index>(tokens_ / fewest_samples, 8, unit() == TokenUnit::Word ? 48 : 96);
        if (size() < 1)
            fail("a sample takes {} {}s, and there are only {}; give more text", length_ + 1, to_string(unit()),
                 tokens_);
    }

    [[nodiscard]] Index size() const override { return (tokens_ - 1) / length_; }
    [[nodiscard]] bool in_time_order() const override { return true; }

    [[nodiscard]] std::string summary() const override {
        return fmt::format("Predicting the next {0} in plain text of {1} {0}s, {2} at a time", to_string(unit()),
                           tokens_, length_);
    }

    [[nodiscard]] std::string label(Index sample) const override {
        return fmt::format("line {}", std::ranges::upper_bound(line_starts_, sample * length_) - line_starts_.begin());
    }

    [[nodiscard]] Json default_description() const override {
        const Json layers{{{"type", "lstm"},
                           {"name", "memory"},
                           {"units", 256},
                           {"layers", tokens_ < 2'000'000 ? 1 : 2},
                           {"return_sequences", true}},
                          {{"type", "dropout"}, {"name", "dropout"}, {"rate", 0.1}},
                          {{"type", "dense"}, {"name", "head"}, {"units", "auto"}}};
        Json description = described(layers, length_,
                                     {.batch_size = size() < 2000 ? 16 : 64,
                                      .wanted_steps = 3000,
                                      .least_epochs = 3,
                                      .most_epochs = 50,
                                      .validation_split = size() < 20 ? 0 : 0.1});
        description["training"]["clipping"] = {{"norm", 1}};
        return description;
    }

    [[nodiscard]] Fit fit(SampleSpan training) const override {
        std::vector<Corpus::Passage> passages;
        passages.reserve(training.size());
        for (const Index sample : training) {
            // A sample's last target is the next one's first token, and must not count twice.
            const bool follows = !passages.empty() &&
                                 passages.back().first + passages.back().count > sample * length_ &&
                                 passages.back().first < sample * length_;
            if (follows) --passages.back().count;
            passages.push_back({sample * length_, length_ + 1});
        }
        Fit fit = fit_to(passages, length_);
        fit.widths.outputs = fit.widths.vocabulary;
        return fit;
    }

    [[nodiscard]] Dataset dataset(const Model& model) const override {
        const std::vector<std::int32_t> ids = ids_for(model);
        const auto from = [&](Index first) {
            return Tensor::copy_of(TensorView::of(ids.data() + first, {size(), length_}), DataType::I32);
        };
        const Shape scores = model.network.output_shape();
        if (scores.rank() != 2 || scores[0] != length_)
            fail(R"({}: the network must score each of {} tokens, but gives {}; does a layer lack "return_sequences"?)",
                 name(), length_, to_string(scores));
        within(name(), [&] { refuse_looking_ahead(model.network); });
        Dataset data(from(0), from(1));
        check_dataset(data, model, name(), name());
        return data;
    }

private:
    void read(std::string_view text) {
        while (!text.empty()) {
            // Files that were joined have one each.
            if (text.starts_with(byte_order_mark)) {
                text.remove_prefix(byte_order_mark.size());
                continue;
            }
            const size_t end = std::min(text.find_first_of("\r\n"), text.size() - 1);
            const std::string_view line = text.substr(0, end + (text.substr(end).starts_with("\r\n") ? 2 : 1));
            line_starts_.push_back(tokens_);
            tokens_ += within(fmt::format("line {}", line_starts_.size()), [&] { return corpus().add(line).count; });
            text.remove_prefix(line.size());
        }
    }

    Index length_;
    Index tokens_ = 0;
    std::vector<Index> line_starts_;
};

}  // namespace

std::unique_ptr<DataSource> open_plain_text(ByteReader bytes, const TextRequest& request) {
    return std::make_unique<PlainText>(std::move(bytes), request);
}

}  // namespace lamina
