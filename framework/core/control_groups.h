#pragma once

// The limits that Linux puts on a container, a service or a batch job.

#include <lamina/framework/core/index.h>

#include <filesystem>

namespace lamina {

/// The least limits of the process's control groups, of either version, and of the groups above them.
class ControlGroups {
public:
    /// `root` holds proc and sys.
    explicit ControlGroups(std::filesystem::path root = "/") : root_(std::move(root)) {}

    // Each is the largest Index where there is no limit.
    [[nodiscard]] Index memory_bytes() const;

    /// The quota of processor time, as so many processors, rounded up.
    [[nodiscard]] Index processors() const;

private:
    std::filesystem::path root_;
};

}  // namespace lamina
