#pragma once

// The differences between Catch2 2 and 3.

#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_all.hpp>
#else
#define CATCH_CONFIG_FAST_COMPILE
#include <catch2/catch.hpp>
#endif

#include <string>

namespace lamina::test {

#if __has_include(<catch2/catch_all.hpp>)
using Catch::Approx;
inline auto mentions(const std::string& text) { return Catch::Matchers::ContainsSubstring(text); }
#else
using Catch::Detail::Approx;
inline auto mentions(const std::string& text) { return Catch::Matchers::Contains(text); }
#endif

}  // namespace lamina::test
