#include "operators/harness.h"
#include "support/catch.h"

#include <set>

namespace lamina::test {
namespace {

std::vector<Case> all_cases() {
    std::vector<Case> cases;
    for (const auto family : {linear_cases, pooling_cases, pointwise_cases, activation_cases, graph_and_loss_cases})
        for (Case& test : family()) cases.push_back(std::move(test));
    return cases;
}

void check_family(const std::vector<Case>& cases) {
    for (const Case& test : cases) check_against_eigen(test);
}

}  // namespace

TEST_CASE("Every gradient matches finite differences") {
    for (const Case& test : all_cases()) check_gradient(test);
}

TEST_CASE("Every operator and layer and network round-trips through JSON") {
    for (const Case& test : all_cases()) check_round_trip(test);
}

TEST_CASE("Every registered layer and loss has a case") {
    std::set<std::string> covered;
    for (const Case& test : all_cases()) {
        for (const LayerDefinition& layer : test.graph.layers()) covered.insert(layer.settings.type());
        if (test.loss) covered.insert(test.loss->type());
    }
    for (const auto& types : {Definition<Layer>::registered_types(), LossDefinition::registered_types()})
        for (const std::string& type : types) {
            INFO(type);
            CHECK(covered.contains(type));
        }
}

TEST_CASE("Products and convolutions match the Eigen code", "[device]") { check_family(linear_cases()); }
TEST_CASE("Pooling matches the Eigen code", "[device]") { check_family(pooling_cases()); }
TEST_CASE("Pointwise chains match the Eigen code", "[device]") { check_family(pointwise_cases()); }
TEST_CASE("Activations match the Eigen code", "[device]") { check_family(activation_cases()); }
TEST_CASE("Branches and losses match the Eigen code", "[device]") { check_family(graph_and_loss_cases()); }

}  // namespace lamina::test
