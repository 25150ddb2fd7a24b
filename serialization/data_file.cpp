#include <lamina/framework/core/fail.h>
#include <lamina/framework/core/placement.h>
#include <lamina/framework/data/split.h>
#include <lamina/serialization/array_source.h>
#include <lamina/serialization/data_file.h>
#include <lamina/serialization/images/image_source.h>
#include <lamina/serialization/table/table_source.h>
#include <lamina/serialization/text/text_source.h>

namespace lamina {

void print_warning(const std::string& message) {
    if (placement().rank == 0) fmt::print(stderr, "Warning: {}\n", message);
}

std::unique_ptr<DataSource> open_data(const Path& path, const Blueprint& blueprint, const DataOptions& options) {
    const bool has_pictures = takes_images(path, blueprint);
    if (!has_pictures && options.images != ImageOptions{})
        fail("{}: there is no folder of pictures here, which the options for images need", path.string());
    const auto bytes = [&] { return within(path.string(), [&] { return ByteReader::open_gzip(path); }); };
    if (!has_pictures && is_text(path, blueprint, options))
        return open_text(bytes(), path.string(), blueprint, options);
    if (options.text != TextOptions{}) fail("{}: this is no text; leave out the options for text", path.string());
    if (!has_pictures && is_table(path, blueprint, options))
        return open_table(bytes(), path.string(), blueprint, options);
    if (!options.table.target.empty()) fail("{}: only a table has columns; leave out --target", path.string());
    return has_pictures ? open_images(path, blueprint, options) : open_arrays(path, blueprint, options);
}

Dataset load_dataset(const Path& path, const Model& model, const DataOptions& options) {
    return open_data(path, Blueprint::of(model), options)->take_dataset(model);
}

Dataset load_dataset(const Path& path, Model& model, const DataOptions& options) {
    if (model.preprocessing) return load_dataset(path, std::as_const(model), options);
    const std::unique_ptr<DataSource> data = open_data(path, Blueprint::of(model), options);
    DataSource::Fit fit = data->fit(in_order(data->size()));
    const std::vector<std::string> classes = model.classes;
    model.preprocessing = std::move(fit.preprocessing);
    if (classes.empty()) model.classes = std::move(fit.classes);
    try {
        return data->take_dataset(model);
    } catch (...) {
        // Data that were refused must not decide what the next ones mean.
        model.preprocessing.reset();
        model.classes = classes;
        throw;
    }
}

}  // namespace lamina
