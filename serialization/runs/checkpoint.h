#pragma once

#include <lamina/framework/training/trainer.h>
#include <lamina/serialization/paths.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace lamina {

/// Where a run keeps its state: one safetensors file, replaced atomically. It also says which run that is.
/// Only the first rank touches the file, so the others' machines need not see it.
class CheckpointFile {
public:
    using Tell = std::function<void(const std::string&)>;

    /// A run may resume only from a checkpoint with an equal `identity`. `tell` hears what becomes of the file.
    CheckpointFile(Path path, const Json& identity, const Execution& execution, Ranks& ranks, Tell tell);

    /// Nothing if there is no file, or if it holds another run that ended. Throws if it holds another that did not.
    [[nodiscard]] std::optional<RunState> load(Index epochs) const;

    /// Makes way for a new run. An unfinished one is kept under the name with ".previous" added, or ".previous2"
    /// and so on.
    void clear() const;

    void save(const RunState& state) const;

    /// Until the next save, a run may also resume if its identity has this other value for `key`.
    void allow(const std::string& key, const Json& value) const;

private:
    // On the first rank.
    [[nodiscard]] std::optional<RunState> read(Index epochs) const;
    void move_aside() const;

    Path path_;
    Ranks& ranks_;
    std::shared_ptr<const Json> identity_;
    std::string execution_;  // What decides the rounding.
    Tell tell_;
};

/// `start` and `end`, with the lowest number from 2 between them if a file has that name.
Path unused_path(const std::string& start, const std::string& end = {});

/// A checksum of the tensors, but only of some samples of pictures and of what is streamed.
std::uint32_t checksum(const Dataset& data);
std::uint32_t checksum(const NamedTensors& tensors);

}  // namespace lamina
