#include "operators/harness.h"
#include "support/catch.h"

#include <set>

namespace lamina::test {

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

}  // namespace lamina::test
