#pragma once

#include <lamina/framework/training/trainer.h>
#include <lamina/serialization/paths.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace lamina {

/// Where a run keeps its state: one safetensors file, replaced atomically. It also says which run that is.
class CheckpointFile {
public:
    using Tell = std::function<void(const std::string&)>;

    /// A run may resume only from a checkpoint with an equal `identity`. `tell` hears what becomes of the file.
    CheckpointFile(Path path, const Json& identity, const Execution& execution, Tell tell);

    /// Nothing if there is no file, or if it holds another run that ended. Throws if it holds another that did not.
    [[nodiscard]] std::optional<RunState> load(Index epochs) const;

    /// Makes way for a new run. An unfinished one is kept under the name with ".previous" added.
    void clear() const;

    void save(const RunState& state) const;

private:
    Path path_;
    std::shared_ptr<const Json> identity_;
    std::string execution_;  // What decides the rounding.
    Tell tell_;
};

/// A checksum of the tensors, but only of some samples of pictures and of what is streamed.
std::uint32_t checksum(const Dataset& data);
std::uint32_t checksum(const NamedTensors& tensors);

}  // namespace lamina
