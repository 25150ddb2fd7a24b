#define CATCH_CONFIG_RUNNER
#include <lamina/framework/device/backend.h>

#include "support/catch.h"
#include "support/device.h"

#include <iostream>
#include <string_view>
#include <vector>

namespace {

constexpr int skipped = 77;  // The exit status that CTest reports as a skip.
lamina::Device chosen_device = lamina::Device::Cpu;

}  // namespace

lamina::Device lamina::test::device() { return chosen_device; }

int main(int count, char** words) try {
    std::vector<char*> arguments(words, words + count);
    if (count > 2 && std::string_view(words[1]) == "--device") {
        if (std::string_view(words[2]) == "cuda") chosen_device = lamina::Device::Cuda;
        arguments.erase(arguments.begin() + 1, arguments.begin() + 3);
    }
    if (const std::string reason = lamina::Backend::why_unavailable(chosen_device); !reason.empty()) {
        std::cout << "Skipped: " << reason << '\n';
        return skipped;
    }
    return Catch::Session().run(static_cast<int>(arguments.size()), arguments.data());
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
