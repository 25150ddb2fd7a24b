#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/parallel.h>
#include <lamina/framework/core/spelling.h>
#include <lamina/serialization/table/cell.h>
#include <lamina/serialization/table/default_network.h>
#include <lamina/serialization/table/row_encoder.h>
#include <lamina/serialization/table/table_fit.h>
#include <lamina/serialization/table/table_roles.h>
#include <lamina/serialization/table/table_source.h>

#include <nlohmann/json.hpp>
#include <sys/mman.h>

#include <algorithm>
#include <cmath>

namespace lamina {
namespace {

/// A stretch of rows, counted from a sample's own.
struct Rows {
    Index first;
    Index count;
};

/// One tensor of a Dataset, and how each sample's part of it is made.
struct Destination {
    RowEncoder encoder;
    Rows rows;
    Tensor values;
};

/// Small pages are those that the table has just freed. Huge ones would be new, and can take far longer to arrive.
void use_huge_pages(const TensorView& tensor, bool are_wanted) {
    constexpr Index least_bytes = Index{16} << 20U;
    // Only a hint, which the kernel may decline.
    if (tensor.bytes() >= least_bytes)
        std::ignore =
            ::madvise(tensor.data, static_cast<size_t>(tensor.bytes()), are_wanted ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

class TableSource final : public DataSource {
public:
    TableSource(std::string name, RoledTable read, RowEncoder::Warn warn)
        : name_(std::move(name)), read_(std::move(read)), warn_(std::move(warn)) {
        list_samples();
    }

    [[nodiscard]] Index size() const override { return std::ssize(sample_rows_); }
    [[nodiscard]] bool in_time_order() const override { return encoding().window > 0; }
    [[nodiscard]] Index overlap() const override { return encoding().horizon - 1; }
    [[nodiscard]] std::string label_heading() const override { return in_time_order() ? "after" : ""; }

    [[nodiscard]] std::string summary() const override {
        Names targets;
        for (const TableEncoding::Target& target : encoding().targets) {
            const std::string kind =
                target.classes.empty() ? "a value" : fmt::format("{} classes", target.classes.size());
            targets.push_back(fmt::format("{} ({})", shown(target.name), kind));
        }
        const auto is_text = [&](const auto& input) {
            return table().columns[table().position_of(input.name)].is_text;
        };
        const Index inputs = std::ssize(encoding().inputs);
        const Index texts = std::ranges::count_if(encoding().inputs, is_text);
        return fmt::format("Predicting {} from {} column{}: {} of numbers and {} of categories", join(targets), inputs,
                           inputs == 1 ? "" : "s", inputs - texts, texts);
    }

    [[nodiscard]] std::string label(Index sample) const override {
        return fmt::format("line {}", table().line(sample_rows_.at(sample)));
    }

    [[nodiscard]] std::vector<std::int32_t> sample_classes() const override {
        if (!read_.has_targets || encoding().targets.size() > 1 || encoding().targets[0].classes.empty()) return {};
        require_cells();
        const RowEncoder encoder = within(name_, [&] { return RowEncoder::for_targets(table(), encoding(), 0); });
        std::vector<std::int32_t> classes;
        classes.reserve(sample_rows_.size());
        for (const Index row : sample_rows_) {
            float number = 0;
            encoder.encode(table().row(row + target_rows().first), &number);
            classes.push_back(static_cast<std::int32_t>(number));
        }
        return classes;
    }

    [[nodiscard]] Json default_description() const override {
        Json description = default_table_description(encoding(), size());
        description["data"] = read_.options.to_JSON();
        return description;
    }

    [[nodiscard]] Fit fit(SampleSpan training) const override {
        const TableEncoding fitted = fitted_encoding(training);
        Fit fit{.preprocessing = {.inputs = {{.byte_scale = 1}}}, .widths = {.inputs = {fitted.input_shape()}}};
        fit.preprocessing.table = fitted;
        for (size_t output = 0; output < fitted.outputs.size(); ++output)
            fit.widths.named_outputs[fitted.outputs[output]] = fitted.output_width(output);
        if (fitted.outputs.empty()) fit.widths.outputs = fitted.output_width(0);
        if (fitted.targets.size() == 1) fit.classes = fitted.targets[0].classes;
        return fit;
    }

    [[nodiscard]] Dataset dataset(const Model& model) const override {
        return encode(model, [](Index /*row*/) {});
    }

    [[nodiscard]] Dataset take_dataset(const Model& model) override {
        return encode(model, [this](Index row) {
            is_taken_ = true;
            read_.table.release_before(row);
        });
    }

private:
    [[nodiscard]] const Table& table() const { return read_.table; }
    [[nodiscard]] const TableEncoding& encoding() const { return read_.encoding; }

    // A sample's own row is the last of its window.
    [[nodiscard]] Rows input_rows() const {
        return in_time_order() ? Rows{1 - encoding().window, encoding().window} : Rows{0, 1};
    }
    [[nodiscard]] Rows target_rows() const { return in_time_order() ? Rows{1, encoding().horizon} : Rows{0, 1}; }

    void require_cells() const {
        if (is_taken_) fail("{}: take_dataset has freed the table's cells; open it again", name_);
    }

    /// Rows at the end whose targets are all blank are the future, and no history to forecast from.
    [[nodiscard]] Index rows_of_history() const {
        std::vector<size_t> series;
        for (const TableEncoding::Target& target : encoding().targets)
            if (std::ranges::count(encoding().inputs, target.name, &TableEncoding::Input::name) > 0)
                series.push_back(table().position_of(target.name));
        if (series.empty()) return table().rows();
        const auto blanks_in = [&](Index row) {
            return std::ranges::count_if(series, [&](size_t column) { return std::isnan(table().row(row)[column]); });
        };
        Index rows = table().rows();
        while (rows > 0 && blanks_in(rows - 1) == std::ssize(series)) --rows;
        if (!warn_) return rows;

        Index gap = 0;
        while (gap < rows && blanks_in(gap) == 0) ++gap;
        if (gap < rows)
            warn_(fmt::format("line {}: a target is blank, so the forecasts just after it rest on a guess",
                              table().line(gap)));
        if (rows < table().rows())
            warn_(fmt::format("line {}: the targets are blank from here on, so the last forecast starts here",
                              table().line(rows)));
        return rows;
    }

    /// Each row with a whole window behind it and, if the table has targets, with all of its own.
    void list_samples() {
        std::vector<size_t> targets;
        for (const TableEncoding::Target& target : encoding().targets)
            if (read_.has_targets) targets.push_back(table().position_of(target.name));
        const auto [ahead, steps] = read_.has_targets ? target_rows() : Rows{0, 1};
        const Index last_step = ahead + steps - 1;
        const Index first = last_step - input_rows().first;
        const Index rows = in_time_order() && !read_.has_targets ? rows_of_history() : table().rows();
        if (rows <= first) fail("a sample takes {} rows, and there are only {}", first + 1, rows);

        sample_rows_.reserve(static_cast<size_t>(table().rows()));
        std::optional<Index> first_gap;
        for (Index row = 0, complete_rows = 0; row < rows; ++row) {
            const float* const cells = table().row(row);
            const bool has_gap = std::ranges::any_of(targets, [&](size_t column) { return std::isnan(cells[column]); });
            complete_rows = has_gap ? 0 : complete_rows + 1;
            if (has_gap && !first_gap) first_gap = table().line(row);
            if (row >= first && complete_rows >= steps)
                sample_rows_.push_back(static_cast<std::int32_t>(row - last_step));
        }
        if (sample_rows_.empty()) fail("no sample has all its targets");
        if (const Index dropped = rows - first - size(); dropped > 0 && warn_)
            warn_(fmt::format("line {}: a target is missing; {} of {} samples are left out for that",
                              first_gap.value_or(0), dropped, dropped + size()));
    }

    [[nodiscard]] TableEncoding fitted_encoding(SampleSpan training) const {
        TableEncoding fitted = encoding();
        if (read_.has_fitted_inputs && read_.has_fitted_targets) return fitted;
        require_cells();
        if (training.empty()) fail("{}: there are no training samples to fit to", name_);

        std::vector<bool> is_chosen(static_cast<size_t>(table().rows()));
        for (const std::int32_t sample : training) {
            const auto own = is_chosen.begin() + sample_rows_.at(sample);
            std::fill(own + input_rows().first, own + target_rows().first + target_rows().count, true);
        }
        const std::vector<TableEncoding::Input> columns = fit_columns(table(), is_chosen);
        for (TableEncoding::Input& input : fitted.inputs)
            if (!read_.has_fitted_inputs) input = columns[table().position_of(input.name)];
        for (TableEncoding::Target& target : fitted.targets)
            target.scaling = columns[table().position_of(target.name)].scaling;
        return fitted;
    }

    /// The inputs, and then the targets of each output.
    [[nodiscard]] std::vector<Destination> destinations_for(const TableEncoding& used) const {
        if (used.window != encoding().window || used.horizon != encoding().horizon)
            fail("the table was opened for another window; open it for this model");
        // Held-out rows of the training file have new text as a matter of course.
        const RowEncoder::Warn warn = read_.has_fitted_inputs ? warn_ : nullptr;
        std::vector<Destination> destinations{{RowEncoder::for_inputs(table(), used, warn), input_rows(),
                                               Tensor::uninitialized(used.input_shape().batched(size()))}};
        for (size_t output = 0; read_.has_targets && output < used.output_count(); ++output) {
            RowEncoder encoder = RowEncoder::for_targets(table(), used, output);
            const Shape shape{size(), encoder.width() * target_rows().count};
            destinations.push_back({std::move(encoder), target_rows(), Tensor::uninitialized(shape)});
        }
        return destinations;
    }

    void fill(const Destination& destination, Index first, Index count) const {
        const RowEncoder& encoder = destination.encoder;
        const Rows rows = destination.rows;
        float* const start = destination.values.values<float>().data();
        const Index width = encoder.width() * rows.count;
        parallel_for(count, width, [&](Index begin, Index end) {
            for (Index sample = first + begin; sample < first + end; ++sample)
                for (Index row = 0; row < rows.count; ++row)
                    encoder.encode(table().row(sample_rows_[sample] + rows.first + row),
                                   start + sample * width + row * encoder.width());
        });
    }

    /// `pass` hears of the first row that is still needed, so that the table can shrink as the tensors fill.
    Dataset encode(const Model& model, const std::function<void(Index)>& pass) const {
        constexpr Index wave_values = Index{1} << 21U;
        require_cells();
        if (!model.preprocessing || !model.preprocessing->table) fail("{}: the model is not fitted to a table", name_);
        const TableEncoding& used = *model.preprocessing->table;
        const std::vector<Destination> destinations = within(name_, [&] { return destinations_for(used); });

        const Index wave = divide_up(wave_values, used.input_shape().size());
        use_huge_pages(destinations.front().values, false);
        for (Index first = 0; first < size(); first += wave) {
            pass(sample_rows_[first] + input_rows().first);
            for (const Destination& destination : destinations)
                fill(destination, first, std::min(wave, size() - first));
        }
        pass(table().rows());
        use_huge_pages(destinations.front().values, true);  // The kernel merges them while training runs.

        Dataset data(destinations.front().values);
        for (size_t output = 0; output + 1 < destinations.size(); ++output) {
            Tensor targets = destinations[output + 1].values;
            if (used.targets[output].has_scores()) targets = Tensor::copy_of(targets.reshaped({size()}), DataType::I32);
            if (used.outputs.empty())
                data.targets = targets;
            else
                data.output_targets.push_back({used.outputs[output], targets});
        }
        check_dataset(data, model, name_, read_.has_targets ? name_ : "");
        return data;
    }

    std::string name_;
    RoledTable read_;
    RowEncoder::Warn warn_;
    std::vector<std::int32_t> sample_rows_;
    bool is_taken_ = false;
};

}  // namespace

bool is_table(const Path& path, const Blueprint& blueprint, const DataOptions& options) {
    const std::string extension = extension_of(extension_of(path) == ".gz" ? path.stem() : path);
    const auto is_among = [&](std::initializer_list<std::string_view> extensions) {
        return std::ranges::find(extensions, extension) != extensions.end();
    };
    if (is_among({".csv", ".tsv", ".tab", ".txt"})) return true;
    if (is_among({".npy", ".npz", ".safetensors"})) return false;
    const Json* const settings = blueprint.data_settings();
    return !options.table.target.empty() || (settings && settings->contains("target")) ||
           (blueprint.preprocessing && blueprint.preprocessing->table);
}

std::unique_ptr<DataSource> open_table(ByteReader bytes, const std::string& name, const Blueprint& blueprint,
                                       const DataOptions& options) {
    DataOptions named = options;
    if (options.warn) named.warn = [name, warn = options.warn](const std::string& text) { warn(name + ": " + text); };
    return within(name, [&] {
        return std::make_unique<TableSource>(name, read_with_roles(std::move(bytes), blueprint, named), named.warn);
    });
}

}  // namespace lamina
