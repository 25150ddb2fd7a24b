#include <lamina/framework/schedule/report.h>

#include <array>

namespace lamina {

std::string_view to_string(Phase phase) {
    return std::array{"gather", "forward", "loss", "backward", "update"}.at(static_cast<size_t>(phase));
}

}  // namespace lamina
