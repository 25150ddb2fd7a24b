// The command line. This is the only file that includes CLI11, which is slow to compile.

#include <lamina/framework/core/parallel.h>
#include <lamina/framework/core/placement.h>

#include "commands.h"
#include "job.h"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <memory>
#include <new>
#include <system_error>
#include <type_traits>
#include <utility>
#include <vector>

namespace lamina::program {
namespace {

constexpr int failure = 1;
constexpr int misuse = 2;
constexpr int max_threads = 1024;
constexpr Index max_zoom = 256;
constexpr const char* execution_group = "Execution";
constexpr const char* table_group = "Tables";

template <class Enum>
CLI::Option* add_choice(CLI::App& app, const std::string& option, Enum& value,
                        const std::vector<std::pair<std::string, Enum>>& choices, const std::string& help) {
    std::vector<std::string> names(choices.size());
    std::ranges::transform(choices, names.begin(), [](const auto& choice) { return choice.first; });
    const auto choose = [&value, choices](const std::string& name) {
        for (const auto& choice : choices)
            if (choice.first == name) value = choice.second;
    };
    return app.add_option_function<std::string>(option, choose, help)
        ->check(CLI::IsMember(names))
        ->option_text(CLI::detail::join(names, "|"));
}

/// CLI11's own conversion takes 010 for 8, an empty word for nothing and an overflow for the largest value.
template <class Number>
Number parse_number(const std::string& option, const std::string& word) {
    Number number{};
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    if (error != std::errc{} || end != word.data() + word.size())
        throw CLI::ValidationError(
            option, fmt::format("expected {}, found '{}'",
                                std::is_integral_v<Number> ? "a whole number" : "a number like 0.5", word));
    return number;
}

template <class Number, class Value>
CLI::Option* add_number(CLI::App& app, const std::string& option, Value& value, const std::string& help) {
    const auto parse = [&value, option](const std::string& word) { value = parse_number<Number>(option, word); };
    return app.add_option_function<std::string>(option, parse, help)
        ->option_text(std::is_integral_v<Number> ? "N" : "X");
}

/// Calls `take` with the word after each use of the option.
CLI::Option* add_repeated(CLI::App& app, const std::string& option, const std::string& help,
                          const std::function<void(std::string)>& take) {
    return app.add_option(option)
        ->description(help + ". Repeat it for several")
        ->type_size(1)
        ->expected(1)
        ->take_all()
        ->each(take);
}

void add_axes(CLI::App& app, ModelArguments& model) {
    add_repeated(app, "--axis", "The size of an axis that an ONNX file leaves open", [&model](const std::string& word) {
        const size_t sign = word.rfind('=');
        if (sign == std::string::npos) throw CLI::ValidationError("expected a name and a size, such as sequence=128");
        model.axes[word.substr(0, sign)] = parse_number<Index>("its size", word.substr(sign + 1));
    })->option_text("NAME=N");
}

void add_execution(CLI::App& app, Execution& execution) {
    add_choice(app, "--device", execution.device,
               {{"auto", Device::Auto}, {"cpu", Device::Cpu}, {"cuda", Device::Cuda}},
               "Default: the GPU if there is one")
        ->group(execution_group);
    add_choice(
        app, "--precision", execution.precision,
        {{"fp32", Precision::Fp32}, {"tf32", Precision::Tf32}, {"bf16", Precision::Bf16}, {"fp16", Precision::Fp16}},
        "Default: fp32 on the CPU, tf32 on the GPU")
        ->group(execution_group);
    add_choice(app, "--kernels", execution.kernels, {{"auto", Kernels::Auto}, {"library", Kernels::Library}},
               "library: no fusion, and library kernels first")
        ->group(execution_group);
    app.add_flag("--deterministic", execution.deterministic, "The same bits from every run on the GPU too")
        ->group(execution_group);
    add_number<int>(app, "--threads", execution.threads, "CPU threads. Default: all cores")
        ->check(CLI::Range(1, max_threads))
        ->group(execution_group);
}

/// Adds a command with the options that all share. Its arguments live as long as `program`.
template <class Command>
std::pair<CLI::App&, Command&> add_command(CLI::App& program, const std::string& name, const std::string& purpose) {
    const auto command = std::make_shared<Command>();
    CLI::App& app = *program.add_subcommand(name, purpose)->callback([command] {
        // Reading data, which comes before any workspace, keeps to --threads too.
        const int threads = command->model.execution.threads;
        const ThreadCount limit(threads > 0 ? threads : default_thread_count());
        if constexpr (std::is_same_v<Command, TrainCommand> || std::is_same_v<Command, BenchCommand>)
            run(*command);
        else
            run_once([&] { run(*command); });
    });
    app.add_option("MODEL", command->model.path, "A JSON description, a trained model or an ONNX file")
        ->required()
        ->option_text(" ");
    add_number<Index>(app, "--batch-size", command->model.batch_size, "Samples in a step")
        ->check(CLI::Range(Index{1}, max_elements));
    add_axes(app, command->model);
    add_execution(app, command->model.execution);
    return {app, *command};
}

CLI::Option* add_file(CLI::App& app, const std::string& option, std::string& path, const std::string& help) {
    // An unset shell variable must not pass for an absent option.
    const auto is_named = [](const std::string& name) { return name.empty() ? "the file's name is empty" : ""; };
    return app.add_option(option, path, help)->check(is_named)->option_text("FILE");
}

void add_data(CLI::App& app, DataArguments& data) {
    add_file(app, "--data", data.path, "A table, text, pictures, IDX, .npy, .npz or .safetensors. Required")
        ->required()
        ->option_text("PATH");
    using Decimal = TableOptions::Decimal;
    add_choice(app, "--decimal", data.table.decimal, {{"point", Decimal::Point}, {"comma", Decimal::Comma}},
               "Default: what the numbers show")
        ->group(table_group);
}

/// Repeated rather than listed, since a column's name may hold any separator.
void add_columns(CLI::App& app, const std::string& option, Names& names, const std::string& help) {
    add_repeated(app, option, help, [&names](const std::string& name) { names.push_back(name); })
        ->option_text("COLUMN")
        ->group(table_group);
}

void add_table(CLI::App& app, TableOptions& table) {
    using Task = TableOptions::Task;
    const CLI::Range row_counts(Index{1}, static_cast<Index>(TableOptions::row_counts.high));
    add_columns(app, "--target", table.target, "What to predict");
    add_columns(app, "--ignore", table.ignore, "Leave this out");
    add_columns(app, "--categorical", table.categorical, "Take its numbers for names");
    add_choice(app, "--task", table.task, {{"classification", Task::Classification}, {"regression", Task::Regression}},
               "Default: what the target shows")
        ->group(table_group);
    add_number<Index>(app, "--window", table.window, "Forecast from this many rows of a time series")
        ->check(row_counts)
        ->group(table_group);
    add_number<Index>(app, "--horizon", table.horizon, "Forecast this many rows. Default: 1")
        ->check(row_counts)
        ->group(table_group);
}

void add_images(CLI::App& app, ImageOptions& images) {
    constexpr const char* group = "Images";
    add_number<Index>(app, "--image-size", images.size, "Resize to N by N. Default: to suit the pictures")
        ->check(CLI::Range(Index{1}, longest_picture_side))
        ->group(group);
    const auto set_flip = [&images](std::int64_t votes) { images.flip = votes > 0; };
    app.add_flag_function("--flip,!--no-flip", set_flip, "Mirror half of the pictures in training")->group(group);
    add_number<double>(app, "--crop", images.crop, "Move the frame by up to this share in training")->group(group);
    app.add_flag("--stream", images.stream, "Decode in each epoch, to save memory")->group(group);
}

void add_text(CLI::App& app, TextOptions& text) {
    constexpr const char* group = "Text";
    app.add_option("--text", text.column, "Classify the texts in this column")->option_text("COLUMN")->group(group);
    add_choice(app, "--tokens", text.tokens, {{"character", TokenUnit::Character}, {"word", TokenUnit::Word}},
               "Default: characters in a file, words in a column")
        ->group(group);
    add_number<Index>(app, "--length", text.length, "Tokens in a sample. Default: to suit the text")
        ->check(CLI::Range(Index{1}, max_elements))
        ->group(group);
    add_number<Index>(app, "--vocabulary-size", text.vocabulary_size, "Keep the commonest tokens. Default: 20000")
        ->check(CLI::Range(Index{2}, max_elements))
        ->group(group);
}

void add_labels(CLI::App& app, DataArguments& data) {
    add_file(app, "--labels", data.labels, "IDX or .npy targets, if not in or beside the data");
}

void add_weights(CLI::App& app, ModelArguments& model) {
    add_file(app, "--weights", model.weights, "A safetensors state dict or a trained model");
}

void add_loss(CLI::App& app, ModelArguments& model) {
    app.add_option("--loss", model.loss, "Such as cross_entropy or mse. Default: the model's")->option_text("NAME");
}

void add_normalization(CLI::App& app, ModelArguments& model) {
    const auto add_list = [&app](const std::string& option, std::vector<double>& numbers, const char* help) {
        const auto parse = [&numbers, option](const std::string& list) {
            for (const std::string& word : CLI::detail::split(list, ','))
                numbers.push_back(parse_number<double>(option, word));
        };
        app.add_option_function<std::string>(option, parse, help)
            ->option_text("X[,X,X]")
            ->group("Images")
            ->needs("MODEL");
    };
    add_list("--mean", model.mean, "Subtracted from pixels of 0 to 1, for weights from elsewhere");
    add_list("--deviation", model.deviation, "What then divides them");
}

void add_report(CLI::App& app, std::string& path) {
    add_file(app, "--report", path, "Write a report as one HTML page");
}

void add_learning(CLI::App& app, TrainCommand& train) {
    app.option_defaults()->group("Learning");
    using Type = RateSchedule::Type;
    add_number<Index>(app, "--epochs", train.epochs, "Passes over the data");
    add_number<double>(app, "--learning-rate", train.learning_rate, "The optimizer's learning rate");
    add_choice(
        app, "--schedule", train.schedule,
        {{"constant", Type::Constant}, {"step", Type::Step}, {"cosine", Type::Cosine}, {"one_cycle", Type::OneCycle}},
        "How that rate changes");
    add_number<double>(app, "--warmup", train.warmup, "Epochs over which it first rises");
    add_number<double>(app, "--clip-norm", train.clip_norm, "Scale longer gradients down to this norm");
    add_number<Index>(app, "--accumulate", train.accumulation, "Batches that make one update");
    app.add_flag("--per-rank-statistics", train.per_rank_statistics, "Under mpirun, batch norm on each rank by itself");
    app.add_flag("--no-shuffle", train.no_shuffle, "Train in the file's order");
    add_number<Index>(app, "--seed", train.seed, "Fixes initial weights, split, order, augmentation and dropout");
}

void add_validation(CLI::App& app, TrainCommand& train) {
    app.option_defaults()->group("Validation");
    CLI::Option* const split = add_number<double>(app, "--validation-split", train.validation_split,
                                                  "Hold out this share, and keep the best epoch");
    CLI::Option* const validation =
        add_file(app, "--validation-data", train.validation.path, "Validate on these data, and keep the best epoch")
            ->excludes(split);
    add_file(app, "--validation-labels", train.validation.labels, "Their targets, if not in or beside them")
        ->needs(validation);
    add_number<Index>(app, "--patience", train.patience, "Stop after this many epochs without a better one");
    add_number<Index>(app, "--folds", train.folds, "Cross-validate first; --out is then optional")
        ->check(CLI::Range(Index{2}, max_elements));
}

void add_checkpoints(CLI::App& app, TrainCommand& train) {
    app.option_defaults()->group("Checkpoints");
    CLI::Option* const resume = app.add_flag("--resume", train.resume, "Go on from the checkpoint beside --out");
    CLI::Option* const interval = add_number<double>(app, "--checkpoint-every", train.checkpoint_seconds,
                                                     "Seconds. Default: 2, or more for a large model");
    app.add_flag("--no-checkpoint", train.no_checkpoint, "Write none")->excludes(resume)->excludes(interval);
}

void add_train(CLI::App& program) {
    auto [app, train] = add_command<TrainCommand>(program, "train", "Train a model and save it");
    add_data(app, train.data);
    add_labels(app, train.data);
    add_table(app, train.data.table);
    add_images(app, train.data.images);
    add_text(app, train.data.text);
    app.get_option("MODEL")->required(false)->description(
        "A JSON description, a trained model or an ONNX file. Default: to suit the data");
    add_file(app, "--out", train.out, "Where to save the trained model");
    add_file(app, "--save-description", train.description, "Write the description, for editing");
    add_file(app, "--log", train.log, "Write the run's progress as JSON lines");
    add_report(app, train.report);
    add_weights(app, train.model);
    add_loss(app, train.model);
    add_normalization(app, train.model);
    app.add_flag("--new-head", train.new_head, "Replace the last layer of the trained weights");
    app.add_flag("--head-only", train.head_only, "Train that layer alone");
    add_learning(app, train);
    add_validation(app, train);
    add_checkpoints(app, train);
    app.footer(R"(Options override the model's "training" block.

Examples:
  lamina train --data houses.csv --target price --out houses.safetensors --report houses.html
  lamina train --data iris.csv --target species --folds 5
  lamina train cnn.json --data train-images-idx3-ubyte.gz --out cnn.safetensors --resume
  lamina train --weights cnn.safetensors --data photos --out tuned.safetensors)");
}

void add_evaluate(CLI::App& program) {
    auto [app, evaluate] = add_command<EvaluateCommand>(program, "evaluate", "Score a trained model's predictions");
    add_data(app, evaluate.data);
    add_labels(app, evaluate.data);
    add_weights(app, evaluate.model);
    add_loss(app, evaluate.model);
    add_normalization(app, evaluate.model);
    add_report(app, evaluate.report);
    app.add_flag("--json", evaluate.json, "Print one JSON object");
    app.footer(R"(Example:
  lamina evaluate cnn.safetensors --data t10k-images-idx3-ubyte.gz --json)");
}

void add_predict(CLI::App& program) {
    auto [app, predict] = add_command<PredictCommand>(program, "predict", "Write a trained model's predictions");
    add_data(app, predict.data);
    add_file(app, "--out", predict.out, ".csv for a table, .npy for the output, .safetensors for all. Required")
        ->required();
    add_weights(app, predict.model);
    add_normalization(app, predict.model);
    app.footer(R"(Examples:
  lamina predict cnn.safetensors --data images.npy --out predictions.csv
  lamina predict cnn.json --weights torch.safetensors --data x.npy --out y.npy)");
}

void add_generate(CLI::App& program) {
    auto [app, generate] = add_command<GenerateCommand>(program, "generate", "Continue a text with a language model");
    app.remove_option(app.get_option("--batch-size"));
    const auto add_words = [&app = app](const char* option, std::optional<std::string>& value, const char* help) {
        return app.add_option_function<std::string>(option, [&value](const std::string& text) { value = text; }, help);
    };
    add_words("--prompt", generate.prompt, "The text to continue")->option_text("TEXT");
    add_words("--ids", generate.ids, "Or its token ids, between spaces; then ids are written")
        ->option_text("IDS")
        ->excludes("--prompt");
    add_number<Index>(app, "--count", generate.count, "Tokens to add. Default: 200")
        ->check(CLI::Range(Index{0}, max_elements));
    add_number<double>(app, "--temperature", generate.sampling.temperature,
                       "Lower is tamer; 0 takes the likeliest. Default: 1");
    add_number<Index>(app, "--top-k", generate.sampling.top_k, "Choose among this many of the likeliest");
    add_number<double>(app, "--top-p", generate.sampling.top_p, "Choose among the likeliest that add up to this");
    add_number<std::uint64_t>(app, "--seed", generate.sampling.seed, "Another seed gives another text. Default: 0");
    add_number<std::int32_t>(app, "--stop-id", generate.stop_id, "End before this token");
    app.add_flag("--no-cache", generate.no_cache, "Run the whole sequence for each token");
    add_weights(app, generate.model);
    app.footer(R"(Example:
  lamina generate gpt.safetensors --prompt "Once upon a time" --temperature 0.8 --top-k 40)");
}

void add_summary(CLI::App& program) {
    auto [app, summary] = add_command<SummaryCommand>(program, "summary", "Show a model's layers, memory and kernels");
    add_loss(app, summary.model);
    app.footer(R"(Example:
  lamina summary cnn.json --batch-size 512)");
}

void add_bench(CLI::App& program) {
    auto [app, bench] = add_command<BenchCommand>(program, "bench", "Time a model's step on random data");
    add_choice(app, "--task", bench.task,
               {{"train", BenchCommand::Task::Train},
                {"infer", BenchCommand::Task::Infer},
                {"generate", BenchCommand::Task::Generate}},
               "Default: train, if there is a training block");
    add_loss(app, bench.model);
    app.add_flag("--profile", bench.profile, "Also time each kernel");
    app.add_flag("--json", bench.json, "Print one JSON object");
    app.footer(R"(Examples:
  lamina bench cnn.json --profile
  lamina bench cnn.json --task infer --batch-size 1 --json)");
}

void add_visualize(CLI::App& program) {
    using Style = VisualizeCommand::Style;
    auto [app, visualize] =
        add_command<VisualizeCommand>(program, "visualize", "Draw a trained model's filters or feature maps");
    add_file(app, "--out", visualize.out, ".png or .jpg for one layer, a folder for all. Required")
        ->required()
        ->option_text("FILE|FOLDER");
    CLI::Option* const data =
        add_file(app, "--data", visualize.data.path, "Draw the feature maps of a sample of these");
    add_number<Index>(app, "--sample", visualize.sample, "Which sample. Default: 0, the first")
        ->check(CLI::Range(Index{0}, max_elements))
        ->needs(data);
    app.add_option_function<std::string>(
           "--layer", [&layer = visualize.layer](const std::string& name) { layer = name; },
           "Only this one. Default for a file: the first")
        ->option_text("NAME");
    add_choice(app, "--style", visualize.style, {{"grey", Style::Grey}, {"signed", Style::Signed}},
               "Default: signed filters, grey feature maps");
    add_number<Index>(app, "--zoom", visualize.zoom, "Pixels across each value. Default: to suit")
        ->check(CLI::Range(Index{1}, max_zoom));
    add_weights(app, visualize.model);
    add_normalization(app, visualize.model);
    app.footer(R"(Examples:
  lamina visualize cnn.safetensors --out filters.png
  lamina visualize cnn.safetensors --data images.npy --sample 7 --out pictures)");
}

void add_export(CLI::App& program) {
    auto [app, command] = add_command<ExportCommand>(program, "export", "Write a trained model as an ONNX file");
    add_file(app, "--out", command.out, "The .onnx file. Required")->required();
    app.add_flag("--bytes", command.takes_bytes, "Inputs take uint8, which the graph scales as training did");
    app.add_flag("--channels-first", command.channels_first, "Images and volumes are laid out as in PyTorch");
    add_weights(app, command.model);
    app.footer(R"(Example:
  lamina export cnn.safetensors --out cnn.onnx)");
}

void add_schema(CLI::App& program) {
    program.add_subcommand("schema", "Print the JSON Schema of descriptions, for editors")
        ->callback(print_schema)
        ->footer(R"(Example:
  lamina schema > description.schema.json)");
}

/// CLI11 would report a mistyped command or option as something else that is missing.
std::string explain(const CLI::App& program, const CLI::ParseError& error) {
    const std::vector<std::string> unknown = program.remaining(true);
    const std::vector<CLI::App*> commands = program.get_subcommands();
    return fmt::format("{}; see 'lamina {}--help'",
                       unknown.empty() ? error.what() : fmt::format("unexpected argument '{}'", unknown.front()),
                       commands.empty() ? "" : commands.front()->get_name() + ' ');
}

int report(const std::string& message, int status) {
    std::cerr << "Error: " << message << '\n';
    return status;
}

int run_program(int count, char** words) {
    CLI::App program("Lamina trains and runs neural networks, on the CPU or an NVIDIA GPU.", "lamina");
    program.set_version_flag("--version", "lamina " LAMINA_VERSION, "Print the version and exit");
    program.require_subcommand(1);
    program.option_defaults()->take_last();
    for (const auto add : {add_train, add_evaluate, add_predict, add_generate, add_summary, add_bench, add_visualize,
                           add_export, add_schema})
        add(program);
    program.footer(R"(Example:
  lamina train cnn.json --data train-images-idx3-ubyte.gz --out cnn.safetensors
  lamina evaluate cnn.safetensors --data t10k-images-idx3-ubyte.gz

'lamina COMMAND --help' lists a command's options.)");

    try {
        program.parse(count, words);
    } catch (const CLI::Success& request) {
        return placement().rank > 0 ? 0 : program.exit(request);
    } catch (const CLI::ParseError& error) {
        return placement().rank > 0 ? 0 : report(explain(program, error), misuse);
    }
    if (std::fflush(stdout) != 0) throw std::system_error(errno, std::generic_category(), "cannot write the results");
    return 0;
}

}  // namespace
}  // namespace lamina::program

int main(int count, char** words) {
    using namespace lamina::program;
    try {
        // A limit on file sizes then fails the write, which cleans up, instead of killing the process.
        if (std::signal(SIGXFSZ, SIG_IGN) == SIG_ERR) throw std::system_error(errno, std::generic_category());
        return run_program(count, words);
    } catch (const std::bad_alloc&) {
        return report("out of memory; use a smaller --batch-size, network or data file", failure);
    } catch (const std::exception& error) {
        return report(error.what(), failure);
    }
}
