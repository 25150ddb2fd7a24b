// Fits sin(x) with a residual network and a training loop written by hand.

#include <lamina/lamina.h>

#include <cmath>
#include <iostream>

using namespace lamina;

int main() try {
    Graph graph;
    graph.input("x", {1});
    const auto hidden = graph.add(Dense{.units = 32, .activation = "silu"});
    const auto refined = graph.add(Dense{.units = 32});
    graph.add(Add{.activation = "silu"}, {hidden, refined});
    graph.add(Dense{.units = 1});
    Network network(graph);

    ForwardPropagation forward(network);
    BackPropagation backward(network, forward, {.loss = MeanSquaredError{}, .optimizer = Adam{.learning_rate = 0.01}});

    constexpr int steps = 2000;
    for (int step = 0; step < steps; ++step) {
        const Tensor x = Tensor::random({64, 1}, step, -3, 3);
        std::vector<float> y = x.to_vector<float>();
        for (float& value : y) value = std::sin(value);

        forward.propagate(x, Mode::Training);
        backward.compute_loss(TensorView::of(y.data(), x.shape));
        backward.propagate();
        backward.set_learning_rate(0.01 * (steps - step) / steps);
        backward.update();
    }

    const float one = 1;
    const float predicted = forward.predict(TensorView::of(&one, {1, 1})).values<float>()[0];
    std::cout << "sin(1) is " << std::sin(one) << "; the network says " << predicted << '\n';
    return std::abs(predicted - std::sin(one)) < 0.02 ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
