#pragma once

#include <lamina/serialization/data_source.h>
#include <lamina/serialization/table/table_options.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace lamina {

enum class Targets : std::uint8_t { IfPresent, Required, Ignored };

/// Prints to standard error.
void print_warning(const std::string& message);

struct DataOptions {
    Path labels{};  ///< An IDX or .npy file of targets, instead of those in or beside the data file.
    Targets targets = Targets::IfPresent;
    std::function<void(const std::string&)> warn = print_warning;
    TableOptions table{};
    ImageOptions images{};
    TextOptions text{};
};

/// Opens data of any kind for a model that is yet to be built, or for `Blueprint::of` one that is.
std::unique_ptr<DataSource> open_data(const Path& path, const Blueprint& blueprint = {},
                                      const DataOptions& options = {});

/// Opens the data, applies the model's preprocessing, and checks the samples against its network and loss.
Dataset load_dataset(const Path& path, const Model& model, const DataOptions& options = {});

/// The same, but a model without preprocessing gets it fitted to these data. So load the training data first.
Dataset load_dataset(const Path& path, Model& model, const DataOptions& options = {});

}  // namespace lamina
