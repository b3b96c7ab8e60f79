#pragma once

#include "core/data/arrays.h"

// The .npy format: a line of Python that describes an array, then its elements.

namespace ql {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// Throws Error if `contents` is not a whole array.
Array decode_npy(const Buffer& contents);
Buffer encode_npy(const Array& array);

}  // namespace ql
