#pragma once

#include <lamina/framework/core/fields.h>
#include <lamina/serialization/paths.h>

#include <functional>
#include <string>

namespace lamina {

/// Something that writes each event as a line of JSON, at once. The first one replaces the file. Throws now if the file
/// cannot be written; a later failure only warns, since a log is no reason to lose a run.
std::function<void(const Json&)> json_lines(const Path& path, std::function<void(const std::string&)> warn);

}  // namespace lamina
