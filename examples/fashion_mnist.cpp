// Defines a convolutional network in C++, trains it on Fashion-MNIST and saves it.
//
//     fashion_mnist [FOLDER]

#include <lamina/lamina.h>

#include <iostream>

using namespace lamina;

int main(int count, char** arguments) try {
    const Path folder = count > 1 ? arguments[1] : "/usr/share/datasets/fashion-mnist";

    Model model{Network({28, 28, 1}, {
                                         Conv2d{.filters = 32, .kernel = 3, .padding = 1, .activation = "relu"},
                                         Pool2d{.window = 2},
                                         Conv2d{.filters = 64, .kernel = 3, .padding = 1, .activation = "relu"},
                                         Pool2d{.window = 2},
                                         Flatten{},
                                         Dense{.units = 128, .activation = "relu"},
                                         Dense{.units = 10},
                                     })};
    const TrainingOptions options{.loss = CrossEntropy{}, .optimizer = Adam{}, .batch_size = 128, .epochs = 6};
    model.training = options;

    const Dataset training = load_dataset(folder / "train-images-idx3-ubyte.gz", model);
    const Dataset test = load_dataset(folder / "t10k-images-idx3-ubyte.gz", model);

    const auto report = [](const Progress& progress) {
        std::cout << "Epoch " << progress.epoch << ": loss " << progress.training.loss << '\n';
    };
    Trainer(model.network, options).fit(training, {.on_epoch = report});

    std::cout << "Test accuracy: " << evaluate(model.network, options.loss, test).accuracy.value_or(0) << '\n';
    save_model("fashion.safetensors", model);
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
