#pragma once

// What each command takes from the command line. An absent value leaves the model's own setting.

#include <lamina/framework/core/execution.h>
#include <lamina/framework/core/index.h>
#include <lamina/framework/generation/sampler.h>
#include <lamina/framework/objective/rate_schedule.h>
#include <lamina/serialization/images/image_settings.h>
#include <lamina/serialization/table/table_options.h>
#include <lamina/serialization/text/text_encoding.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace lamina::program {

struct ModelArguments {
    std::string path;
    std::string weights;
    Execution execution;
    std::optional<Index> batch_size;
    std::map<std::string, Index> axes;
    std::string loss;
    std::vector<double> mean;
    std::vector<double> deviation;
};

struct DataArguments {
    std::string path;
    std::string labels;
    TableOptions table;
    ImageOptions images;
    TextOptions text;
};

struct TrainCommand {
    ModelArguments model;
    DataArguments data;
    DataArguments validation;
    std::string out;
    std::string description;
    std::string log;
    std::string report;

    std::optional<Index> epochs;
    std::optional<double> learning_rate;
    std::optional<RateSchedule::Type> schedule;
    std::optional<double> warmup;
    std::optional<double> clip_norm;
    std::optional<Index> accumulation;
    std::optional<double> validation_split;
    std::optional<Index> patience;
    std::optional<Index> seed;
    bool no_shuffle = false;
    bool per_rank_statistics = false;

    std::optional<Index> folds;
    bool new_head = false;
    bool head_only = false;
    bool resume = false;
    bool no_checkpoint = false;
    std::optional<double> checkpoint_seconds;
};

struct EvaluateCommand {
    ModelArguments model;
    DataArguments data;
    std::string report;
    bool json = false;
};

struct PredictCommand {
    ModelArguments model;
    DataArguments data;
    std::string out;
};

struct GenerateCommand {
    ModelArguments model;
    std::optional<std::string> prompt;
    std::optional<std::string> ids;
    Index count = 200;
    Sampling sampling;
    std::optional<std::int32_t> stop_id;
    bool no_cache = false;
};

struct SummaryCommand {
    ModelArguments model;
};

struct BenchCommand {
    enum class Task : std::uint8_t { Auto, Train, Infer, Generate };

    ModelArguments model;
    Task task = Task::Auto;  ///< Train if the model has a training block.
    bool json = false;
    bool profile = false;
};

struct VisualizeCommand {
    enum class Style : std::uint8_t { Auto, Grey, Signed };

    ModelArguments model;
    DataArguments data;  ///< Without data, only filters are drawn.
    std::string out;
    std::optional<std::string> layer;
    Index sample = 0;
    Style style = Style::Auto;  ///< Signed for filters, and grey for feature maps.
    std::optional<Index> zoom;
};

struct ExportCommand {
    ModelArguments model;
    std::string out;
    bool takes_bytes = false;
    bool channels_first = false;
};

void run(const TrainCommand& command);
void run(const EvaluateCommand& command);
void run(const PredictCommand& command);
void run(const GenerateCommand& command);
void run(const SummaryCommand& command);
void run(const BenchCommand& command);
void run(const VisualizeCommand& command);
void run(const ExportCommand& command);
void print_schema();

}  // namespace lamina::program
