#include <lamina/framework/core/fail.h>

namespace lamina {

void fail_within(std::string_view place, const Error& error) {
    if (const auto* large = dynamic_cast<const TooLarge*>(&error))
        throw TooLarge(fmt::format("{}: {}", place, large->cause()), std::string(large->remedy()));
    fail("{}: {}", place, error.what());
}

}  // namespace lamina
