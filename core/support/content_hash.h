#pragma once

#include <string>

#include "core/support/input_file.h"

namespace ql {

/// XXH3's 128 bits of the whole file, in hexadecimal. It tells files apart; it is no signature.
std::string content_hash(const InputFile& file);

}  // namespace ql
