#pragma once

// The differences between Catch2 2 and 3.

#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_all.hpp>
#else
#define CATCH_CONFIG_FAST_COMPILE
#include <catch2/catch.hpp>
#endif

#include <functional>
#include <string>

namespace lamina::test {

#if __has_include(<catch2/catch_all.hpp>)
using Catch::Approx;
inline auto mentions(const std::string& text) { return Catch::Matchers::ContainsSubstring(text); }
#else
using Catch::Detail::Approx;
inline auto mentions(const std::string& text) { return Catch::Matchers::Contains(text); }
#endif

/// A test case whose name is known only at run time.
inline void add_test_case(const std::string& name, const char* tags, std::function<void()> body) {
    struct Invoker final : Catch::ITestInvoker {
        explicit Invoker(std::function<void()> action) : action(std::move(action)) {}
        void invoke() const override { action(); }
        std::function<void()> action;
    };
#if __has_include(<catch2/catch_all.hpp>)
    auto invoker = Catch::Detail::make_unique<Invoker>(std::move(body));
#else
    auto* const invoker = new Invoker(std::move(body));
#endif
    // NOLINTNEXTLINE(*-move-const-arg): Catch2 3 needs the move.
    const Catch::AutoReg registration(std::move(invoker), CATCH_INTERNAL_LINEINFO, "", {name, tags});
}

}  // namespace lamina::test
