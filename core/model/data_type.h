#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "schema/enums_generated.h"

namespace ql {

using DataType = schema::TensorType;

/// "float32", "int8". A type newer than we know is "type 31".
std::string type_name(DataType type);

/// Bits an element; 0 for types without a fixed size (strings, resources, variants, unknown).
int type_bits(DataType type);
bool is_integer(DataType type);
bool is_signed_integer(DataType type);

/// Bytes of `count` elements, packed where they are narrower than a byte.
uint64_t storage_bytes(DataType type, int64_t count);

using Shape = std::vector<int32_t>;

int64_t element_count(std::span<const int32_t> shape);

/// "1x16x16x32", with "?" for an open dimension; "scalar" for rank 0.
std::string format_shape(std::span<const int32_t> shape);

}  // namespace ql
