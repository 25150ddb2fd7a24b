#pragma once

#include <lamina/framework/core/error.h>

#include <fmt/format.h>

#include <string_view>
#include <utility>

namespace lamina {

template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> message, Arguments&&... arguments) {
    throw Error(fmt::format(message, std::forward<Arguments>(arguments)...));
}

/// Throws the error again with `place` in front. One that is TooLarge stays so.
[[noreturn]] void fail_within(std::string_view place, const Error& error);

/// Runs `action` and puts `place`, such as a file or a layer, in front of any error from it.
template <class Action>
decltype(auto) within(std::string_view place, Action&& action) {
    try {
        return std::forward<Action>(action)();
    } catch (const Error& error) {
        fail_within(place, error);
    }
}

}  // namespace lamina
