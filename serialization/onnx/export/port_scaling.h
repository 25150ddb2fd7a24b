#pragma once

#include <lamina/serialization/model.h>
#include <lamina/serialization/onnx/export.h>
#include <lamina/serialization/onnx/export/builder.h>

namespace lamina::onnx::exporting {

/// What the graph does to one input or output: (x - origin) * factor + offset. Each list repeats to fill a sample.
struct PortScaling {
    Numbers origin = 0;
    Numbers factor = 1;
    Numbers offset = 0;
    std::string meaning{};  ///< Of the values outside the graph, for users.

    [[nodiscard]] Exported applied_to(GraphBuilder& graph, Exported x) const;
};

/// A model's preprocessing, parted into the arithmetic that goes into the graph and the rest.
struct PartedPreprocessing {
    PartedPreprocessing(const Model& model, const OnnxOptions& options);

    std::vector<PortScaling> inputs;
    std::vector<PortScaling> outputs;

    /// What makes the graph's inputs out of files.
    std::optional<Preprocessing> rest;
};

}  // namespace lamina::onnx::exporting
