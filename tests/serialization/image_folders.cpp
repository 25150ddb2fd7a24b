#include <lamina/lamina.h>

#include "support/catch.h"
#include "support/device.h"
#include "support/temporary_folder.h"

#include <nlohmann/json.hpp>

namespace lamina::test {
namespace {

namespace fs = std::filesystem;
using Strings = std::vector<std::string>;

class Photos : public TemporaryFolder {
public:
    void add(const Path& name, std::uint8_t level, Index height = 8, Index width = 8, Index channels = 3) const {
        Picture picture = Picture::black(height, width, channels);
        std::ranges::fill(picture.pixels, level);
        make_folders((path() / name).parent_path());
        write_picture(path() / name, picture);
    }

    std::unique_ptr<DataSource> open(const Blueprint& blueprint = {}, const ImageOptions& images = {},
                                     Targets targets = Targets::Required) {
        const auto warn = [this](const std::string& message) { warnings += message + '\n'; };
        return open_data(path(), blueprint, {.targets = targets, .warn = warn, .images = images});
    }

    std::string warnings;
};

Strings labels_of(const DataSource& data) {
    Strings labels;
    for (Index sample = 0; sample < data.size(); ++sample) labels.push_back(data.label(sample));
    return labels;
}

Shape input_of(const DataSource& data) {
    return fit_model({}, data, {}, execution()).network.graph().inputs()[0].shape;
}

/// A network whose output is what it is given.
Blueprint mirror(const Json& data = Json::object()) {
    return Blueprint::from_JSON(
        {{"inputs", {{"image", {1, 2, 1}}}}, {"layers", {{{"type", "flatten"}}}}, {"data", data}});
}

}  // namespace

TEST_CASE("A folder's pictures are found among its strays") {
    Photos photos;
    for (const char* name : {"dog/b.JPG", "dog/2019/a.jpeg", "dog park/c.png", "cat/d.png", "cat/e.png", "preview.png",
                             ".thumbnails/f.png", "cat/._d.png", "__MACOSX/cat/d.png"})
        photos.add(name, 100);
    fs::rename(photos / "cat/d.png", photos / "cat/really a PNG.jpg");
    fs::rename(photos / "cat/e.png", photos / "cat/no extension");
    fs::create_directory_symlink(photos.path(), photos / "dog/loop");
    for (const char* name : {"cat/Thumbs.db", "cat/.DS_Store", "cat/notes.txt", "dog/phone.HEIC"})
        photos.write(name, "?");

    const auto data = photos.open();
    CHECK(labels_of(*data) ==
          Strings{"cat/no extension", "cat/really a PNG.jpg", "dog park/c.png", "dog/2019/a.jpeg", "dog/b.JPG"});
    CHECK(fit_model({}, *data).classes == Strings{"cat", "dog", "dog park"});
    CHECK(data->sample_classes() == std::vector{0, 0, 2, 1, 1});
    CHECK_THAT(photos.warnings, mentions("neither JPEG nor PNG: cat/notes.txt, dog/phone.HEIC\n"));
    CHECK_THAT(photos.warnings, mentions("no class's folder: preview.png\n"));
    CHECK(photos.open({}, {}, Targets::Ignored)->size() == 6);
}

TEST_CASE("Classes are the model's, or else the folders in order") {
    Photos photos;
    for (const char* name : {"10/a.png", "9/a.png"}) photos.add(name, 100);
    CHECK(fit_model({}, *photos.open()).classes == Strings{"9", "10"});
    CHECK(photos.open({.classes = {"10", "x", "9"}})->sample_classes() == std::vector{0, 2});
    CHECK_THROWS_WITH(photos.open({.classes = {"9", "11"}}), mentions("unknown class '10'"));
}

TEST_CASE("A folder that is not one of classes is refused") {
    const auto error_of = [](const Strings& names) {
        Photos photos;
        for (const std::string& name : names) photos.add(name, 100);
        return photos.open();
    };
    CHECK_THROWS_WITH(error_of({}), mentions("no JPEG or PNG files"));
    CHECK_THROWS_WITH(error_of({"a.png", "b.png"}), mentions("a subfolder for each class"));
    CHECK_THROWS_WITH(error_of({"all/cat/a.png", "all/dog/a.png"}), mentions("all the pictures are in 'all'"));
    CHECK_THROWS_WITH(error_of({"train/cat/a.png", "test/cat/a.png"}), mentions("look like data sets"));
    CHECK_THROWS_WITH(error_of({"Training/cat/a.png", "Testing/cat/a.png"}), mentions("look like data sets"));
    CHECK_THROWS_WITH(error_of({"seg_train/cat/a.png", "seg_test/cat/a.png"}), mentions("look like data sets"));
    CHECK_THROWS_WITH(error_of({"cat/a.png", "caf\xe9/a.png"}), mentions("not UTF-8"));
}

TEST_CASE("Every corrupt picture is named", "[device]") {
    Photos photos;
    for (const char* name : {"cat/a.jpg", "dog/a.jpg"}) photos.add(name, 100);
    photos.write("cat/cut.jpg", photos.read("cat/a.jpg").substr(0, 300));
    photos.write("dog/empty.png", "");
    fs::create_symlink("gone.png", photos / "dog/link.png");
    CHECK_THROWS_WITH(photos.open(),
                      mentions("cat/cut.jpg: ") && mentions("dog/empty.png: ") && mentions("dog/link.png: "));

    const auto data = photos.open(mirror({{"mean", 0}}), {.stream = true});
    const Model model = fit_model(mirror(), *data, {}, execution());
    CHECK_THROWS_WITH(predict(model.network, data->dataset(model)), mentions("cat/cut.jpg: "));
}

TEST_CASE("The default input suits the pictures") {
    Photos photos;
    for (const char* name : {"a/1.png", "b/1.png"}) photos.add(name, 100, 20, 28, 1);
    CHECK(input_of(*photos.open()) == Shape{20, 28, 1});
    for (const char* name : {"a/1.png", "b/1.png"}) photos.add(name, 100, 300, 400);
    CHECK(input_of(*photos.open()) == Shape{64, 85, 3});
    photos.add("b/2.png", 100, 500, 200, 1);
    CHECK(input_of(*photos.open()) == Shape{64, 64, 3});
    CHECK(input_of(*photos.open({}, {.size = 100})) == Shape{100, 100, 3});
    CHECK_THROWS_WITH(photos.open(mirror(), {.size = 100}), mentions("cannot have a size of 100"));
}

TEST_CASE("Normalisation is fitted to the training pictures alone, and saved", "[device]") {
    Photos photos;
    photos.add("a/1.png", 50);
    photos.add("a/2.png", 250, 30, 11);
    photos.add("b/1.png", 150, 5, 5, 1);
    const bool stream = GENERATE(false, true);
    const TemporaryFolder out;
    save_model(out / "m.safetensors",
               fit_model(mirror(), *photos.open(mirror({{"flip", true}}), {.stream = stream}), std::vector{0, 2}));

    const Model model = load_model(out / "m.safetensors", execution());
    CHECK(model.preprocessing->images->transform.flip);
    const auto seen = [&](const Path& path) {
        return predict(model.network, load_dataset(path, model)).to_vector<double>();
    };
    CHECK_THAT(seen(photos.path()), Catch::Matchers::Approx(std::vector<double>{-1, -1, 3, 3, 1, 1}));
    CHECK_THAT(seen(photos / "a/2.png"), Catch::Matchers::Approx(std::vector<double>{3, 3}));

    CHECK_THROWS_WITH(seen(out / "absent"), mentions("absent: cannot open") && !mentions("remove"));
    write_npy(out / "x.npy", Tensor::zeros({1, 2}, DataType::U8));
    CHECK_THROWS_WITH(seen(out / "x.npy"), mentions("trained on pictures"));
}

TEST_CASE("A description's data block sets the normalisation") {
    Photos photos;
    for (const char* name : {"a/1.png", "b/1.png"}) photos.add(name, 255);
    const Blueprint blueprint = mirror({{"mean", 0.5}, {"deviation", 0.25}});
    const auto data = photos.open(blueprint);
    const Model model = fit_model(blueprint, *data, {}, execution());
    CHECK(predict(model.network, data->dataset(model)).to_vector<double>().at(0) == Approx(2));

    // As with weights from elsewhere, which come without preprocessing.
    const Model unfitted = blueprint.build(execution());
    CHECK(predict(unfitted.network, load_dataset(photos.path(), unfitted)).to_vector<double>().at(0) == Approx(2));
    CHECK_THROWS_WITH(photos.open(mirror({{"flop", true}})), mentions("flip"));
}

}  // namespace lamina::test
