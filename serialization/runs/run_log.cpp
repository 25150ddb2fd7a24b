#include <lamina/serialization/atomic_file.h>
#include <lamina/serialization/json_text.h>
#include <lamina/serialization/runs/run_log.h>

#include <fmt/format.h>

#include <fstream>
#include <memory>

namespace lamina {

std::function<void(const Json&)> json_lines(const Path& path, std::function<void(const std::string&)> warn) {
    check_writable(path);
    return [path, warn = std::move(warn), file = std::make_shared<std::ofstream>()](const Json& event) {
        if (file->fail()) return;
        if (!file->is_open()) file->open(path, is_stream(path) ? std::ios::app : std::ios::trunc);
        *file << print_JSON(event) + '\n' << std::flush;
        if (file->fail() && warn)
            warn(fmt::format("{}: cannot write: {}; the log ends here", path.string(), system_reason()));
    };
}

}  // namespace lamina
