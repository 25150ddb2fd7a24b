// A generator learns to place points on a circle, against a discriminator, in a training loop written by hand.

#include <lamina/lamina.h>

#include <cmath>
#include <iostream>
#include <numbers>
#include <set>

using namespace lamina;

namespace {

constexpr Index batch_size = 128;
constexpr Index noise_size = 4;

Tensor constant(double value, const Shape& shape = {batch_size}) { return Tensor::random(shape, 0, value, value); }

Tensor points_on_circle(std::uint64_t seed) {
    std::vector<float> points;
    const Tensor angles = Tensor::random({batch_size}, seed, 0, 2 * std::numbers::pi);
    for (const float angle : angles.values<float>()) points.insert(points.end(), {std::cos(angle), std::sin(angle)});
    return Tensor::from({batch_size, 2}, points);
}

Network perceptron(Index inputs, Index outputs) {
    const Dense hidden{.units = 64, .activation = "leaky_relu"};
    return {{inputs}, {hidden, hidden, Dense{.units = outputs}}};
}

class Contest {
public:
    /// Returns the discriminator's mean loss on the generated points of this step.
    double step(std::uint64_t seed) {
        generate_.propagate(Tensor::random({batch_size, noise_size}, 2 * seed), Mode::Training);
        const Tensor fakes = Tensor::copy_of(generate_.output(), DataType::F32);

        // The generator follows the gradient that would make its points pass for real.
        judge(fakes, constant(1));
        improve_generator_.propagate(improve_discriminator_.input_delta());
        improve_generator_.update();

        // Half of the fakes are traded for older ones, so that the discriminator does not forget those.
        swap_halves(fakes, Half::Upper, older_fakes_, seed % 2 == 0 ? Half::Upper : Half::Lower);

        // Real and fake points are then dealt alternately into two batches, and so are their labels.
        const std::array points{points_on_circle(2 * seed + 1), fakes};
        const std::array labels{constant(1), constant(0)};
        swap_every_other(points[0], points[1]);
        swap_every_other(labels[0], labels[1]);

        double loss_on_fakes = 0;
        for (size_t batch = 0; batch < 2; ++batch) {
            const std::vector<double> losses = judge(points.at(batch), labels.at(batch));
            improve_discriminator_.update();
            for (Index i = 0; i < batch_size; ++i)
                loss_on_fakes += labels.at(batch).values<float>()[i] == 0 ? losses[i] : 0;
        }
        return loss_on_fakes / batch_size;
    }

    void set_learning_rate(double rate) {
        improve_generator_.set_learning_rate(rate);
        improve_discriminator_.set_learning_rate(rate);
    }

    std::vector<float> sample(Index count) {
        return generate_.predict(Tensor::random({count, noise_size}, ~0U)).to_vector<float>();
    }

private:
    /// The discriminator's passes, without an update. Returns each sample's loss.
    std::vector<double> judge(const Tensor& points, const Tensor& labels) {
        discriminate_.propagate(points, Mode::Training);
        improve_discriminator_.compute_loss(labels);
        std::vector<double> losses = improve_discriminator_.sample_losses();
        improve_discriminator_.propagate(constant(1.0 / batch_size));
        return losses;
    }

    static constexpr Adam optimizer{.betas = {0.5, 0.99}};

    Network generator_ = perceptron(noise_size, 2);
    ForwardPropagation generate_{generator_};
    BackPropagation improve_generator_{generator_, generate_, {.optimizer = optimizer}};

    Network discriminator_ = perceptron(2, 1);
    ForwardPropagation discriminate_{discriminator_};
    BackPropagation improve_discriminator_{
        discriminator_,
        discriminate_,
        {.loss = BinaryCrossEntropy{}, .optimizer = optimizer, .input_deltas = true, .by_sample = true}};

    Tensor older_fakes_ = Tensor::zeros({batch_size, 2});
};

}  // namespace

int main() try {
    constexpr int steps = 4000;
    Contest contest;
    for (int step = 1; step <= steps; ++step) {
        contest.set_learning_rate(1e-3 * (steps - step) / steps);
        const double loss = contest.step(step);
        if (step % 1000 == 0) std::cout << "Step " << step << ": the discriminator's loss on fakes is " << loss << '\n';
    }

    constexpr Index count = 2000;
    constexpr size_t sector_count = 16;
    const std::vector<float> points = contest.sample(count);
    double distance = 0;
    std::set<int> sectors;
    for (size_t i = 0; i < points.size(); i += 2) {
        distance += std::abs(std::hypot(points[i], points[i + 1]) - 1) / count;
        sectors.insert(
            static_cast<int>((std::atan2(points[i + 1], points[i]) / (2 * std::numbers::pi) + 0.5) * sector_count));
    }
    std::cout << "Points lie " << distance << " from the circle on average, in " << sectors.size() << " of its "
              << sector_count << " sectors\n";
    return distance < 0.1 && sectors.size() >= sector_count ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
