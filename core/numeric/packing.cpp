#include "core/numeric/packing.h"

namespace ql {
namespace {

// The width is a template parameter so that the compiler unrolls and vectorises the loops.
template <int kBits>
[[gnu::optimize("O3")]] void pack(const int8_t* __restrict values, size_t count,
                                  std::byte* __restrict packed) {
  constexpr size_t kPerByte = 8 / kBits;
  constexpr unsigned kMask = (1U << kBits) - 1;
  const size_t whole = count / kPerByte;
  for (size_t i = 0; i < whole; ++i) {
    uint8_t byte = 0;
    for (size_t j = 0; j < kPerByte; ++j) byte |= (values[i * kPerByte + j] & kMask) << (j * kBits);
    packed[i] = std::byte{byte};
  }
  if (count % kPerByte == 0) return;
  uint8_t last = 0;
  for (size_t j = 0; j < count % kPerByte; ++j) {
    last |= (values[whole * kPerByte + j] & kMask) << (j * kBits);
  }
  packed[whole] = std::byte{last};
}

}  // namespace

void pack_bits(std::span<const int8_t> values, int bits, std::span<std::byte> packed) {
  (bits == 4 ? pack<4> : pack<2>)(values.data(), values.size(), packed.data());
}

void unpack_bits(std::span<const std::byte> packed, int bits, bool is_signed,
                 std::span<int8_t> values) {
  const int mask = (1 << bits) - 1;
  const int sign = is_signed ? 1 << (bits - 1) : 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t position = i * bits;
    const int field = (std::to_integer<int>(packed[position / 8]) >> (position % 8)) & mask;
    values[i] = static_cast<int8_t>((field ^ sign) - sign);
  }
}

}  // namespace ql
