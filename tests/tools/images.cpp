// The program on a folder of pictures.

#include <lamina/serialization/picture_file.h>

#include "project.h"

namespace lamina::test {
namespace {

/// Noisy pictures of mixed sizes and formats, whose class is their strongest colour.
void write_photos(const Project& project) {
    const std::array classes{"red", "green", "blue"};
    for (Index i = 0; i < 60; ++i) {
        Picture picture{10 + i % 7, 10 + i % 5, 3};
        const Shape shape{picture.height, picture.width, 3};
        picture.pixels = Tensor::random(shape, i, 0, 128, DataType::U8).to_vector<std::uint8_t>();
        for (Index byte = i % 3; byte < shape.size(); byte += 3) picture.pixels[byte] += 100;

        const Path folder = project / "photos" / classes.at(i % 3);
        make_folders(folder);
        write_picture(folder / fmt::format("{:02}.{}", i, i % 2 == 0 ? "jpg" : "png"), picture);
    }
}

}  // namespace

TEST_CASE("One command learns a folder of pictures, and others evaluate and predict", "[device]") {
    const Project project;
    write_photos(project);
    project.write("photos/red/notes.txt", "?");
    const Outcome training = project.run("train --data photos --out m.safetensors --image-size 8");
    CHECK_THAT(training.err, mentions("red/notes.txt") && mentions("classes are blue, green, red"));
    CHECK(Json::parse(project.run("evaluate m.safetensors --data photos --json").out).at("accuracy") == 1);

    project.run("predict m.safetensors --data photos --out all.csv");
    CHECK_THAT(project.read("all.csv"), mentions("file,prediction,") && mentions("\ngreen/01.png,green,"));
    project.run("predict m.safetensors --data photos/blue/02.jpg --out one.csv");
    CHECK_THAT(project.read("one.csv"), mentions("\n02.jpg,blue,"));
    project.run("visualize m.safetensors --data photos --sample 59 --out maps.png");

    std::filesystem::remove(project / "photos/red/notes.txt");
    project.write("photos/red/cut.jpg", project.read("photos/red/00.jpg").substr(0, 200));
    project.check_refused("evaluate m.safetensors --data photos", {"photos/red/cut.jpg"});
    project.check_refused("train net.json --data x.npy --flip --out n.safetensors", {"x.npy", "pictures"});
}

TEST_CASE("Augmented training gives the same bits when resumed and streamed", "[device]") {
    const Project project;
    write_photos(project);
    project.write("small.json", R"({"inputs": {"image": "auto"},
                                    "layers": [{"type": "flatten"}, {"type": "dense", "units": "auto"}],
                                    "training": {"loss": "cross_entropy", "batch_size": 7, "shuffle": false}})");
    const std::string train = "train small.json --data photos --deterministic --crop 0.2 ";
    project.run(train + "--flip --epochs 4 --out whole.safetensors");
    project.run(train + "--flip --epochs 2 --out m.safetensors");
    CHECK_THAT(project.run(train + "--flip --epochs 4 --out m.safetensors --resume --stream").err,
               mentions("again in each epoch") && mentions("Epoch 3/4") && !mentions("Epoch 2/4"));
    CHECK((project.read("m.safetensors") == project.read("whole.safetensors")));

    CHECK_THAT(project.run(train + "--no-flip --epochs 4 --out m.safetensors --resume").err, mentions("images.flip"));
    const auto weights = [&](const char* file) {
        return read_safetensors(project / file).tensors.front().tensor.to_vector<float>();
    };
    CHECK((weights("m.safetensors") != weights("whole.safetensors")));
}

}  // namespace lamina::test
