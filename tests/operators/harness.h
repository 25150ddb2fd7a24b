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
};

/// All the cases, in families.
std::vector<Case> linear_cases();
std::vector<Case> pooling_cases();
std::vector<Case> pointwise_cases();
std::vector<Case> activation_cases();
std::vector<Case> graph_and_loss_cases();

/// The Eigen code's gradients in fp64, of inputs and parameters, against central differences.
void check_gradient(const Case& test);

/// Outputs, deltas, gradients and state in each precision and choice of kernels, against the Eigen code in fp64.
void check_against_eigen(const Case& test);

/// The network and each of its layers and operators come back from their JSON unchanged.
void check_round_trip(const Case& test);

}  // namespace lamina::test
