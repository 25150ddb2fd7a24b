#pragma once

#include <lamina/serialization/runs/run.h>

#include <string>

namespace lamina {

/// What a report is about. It leaves out the sections of whatever is null.
struct Report {
    std::string title;
    const Model& model;
    const Assessment& assessment;
    std::string samples = "samples";  ///< What the assessed ones are, such as "validation samples".

    const Dataset* data = nullptr;       ///< The assessed data, for pictures of the worst samples.
    const DataSource* source = nullptr;  ///< Their source, for saying where those are.
    const History* history = nullptr;
    const CrossValidation* cross_validation = nullptr;
};

/// One HTML page, without scripts or links to anything else. Written atomically.
void write_report(const Path& path, const Report& report);

/// Such as "conv2d + relu, frozen".
std::string type_with_options(const LayerDefinition& layer);

}  // namespace lamina
