#pragma once

// The checks that every operator goes through. A case is a small network that hosts it.

#include <lamina/lamina.h>

#include <optional>
#include <string>
#include <vector>

namespace lamina::test {

struct Case {
    std::string name;
    Graph graph;
    Index batch_size = 3;
    std::optional<LossDefinition> loss{};  ///< Without one, the outputs get random deltas.

    /// Against the Eigen code, draws values so coarse that a product of them is exact. Then rounding cannot change
    /// which of its results wins a maximum, or on which side of a kink one falls.
    bool is_coarse = false;
    bool input_deltas = true;
};

/// A static one of these puts its cases through every check, and adds the test "<name> match the Eigen code".
struct Family {
    Family(const char* name, std::vector<Case> (*cases)()) noexcept;
};

std::vector<Case> all_cases();

/// One layer that reads several inputs.
Graph joining(const std::vector<Shape>& shapes, const LayerDefinition& layer);

/// A case's network in fp32 on the CPU, with random weights and state, and a batch of random inputs.
struct Trial {
    explicit Trial(const Case& test);

    Network network;
    Dataset data;
};

/// The Eigen code's gradients in fp64, of inputs and parameters, against central differences.
void check_gradient(const Case& test);

/// Outputs, deltas, gradients and state in each precision and choice of kernels, against the Eigen code in fp64.
void check_against_eigen(const Case& test);

/// The network and each of its layers and operators come back from their JSON unchanged.
void check_round_trip(const Case& test);

}  // namespace lamina::test
