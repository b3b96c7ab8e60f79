#pragma once

#include <cstdint>
#include <span>

// The vector part of HistogramBuilder. A float's key is its upper 16 bits without the sign; its
// code is twice the key, plus one if it is negative.

namespace ql::simd {

constexpr int kLargestFiniteKey = 0x7F7F;
constexpr int kCodeBlock = 2048;

struct CodeSummary {
  int64_t count = 0;
  /// Increments of one counter wait for each other, so zeros, and perhaps one other common code,
  /// are counted here and not written.
  int64_t zeros = 0;
  uint16_t common_code = 0;
  int64_t common_count = 0;
  /// Of the keys that are not zero.
  int least = kLargestFiniteKey;
  int most = 0;
};

/// Writes, in any order, the codes of those of up to kCodeBlock values that are finite and not
/// zero. `codes` has room for a whole block.
CodeSummary encode_for_histogram(std::span<const float> values, uint16_t* codes);

}  // namespace ql::simd
