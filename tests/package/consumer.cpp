// Trains, saves and loads a network, then prints the registered layers and whether pictures can be written.

#include <lamina/lamina.h>

#include <cstdio>

using namespace lamina;

int main() try {
    const Tensor images = Tensor::random({256, 4, 4, 1}, 1);
    std::vector<int> labels(256);
    for (size_t i = 0; i < labels.size(); ++i) labels[i] = images.values<float>()[16 * i] > 0 ? 1 : 0;
    const Dataset data(images, Tensor::from({256}, labels));

    Network network({4, 4, 1}, {Conv2d{.filters = 8, .kernel = 1, .activation = "relu"}, Flatten{}, Dense{.units = 2}});
    Trainer(network, {.loss = CrossEntropy{}, .optimizer = Adam{.learning_rate = 0.02}, .epochs = 20}).fit(data);
    save_model("consumer.safetensors", network);
    if (evaluate(load_model("consumer.safetensors").network, CrossEntropy{}, data).accuracy < 0.9)
        throw Error("the network did not learn");

    for (const std::string& type : Definition<Layer>::registered_types()) std::printf("layer %s\n", type.c_str());
    try {
        write_picture("consumer.png", Picture::black(2, 2, 1));
        std::puts("wrote a picture");
    } catch (const Error& error) {
        std::puts(error.what());
    }
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
