#pragma once

#include <string>
#include <vector>

namespace ql {

/// Names every field and union member of a verified .tflite flatbuffer that our schema lacks.
std::vector<std::string> find_unknown_fields(const void* flatbuffer);

}  // namespace ql
