#pragma once

#include <cstdint>

#include "core/runtime/simd/bounds.h"
#include "core/runtime/value.h"

// Matrix products. Each sum runs over the depth in order, so no result depends on how the rows
// and columns are split between calls.

namespace ql::simd {

/// Where the elements of a matrix lie.
struct MatrixLayout {
  int64_t columns = 0;
  int64_t depth = 0;
  int64_t column_stride = 0;
  int64_t depth_stride = 1;
};

/// The right side of a product, laid out in panels of columns in the order that it is read.
class PackedMatrix {
 public:
  /// Every panel's width divides this.
  static constexpr int64_t kColumnGrain = 32;

  PackedMatrix(const float* elements, const MatrixLayout& layout);
  PackedMatrix(const int16_t* elements, const MatrixLayout& layout);

  int64_t depth() const { return depth_; }
  const void* panels() const { return panels_.get(); }

 private:
  int64_t depth_;
  /// Not a Value, whose slack would push the usual powers of two into the next size of block.
  std::shared_ptr<std::byte> panels_;
};

/// Rows of the left side against some columns. `first_column` is a multiple of kColumnGrain, and
/// is the column that `out` starts with.
template <class In, class Out>
struct Block {
  const In* rows = nullptr;
  int64_t row_stride = 0;
  int64_t row_count = 0;
  int64_t first_column = 0;
  int64_t column_count = 0;
  Out* out = nullptr;
  int64_t out_stride = 0;
};

/// `bias` starts with the block's first column, and may be null.
void multiply(const Block<float, float>& block, const PackedMatrix& matrix, const float* bias,
              Bounds bounds);

/// The sums over depths [first, last), modulo 2^32. `first` is even; after a row of odd depth one
/// more element must be readable.
void multiply(const Block<int16_t, int32_t>& block, const PackedMatrix& matrix, int64_t first,
              int64_t last);

}  // namespace ql::simd
