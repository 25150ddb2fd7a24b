// Squeezes Fashion-MNIST's images into 32 numbers and back, and draws some of them above their reconstructions.
//
//     autoencoder [FOLDER]

#include <lamina/lamina.h>

#include <iostream>

using namespace lamina;

namespace {

/// Each image, from 0 to 1, is its own target.
Dataset read_images(const Path& path) {
    const Tensor bytes = read_idx(path);
    const Tensor images = Tensor::uninitialized(bytes.shape);
    add_to(images, bytes, {.alpha = 1.0 / 255});
    const Tensor shaped = images.reshaped({bytes.shape[0], 28, 28, 1});
    return Dataset(shaped, shaped);
}

Conv2d convolution(Index filters, const char* activation = "relu") {
    return {.filters = filters, .kernel = 3, .padding = 1, .activation = activation};
}

}  // namespace

int main(int count, char** arguments) try {
    const Path folder = count > 1 ? arguments[1] : "/usr/share/datasets/fashion-mnist";
    const Dataset training = read_images(folder / "train-images-idx3-ubyte.gz");
    const Dataset test = read_images(folder / "t10k-images-idx3-ubyte.gz");

    const std::vector<LayerDefinition> layers{convolution(16),
                                              Pool2d{},
                                              convolution(32),
                                              Pool2d{},
                                              Flatten{},
                                              Dense{.units = 32},  // Encoder.
                                              Dense{.units = Index{7} * 7 * 32, .activation = "relu"},
                                              Reshape{.shape = {7, 7, 32}},  // Decoder.
                                              Resize{.scale = 2},
                                              convolution(16),
                                              Resize{.scale = 2, .method = ResizeMethod::Bilinear},
                                              convolution(1, "sigmoid")};
    Network network({28, 28, 1}, layers);

    const auto report = [](const Progress& progress) {
        std::cout << "Epoch " << progress.epoch << ": squared error " << progress.training.loss << '\n';
    };
    Trainer(network,
            {.loss = MeanSquaredError{}, .optimizer = Adam{.learning_rate = 2e-3}, .batch_size = 64, .epochs = 3})
        .fit(training, {.on_epoch = report});
    std::cout << "Share of the test images' variance that it keeps: "
              << evaluate(network, MeanSquaredError{}, test).r2.value_or(0) << '\n';

    constexpr Index shown = 12;
    const TensorView originals = test.targets.slice(0, shown);
    const Tensor both = Tensor::uninitialized({2 * shown, 28, 28, 1});
    copy(originals, both.slice(0, shown));
    copy(ForwardPropagation(network).predict(originals), both.slice(shown, shown));

    PictureGrid grid = grey_pictures(both);
    grid.columns = shown;
    write_picture("reconstructions.png", enlarged(mosaic(grid), 3));
    std::cout << "Wrote reconstructions.png\n";
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
