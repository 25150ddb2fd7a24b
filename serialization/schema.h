#pragma once

#include <string>

namespace lamina {

/// The JSON Schema of descriptions, in draft 7, with every layer, activation, loss and optimizer registered so far.
std::string description_schema();

}  // namespace lamina
