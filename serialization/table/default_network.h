#pragma once

#include <lamina/serialization/table/table_encoding.h>

namespace lamina {

/// A description with a training block for a table of that many samples. Only the targets, the outputs and the window
/// of `encoding` matter.
Json default_table_description(const TableEncoding& encoding, Index samples);

}  // namespace lamina
