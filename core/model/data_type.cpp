#include "core/model/data_type.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace ql {
namespace {

enum class Family { kSigned, kUnsigned, kOther };

struct TypeFacts {
  int bits;
  Family family;
};

TypeFacts facts_of(DataType type) {
  using enum schema::TensorType;
  switch (type) {
    case INT2: return {2, Family::kSigned};
    case INT4: return {4, Family::kSigned};
    case INT8: return {8, Family::kSigned};
    case INT16: return {16, Family::kSigned};
    case INT32: return {32, Family::kSigned};
    case INT64: return {64, Family::kSigned};
    case UINT4: return {4, Family::kUnsigned};
    case UINT8: return {8, Family::kUnsigned};
    case UINT16: return {16, Family::kUnsigned};
    case UINT32: return {32, Family::kUnsigned};
    case UINT64: return {64, Family::kUnsigned};
    case BOOL:
    case FLOAT8_E4M3FN:
    case FLOAT8_E5M2: return {8, Family::kOther};
    case FLOAT16:
    case BFLOAT16: return {16, Family::kOther};
    case FLOAT32: return {32, Family::kOther};
    case FLOAT64:
    case COMPLEX64: return {64, Family::kOther};
    case COMPLEX128: return {128, Family::kOther};
    default: return {0, Family::kOther};
  }
}

}  // namespace

std::string type_name(DataType type) {
  std::string name = schema::EnumNameTensorType(type);
  if (name.empty()) return fmt::format("type {}", static_cast<int>(type));
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  return name;
}

int type_bits(DataType type) { return facts_of(type).bits; }

bool is_integer(DataType type) { return facts_of(type).family != Family::kOther; }

bool is_signed_integer(DataType type) { return facts_of(type).family == Family::kSigned; }

uint64_t storage_bytes(DataType type, int64_t count) {
  return (static_cast<uint64_t>(count) * type_bits(type) + 7) / 8;
}

int64_t element_count(std::span<const int32_t> shape) {
  int64_t count = 1;
  for (const int32_t length : shape) count *= length;
  return count;
}

std::string format_shape(std::span<const int32_t> shape) {
  if (shape.empty()) return "scalar";
  std::string text;
  for (const int32_t length : shape) {
    if (!text.empty()) text += 'x';
    text += length < 0 ? "?" : std::to_string(length);
  }
  return text;
}

}  // namespace ql
