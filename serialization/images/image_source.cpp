#include <lamina/framework/core/fail.h>
#include <lamina/serialization/images/image_classes.h>
#include <lamina/serialization/images/image_network.h>
#include <lamina/serialization/images/image_source.h>
#include <lamina/serialization/images/picture_set.h>
#include <lamina/serialization/picture_file.h>

#include <nlohmann/json.hpp>

#include <algorithm>

namespace lamina {
namespace {

bool is_folder_or_picture(const Path& path) {
    std::error_code unknown;
    return is_picture_path(path) || std::filesystem::is_directory(path, unknown) ||
           (std::filesystem::is_regular_file(path, unknown) && holds_picture(path));
}

/// Those of a trained model, then those of the description's "data" block, then the options.
ImageSettings settings_for(const Blueprint& blueprint, const ImageOptions& options) {
    constexpr double default_crop = 0.125;
    ImageSettings settings;
    if (!blueprint.description) settings.transform.crop = default_crop;
    if (blueprint.preprocessing && blueprint.preprocessing->images) settings = *blueprint.preprocessing->images;
    if (const Json* block = blueprint.data_settings()) within(blueprint.origin, [&] { settings.read(*block, "data"); });
    settings.transform.flip = options.flip.value_or(settings.transform.flip);
    settings.transform.crop = options.crop.value_or(settings.transform.crop);
    return settings;
}

bool leaves_normalization_open(const Blueprint& blueprint) {
    const Json* block = blueprint.data_settings();
    return !blueprint.preprocessing && !(block && (block->contains("mean") || block->contains("deviation")));
}

Shape shape_for(const ImageFiles& files, const Blueprint& blueprint, const DataOptions& options) {
    if (blueprint.input_names().size() > 1)
        fail("the network has {} inputs, and pictures can feed only one", blueprint.input_names().size());
    const std::optional<Index> size = options.images.size;
    const std::optional<Shape> given = blueprint.input_shape();
    const Shape shape = given ? *given : suitable_shape(files, size);
    within("the network's input", [&] { check_picture_shape(shape); });
    if (size && (shape[0] != *size || shape[1] != *size))
        fail("the network's input is shaped {}, so pictures cannot have a size of {}", to_string(shape), *size);
    return shape;
}

/// Pictures beside the classes' folders, such as a preview of the data set, belong to none.
void skip_loose_pictures(ImageFiles& files, const DataOptions& options) {
    const auto loose =
        std::ranges::stable_partition(files.names, [](const auto& name) { return !class_of(name).empty(); });
    if (loose.empty() || loose.size() == files.names.size()) return;
    if (options.warn)
        options.warn(fmt::format("{}: skipped what is in no class's folder: {}", files.folder.string(),
                                 some_of({loose.begin(), loose.end()})));
    files.names.erase(loose.begin(), loose.end());
}

class ImageSource final : public DataSource {
public:
    ImageSource(const Path& path, const Blueprint& blueprint, const DataOptions& options)
        : path_(path),
          files_(ImageFiles::find(path, options.warn)),
          settings_(settings_for(blueprint, options.images)),
          stored_(blueprint.preprocessing),
          fits_normalization_(leaves_normalization_open(blueprint)),
          task_(blueprint.task()) {
        if (options.targets == Targets::Required) skip_loose_pictures(files_, options);
        const Shape shape = within(path.string(), [&] {
            const auto has_class = [](const std::string& name) { return !class_of(name).empty(); };
            if (options.targets == Targets::Required ||
                (options.targets == Targets::IfPresent && std::ranges::all_of(files_.names, has_class)))
                find_classes(blueprint, options);
            return shape_for(files_, blueprint, options);
        });
        settings_.transform.check(shape.back());
        pictures_ = stream_pictures(files_, shape, settings_.framing);
        if (!options.images.stream && fits_in_memory(pictures_)) pictures_ = decode_all(pictures_);
    }

    [[nodiscard]] Index size() const override { return std::ssize(files_.names); }
    [[nodiscard]] std::vector<std::int32_t> sample_classes() const override { return classes_.of_picture; }
    [[nodiscard]] std::string label(Index sample) const override { return files_.names.at(sample); }
    [[nodiscard]] std::string label_heading() const override { return "file"; }

    [[nodiscard]] std::string summary() const override {
        return fmt::format("Reading {} pictures at {} by {} pixels, {}; the {} classes are {}",
                           shape().back() == 1 ? "grey" : "colour", shape()[1], shape()[0],
                           pictures_.read ? "again in each epoch" : "once", classes_.names.size(),
                           some_of(classes_.names));
    }

    [[nodiscard]] Json default_description() const override {
        Json description = image_network(shape(), size());
        description["data"] = {{"flip", settings_.transform.flip}, {"crop", settings_.transform.crop}};
        return description;
    }

    [[nodiscard]] Fit fit(SampleSpan training) const override {
        Fit fit{.preprocessing = stored_.value_or(Preprocessing{.inputs = {{}}}),
                .widths = {{shape()}, task_ == Blueprint::Task::YesOrNo ? 1 : std::ssize(classes_.names)},
                .classes = classes_.names};
        ImageSettings& settings = fit.preprocessing.images.emplace(settings_);
        if (fits_normalization_) fit_normalization(settings.transform, pictures_, training);
        return fit;
    }

    [[nodiscard]] Dataset dataset(const Model& model) const override {
        const Preprocessing preprocessing =
            model.preprocessing.value_or(Preprocessing::defaults(model.network.graph()));
        Dataset data;
        Dataset::Input& input = data.inputs.emplace_back(pictures_);
        input.scale = preprocessing.inputs.at(0).byte_scale;
        input.pictures = preprocessing.images.value_or(settings_).transform;
        if (!classes_.names.empty()) {
            within(path_.string(), [&] { check_classes(classes_.names, model.network); });
            data.targets = Tensor::from({size()}, classes_.of_picture);
        }
        check_dataset(data, model, path_, data.targets.empty() ? Path() : path_);
        return data;
    }

private:
    [[nodiscard]] Shape shape() const { return pictures_.values.shape.without_first(); }

    void find_classes(const Blueprint& blueprint, const DataOptions& options) {
        if (!options.labels.empty()) fail("the classes of pictures come from their folders, not from a file of labels");
        if (task_ == Blueprint::Task::Values) fail("folders give classes, so the loss must be a cross-entropy");
        classes_ = ImageClasses::of(files_, blueprint.classes);
    }

    Path path_;
    ImageFiles files_;
    ImageSettings settings_;
    std::optional<Preprocessing> stored_;
    bool fits_normalization_;
    Blueprint::Task task_;
    ImageClasses classes_;
    Dataset::Input pictures_;
};

}  // namespace

bool takes_images(const Path& path, const Blueprint& blueprint) {
    return is_folder_or_picture(path) || (blueprint.preprocessing && blueprint.preprocessing->images);
}

std::unique_ptr<DataSource> open_images(const Path& path, const Blueprint& blueprint, const DataOptions& options) {
    if (std::error_code reason; !exists(std::filesystem::status(path, reason)))
        fail("{}: cannot open: {}", path.string(), reason.message());
    if (!is_folder_or_picture(path))
        fail("{}: the model was trained on pictures; give it a JPEG or PNG file, or a folder of them", path.string());
    return std::make_unique<ImageSource>(path, blueprint, options);
}

}  // namespace lamina
