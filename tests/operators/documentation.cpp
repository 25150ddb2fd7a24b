#include <lamina/lamina.h>

#include "support/catch.h"

#include <fstream>
#include <set>

namespace lamina::test {

TEST_CASE("Everything that JSON can name is in the table of operations") {
    // The names in backquotes in the second column.
    std::set<std::string> listed;
    std::ifstream table("docs/operations.md");
    for (std::string line; std::getline(table, line);) {
        if (!line.starts_with('|')) continue;
        const size_t begin = line.find('|', 1);
        const size_t end = line.find('|', begin + 1);
        for (size_t open = line.find('`', begin); open < end; open = line.find('`', line.find('`', open + 1) + 1))
            listed.insert(line.substr(open + 1, line.find('`', open + 1) - open - 1));
    }

    for (const auto& names : {Definition<Layer>::registered_types(), LossDefinition::registered_types(),
                              OptimizerDefinition::registered_types(), Registry<ActivationFactory>::instance().names()})
        for (const std::string& name : names) {
            INFO(name);
            CHECK(listed.contains(name));
        }
}

}  // namespace lamina::test
