#include <lamina/framework/core/fail.h>
#include <lamina/framework/ranks/ranks.h>
#include <lamina/serialization/atomic_file.h>
#include <lamina/serialization/json_text.h>
#include <lamina/serialization/runs/checkpoint.h>
#include <lamina/serialization/runs/history_json.h>
#include <lamina/serialization/safetensors.h>

#include <nlohmann/json.hpp>
#include <zlib.h>

#include <algorithm>
#include <array>

namespace lamina {
namespace {

namespace fs = std::filesystem;

constexpr const char* run_key = "lamina.checkpoint";

constexpr std::array<std::pair<const char*, std::vector<Tensor> RunState::*>, 3> tensor_lists{
    {{"weights.", &RunState::weights}, {"best.", &RunState::best_weights}, {"workspace.", &RunState::workspace}}};

struct Stored {
    Json identity;
    Json allowed;
    std::string execution;
    RunState state;
};

/// All of a state but its tensors.
Json outline_of(const RunState& state) {
    return {
        {"batches", state.batches}, {"seconds_in_epoch", state.seconds_in_epoch}, {"history", to_JSON(state.history)}};
}

RunState from_outline(const Json& outline) {
    return {.history = history_from_JSON(outline.at("history")),
            .batches = outline.at("batches").get<Index>(),
            .seconds_in_epoch = outline.at("seconds_in_epoch").get<double>()};
}

/// Gives every rank the first one's state.
void broadcast(RunState& state, Ranks& ranks) {
    Json outline = outline_of(state);
    for (const auto& [prefix, list] : tensor_lists)
        for (const Tensor& tensor : state.*list)
            outline[prefix].push_back({{"type", static_cast<int>(tensor.type)},
                                       {"shape", std::vector<Index>(tensor.shape.begin(), tensor.shape.end())}});
    std::string text = print_JSON(outline);
    ranks.broadcast(text);

    if (!ranks.is_first()) {
        outline = parse_JSON(text);
        state = from_outline(outline);
        for (const auto& [prefix, list] : tensor_lists)
            for (const Json& tensor : outline[prefix])
                (state.*list)
                    .push_back(Tensor::uninitialized(Shape(tensor.at("shape").get<std::vector<Index>>()),
                                                     static_cast<DataType>(tensor.at("type").get<int>())));
    }
    for (const auto& [prefix, list] : tensor_lists)
        for (const Tensor& tensor : state.*list) ranks.broadcast(tensor);
}

Stored as_checkpoint(const Path& path, const Safetensors& file) try {
    if (!file.metadata.contains(run_key)) fail("{}: this is not a checkpoint", path.string());
    const Json run = within(path.string(), [&] { return parse_JSON(file.metadata.at(run_key)); });
    RunState state = from_outline(run);
    for (const auto& [prefix, list] : tensor_lists)
        for (const auto& [name, tensor] : file.tensors)
            if (name.starts_with(prefix)) (state.*list).push_back(tensor);
    return {run.at("identity"), run.value("allowed", Json::object()), run.at("execution").get<std::string>(),
            std::move(state)};
} catch (const Json::exception& error) {
    fail("{}: the checkpoint is damaged ({}); start anew", path.string(), error.what());
}

std::string describe(const Execution& execution, int ranks) {
    const bool is_on_cpu = execution.device == Device::Cpu;
    return fmt::format("{}{} in {}", ranks > 1 ? fmt::format("{} ranks, each with ", ranks) : "",
                       is_on_cpu ? fmt::format("{} CPU thread(s)", execution.threads) : "a GPU",
                       to_string(execution.precision));
}

bool has_ended(const RunState& state) { return state.history.end != History::End::Stopped; }

bool holds_ended_run(const Path& path) try {
    return has_ended(as_checkpoint(path, {.tensors = {}, .metadata = read_safetensors_metadata(path)}).state);
} catch (const Error&) {
    return false;
}

/// Such as "training.batch_size"; empty if there is none.
std::string first_difference(const Json& a, const Json& b) {
    const Json changes = Json::diff(a, b);
    if (changes.empty()) return {};
    std::string place = changes.front().at("path").get<std::string>();
    std::ranges::replace(place, '/', '.');
    return place.empty() ? "identity" : place.substr(1);
}

}  // namespace

CheckpointFile::CheckpointFile(Path path, const Json& identity, const Execution& execution, Ranks& ranks, Tell tell)
    : path_(std::move(path)),
      ranks_(ranks),
      identity_(std::make_shared<Json>(identity)),
      execution_(describe(execution, ranks.count())),
      tell_(std::move(tell)) {
    ranks.on_first([&] {
        check_writable(path_);
        remove_drafts_of(path_);
    });
}

std::optional<RunState> CheckpointFile::load(Index epochs) const {
    std::optional<RunState> state;
    ranks_.on_first([&] { state = read(epochs); });
    if (ranks_.count() > 1 && ranks_.any(state.has_value())) broadcast(state ? *state : state.emplace(), ranks_);
    return state;
}

std::optional<RunState> CheckpointFile::read(Index epochs) const {
    if (std::error_code unknown; !fs::exists(path_, unknown)) {
        tell_(fmt::format("There is no {} to resume from, so the run starts anew", path_.string()));
        return std::nullopt;
    }
    Stored stored = as_checkpoint(path_, read_safetensors(path_));
    for (const auto& [key, value] : stored.allowed.items())
        if (stored.identity.is_object() && identity_->contains(key) && identity_->at(key) == value)
            stored.identity[key] = value;
    const Index epochs_done = std::ssize(stored.state.history.epochs);
    const std::string difference =
        epochs_done > epochs ? "training.epochs" : first_difference(stored.identity, *identity_);
    if (difference.empty()) {
        tell_(fmt::format("Resuming from {}, after step {} and epoch {}", path_.string(), stored.state.batches,
                          epochs_done));
        if (stored.execution != execution_)
            tell_(fmt::format("It ran on {} and goes on with {}, which rounds differently", stored.execution,
                              execution_));
        return std::move(stored.state);
    }
    if (!has_ended(stored.state))
        fail("{}: the run to resume differs in its {}; repeat its command, or start anew without --resume",
             path_.string(), difference);
    tell_(fmt::format("The finished run in {} differs in its {}, so this one starts anew", path_.string(), difference));
    return std::nullopt;
}

void CheckpointFile::clear() const {
    ranks_.on_first([&] { move_aside(); });
}

void CheckpointFile::move_aside() const {
    std::error_code error;
    if (!fs::exists(path_, error)) return;
    if (holds_ended_run(path_)) {
        fs::remove(path_, error);
    } else {
        const std::string aside = unused_path(path_.string() + ".previous").string();
        fs::rename(path_, aside, error);
        if (!error)
            tell_(fmt::format("An unfinished run is now in {}; to go on with it, rename it back and add --resume",
                              aside));
    }
    if (error) fail("{}: cannot make way for a new checkpoint: {}", path_.string(), error.message());
}

void CheckpointFile::save(const RunState& state) const {
    if (!ranks_.is_first()) return;
    Json run{{"identity", *identity_}, {"execution", execution_}};
    run.update(outline_of(state));
    Safetensors file{.tensors = {}, .metadata = {{run_key, print_JSON(run)}}};
    for (const auto& [prefix, list] : tensor_lists)
        for (size_t i = 0; i < (state.*list).size(); ++i)
            file.tensors.push_back({prefix + std::to_string(i), (state.*list)[i]});
    write_safetensors(path_, file);
}

void CheckpointFile::allow(const std::string& key, const Json& value) const {
    if (!ranks_.is_first()) return;
    Safetensors file = read_safetensors(path_);
    Json run = parse_JSON(file.metadata[run_key]);
    run["allowed"][key] = value;
    file.metadata[run_key] = print_JSON(run);
    write_safetensors(path_, file);
}

Path unused_path(const std::string& start, const std::string& end) {
    Path path = start + end;
    std::error_code unknown;
    for (int number = 2; fs::exists(path, unknown); ++number) path = fmt::format("{}{}{}", start, number, end);
    return path;
}

std::uint32_t checksum(const NamedTensors& tensors) {
    uLong sum = 0;
    const auto add = [&](const void* data, size_t bytes) {
        if (data) sum = crc32_z(sum, static_cast<const Bytef*>(data), bytes);
    };
    for (const auto& [name, tensor] : tensors) {
        const std::string heading = name + to_string(tensor.shape);
        add(heading.data(), heading.size());
        add(tensor.data, tensor.bytes());
    }
    return static_cast<std::uint32_t>(sum);
}

std::uint32_t checksum(const Dataset& data) {
    NamedTensors tensors = data.output_targets;
    tensors.push_back({"targets", data.targets});
    constexpr Index streamed_samples = 64;
    // Whether pictures stream may change between the parts of a run.
    const auto may_stream = [](const Dataset::Input& input) { return input.read || input.pictures; };
    for (const Dataset::Input& input : data.inputs)
        if (!may_stream(input)) tensors.push_back({"input", input.values});
    if (std::ranges::any_of(data.inputs, may_stream))
        for (Index number = 0; number < data.size(); number += divide_up(data.size(), streamed_samples))
            for (const Dataset sample = data.sample(number); const Dataset::Input& input : sample.inputs)
                tensors.push_back({"sample", input.values});
    return checksum(tensors);
}

}  // namespace lamina
