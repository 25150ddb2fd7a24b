#pragma once

#include <lamina/framework/core/index.h>

#include "support/catch.h"
#include "support/device.h"

#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include <sstream>

namespace lamina::test {

/// With a fixed seed. The GPU gets few cases, because it compiles kernels for each geometry.
template <class Property>
void check_property(const Property& property) {
    const rc::detail::TestParams parameters{.seed = 1, .maxSuccess = device() == Device::Cpu ? 300 : 12};
    rc::detail::TestListenerAdapter silent;
    const auto result = rc::detail::checkTestable(property, rc::detail::TestMetadata{}, parameters, silent);
    std::ostringstream report;
    rc::detail::printResultMessage(result, report);
    INFO(report.str());
    CHECK(result.template is<rc::detail::SuccessResult>());
}

/// Both ends included.
inline Index draw(Index least, Index most) {
    return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}

}  // namespace lamina::test
