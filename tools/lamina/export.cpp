#include <lamina/framework/core/fail.h>
#include <lamina/serialization/atomic_file.h>
#include <lamina/serialization/onnx/export.h>
#include <lamina/serialization/schema.h>

#include "commands.h"
#include "setup.h"

namespace lamina::program {

void run(const ExportCommand& command) {
    if (extension_of(command.out) != ".onnx" && !is_stream(command.out))
        fail("{}: models are exported as ONNX; end the name in .onnx", command.out);
    refuse_to_overwrite(command.out, {command.model.path, command.model.weights});
    check_writable(command.out);

    ModelArguments on_host = command.model;
    on_host.execution = {.device = Device::Cpu};
    const std::vector<std::string> ports =
        export_onnx(command.out, open_trained_model(on_host),
                    {.takes_bytes = command.takes_bytes, .channels_first = command.channels_first});
    fmt::print(stderr, "Wrote {}\n", command.out);
    for (const std::string& port : ports) fmt::print(stderr, "  {}\n", port);
}

void print_schema() { fmt::print("{}", description_schema()); }

}  // namespace lamina::program
