#include <lamina/framework/core/fail.h>
#include <lamina/serialization/table/cell.h>
#include <lamina/serialization/table/column_checks.h>
#include <lamina/serialization/table/row_encoder.h>
#include <lamina/serialization/table/table_roles.h>
#include <lamina/serialization/text/token_source.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace lamina {
namespace {

class TextColumn final : public TokenSource {
public:
    TextColumn(ByteReader bytes, const TextRequest& request)
        : TokenSource(request),
          length_(request.length),
          is_logit_(request.blueprint.task() == Blueprint::Task::YesOrNo) {
        if (request.blueprint.task() == Blueprint::Task::Values)
            fail("texts are classified, so the loss must be cross_entropy or binary_cross_entropy");
        Table table = read(std::move(bytes), request);
        const bool has_targets = table.columns.size() > target;
        if (has_targets) choose_classes(table, request);
        list_samples(table, has_targets);
        if (request.blueprint.classes.empty()) warn_of_lone_class();
    }

    [[nodiscard]] Index size() const override { return std::ssize(passages_); }
    [[nodiscard]] std::vector<std::int32_t> sample_classes() const override { return targets_; }
    [[nodiscard]] std::string label(Index sample) const override { return fmt::format("line {}", lines_.at(sample)); }

    [[nodiscard]] std::string summary() const override {
        return fmt::format("Predicting {} ({} classes) from the {}s in {}", shown(encoding().target), classes_.size(),
                           to_string(unit()), shown(encoding().column));
    }

    [[nodiscard]] Json default_description() const override {
        const auto with_lengths = [](const char* source) { return Json::array({source, "embedding:lengths"}); };
        const Json layers{
            {{"type", "dropout"}, {"name", "blurred"}, {"rate", 0.3}},
            {{"type", "gru"},
             {"name", "context"},
             {"from", with_lengths("blurred")},
             {"units", 64},
             {"bidirectional", true},
             {"return_sequences", true}},
            {{"type", "global_pool"}, {"name", "gist"}, {"from", with_lengths("context")}, {"method", "max"}},
            {{"type", "dropout"}, {"name", "dropout"}, {"rate", 0.3}},
            {{"type", "dense"}, {"name", "head"}, {"units", "auto"}}};
        return described(layers, length_,
                         {.batch_size = size() < 10'000 ? 32 : 128,
                          .wanted_steps = 2000,
                          .least_epochs = 4,
                          .most_epochs = 30,
                          .validation_split = size() < 50 ? 0 : 0.15});
    }

    [[nodiscard]] Fit fit(SampleSpan training) const override {
        std::vector<Corpus::Passage> passages(training.size());
        std::ranges::transform(training, passages.begin(), [&](std::int32_t sample) { return passages_.at(sample); });
        if (passages.empty()) fail("{}: there are no training samples to fit to", name());
        const Index length = length_ > 0 ? length_ : usual_length(passages);
        for (Corpus::Passage& passage : passages) passage.count = std::min(passage.count, length);

        Fit fit = fit_to(passages, length);
        fit.widths.outputs = is_logit_ ? 1 : std::ssize(classes_);
        fit.classes = classes_;
        return fit;
    }

    [[nodiscard]] Dataset dataset(const Model& model) const override {
        const std::vector<std::int32_t> ids = ids_for(model);
        const Index length = model.network.graph().inputs()[0].shape[0];
        if (const Shape scores = model.network.output_shape(); scores.rank() != 1)
            fail("{}: the network must score a whole text, but gives {}; pool its steps with a global_pool", name(),
                 to_string(scores));
        Dataset data(Tensor::uninitialized({size(), length}, DataType::I32));
        auto place = data.inputs[0].values.values<std::int32_t>().begin();
        for (const auto [first, count] : passages_) {
            const Index kept = std::min(count, length);
            place = std::fill_n(std::copy_n(ids.begin() + first, kept, place), length - kept, padding_id);
        }

        if (!targets_.empty()) {
            if (model.classes != classes_) fail("{}: the model has other classes; open the table for it", name());
            data.targets = Tensor::from({size()}, targets_);
            if (is_logit_) data.targets = Tensor::copy_of(data.targets.reshaped({size(), 1}), DataType::F32);
        }
        check_dataset(data, model, name(), targets_.empty() ? "" : name());
        return data;
    }

private:
    // The columns of the table that is read.
    static constexpr size_t text = 0;
    static constexpr size_t target = 1;

    static Table read(ByteReader bytes, const TextRequest& request) {
        if (request.target.empty()) fail("name the column of classes with --target");
        if (request.target == request.column) fail("{} cannot be both the text and the target", shown(request.target));
        CsvFile file(std::move(bytes), {request.column, request.target});
        check_encoding(file.header());

        const Targets wanted = request.options.targets;
        const bool is_present = std::ranges::count(file.header().names, request.target) > 0;
        CsvRequest columns{.columns = {{request.column, CsvRequest::Kind::Text}}};
        if (!request.stored || wanted == Targets::Required || (wanted == Targets::IfPresent && is_present))
            columns.columns.push_back({request.target, CsvRequest::Kind::Text});
        Table table = std::move(file).read(columns);
        if (table.rows() == 0) fail("there are no rows below the header");
        for (size_t column = 0; column < table.columns.size(); ++column) check_encoding(table, column);
        return table;
    }

    void choose_classes(Table& table, const TextRequest& request) {
        const Table::Column& column = table.columns[target];
        classes_ = request.blueprint.classes;
        if (!classes_.empty()) return;
        merge_spellings(table, target, [&](const std::string& finding) { warn(finding); });
        classes_ = sorted_classes(column);
        if (classes_.size() < 2) fail("the target {} has fewer than two classes", shown(column.name));
        if (names_rows(table, target))
            fail("the target {} differs in most rows, so it holds no classes; are --text and --target swapped?",
                 shown(column.name));
        if (is_logit_ && classes_.size() > 2)
            fail("the target {} has {} classes, and binary_cross_entropy takes two; use cross_entropy",
                 shown(column.name), classes_.size());
    }

    void list_samples(const Table& table, bool has_targets) {
        // Equal texts are split once. A missing one is empty.
        std::vector<Corpus::Passage> distinct;
        for (const std::string& cell : table.columns[text].categories) distinct.push_back(corpus().add(cell));
        distinct.emplace_back();

        const TableEncoding classified{.targets = {{.name = encoding().target, .classes = Names(classes_)}}};
        const RowEncoder encoder = has_targets ? RowEncoder::for_targets(table, classified, 0) : RowEncoder();
        Index first_gap = 0;
        for (Index row = 0; row < table.rows(); ++row) {
            const float* const cells = table.row(row);
            if (has_targets && std::isnan(cells[target])) {
                if (first_gap == 0) first_gap = table.line(row);
                continue;
            }
            float number = 0;
            encoder.encode(cells, &number);
            if (has_targets) targets_.push_back(static_cast<std::int32_t>(number));
            passages_.push_back(distinct[table.columns[text].category_of(cells[text])]);
            lines_.push_back(table.line(row));
        }
        if (passages_.empty()) fail("the target {} is empty in every row", shown(encoding().target));
        if (first_gap > 0)
            warn(fmt::format("line {}: the target is missing; {} of {} samples are left out for that", first_gap,
                             table.rows() - size(), table.rows()));
    }

    /// Such a class is most often another one, misspelt.
    void warn_of_lone_class() const {
        std::vector<Index> counts(classes_.size());
        for (const std::int32_t number : targets_) ++counts[number];
        const auto lone = std::ranges::find_if(targets_, [&](std::int32_t number) { return counts[number] == 1; });
        if (lone != targets_.end())
            warn(fmt::format("{}: no other row has the class {}; check its spelling", label(lone - targets_.begin()),
                             shown(classes_[*lone])));
    }

    /// One that holds all but the longest few, which would otherwise set the cost of every sample.
    static Index usual_length(std::vector<Corpus::Passage> passages) {
        constexpr Index longest = 512;
        const auto usual = passages.begin() + std::ssize(passages) * 98 / 100;
        std::ranges::nth_element(passages, usual, {}, &Corpus::Passage::count);
        return std::min(round_up(std::max<Index>(usual->count, 1), 8), longest);
    }

    Index length_;
    bool is_logit_;
    std::vector<std::string> classes_;

    // For each sample.
    std::vector<Corpus::Passage> passages_;
    std::vector<Index> lines_;
    std::vector<std::int32_t> targets_;
};

}  // namespace

std::unique_ptr<DataSource> open_text_column(ByteReader bytes, const TextRequest& request) {
    return std::make_unique<TextColumn>(std::move(bytes), request);
}

}  // namespace lamina
