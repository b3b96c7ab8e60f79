#include "core/algorithms/matrix.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include "core/numeric/row_kernels.h"
#include "core/runtime/simd/product.h"
#include "core/support/parallel.h"

namespace ql {
namespace {

// A thread's tile of a product. The right side's part and a strip of results stay in its cache.
constexpr int64_t kTileRows = 768;
constexpr int64_t kTileColumns = 256;
constexpr int64_t kTileDepth = 384;
constexpr int64_t kStripRows = 48;

/// Rows that are eliminated one by one before a product updates the rest.
constexpr int64_t kPanelRows = 64;

void copy_rows(MatrixView source, float* out) {
  if (source.column_stride == 1) {
    for (int64_t row = 0; row < source.rows; ++row)
      out = std::copy_n(source.data + row * source.row_stride, source.columns, out);
    return;
  }
  // In bands, so that each cache line of the source is fetched once.
  constexpr int64_t kBand = 16;
  for (int64_t first = 0; first < source.rows; first += kBand) {
    const int64_t last = std::min(first + kBand, source.rows);
    for (int64_t column = 0; column < source.columns; ++column) {
      for (int64_t row = first; row < last; ++row)
        out[row * source.columns + column] = source(row, column);
    }
  }
}

void add_tile(ProductTarget target, MatrixView left, MatrixView right) {
  const int64_t columns = right.columns;
  const auto sums = std::make_unique_for_overwrite<float[]>(kStripRows * columns);
  const auto copy = std::make_unique_for_overwrite<float[]>(kStripRows * kTileDepth);
  for (int64_t k = 0; k < left.columns; k += kTileDepth) {
    const int64_t depth = std::min(kTileDepth, left.columns - k);
    const simd::PackedMatrix packed(right.row_range(k, depth).data,
                                    {columns, depth, right.column_stride, right.row_stride});
    for (int64_t first = 0; first < left.rows; first += kStripRows) {
      MatrixView strip =
          left.row_range(first, std::min(kStripRows, left.rows - first)).column_range(k, depth);
      if (strip.column_stride != 1) {
        copy_rows(strip, copy.get());
        strip = {copy.get(), strip.rows, depth, depth};
      }
      simd::multiply({strip.data, strip.row_stride, strip.rows, 0, columns, sums.get(), columns},
                     packed, nullptr, {});
      for (int64_t row = 0; row < strip.rows; ++row) {
        add_rows({target.data + (first + row) * target.row_stride, static_cast<size_t>(columns)},
                 sums.get() + row * columns, 0, {&target.factor, 1});
      }
    }
  }
}

/// Takes from `row` what the rows of `solved` from `first` up to `pivot` account for.
void eliminate(std::span<float> row, const float* solved, int64_t stride, const Matrix& upper,
               int64_t first, int64_t pivot) {
  std::array<float, kPanelRows> factors;
  for (int64_t j = first; j < pivot; ++j) factors[j - first] = -upper[j][pivot];
  add_rows(row, solved, stride, std::span(factors).first(pivot - first));
}

void divide_row(std::span<float> row, float divisor) {
  const float factor = 1 / divisor;
  for (float& value : row) value *= factor;
}

}  // namespace

Matrix::Matrix(MatrixView source) : Matrix(source.rows, source.columns) {
  copy_rows(source, values_.data());
}

void add_product(ProductTarget target, MatrixView left, MatrixView right) {
  const int64_t across = (right.columns + kTileColumns - 1) / kTileColumns;
  const int64_t down = (left.rows + kTileRows - 1) / kTileRows;
  parallel_for(across * down, 1, [&](int64_t tile, int64_t) {
    const int64_t row = tile / across * kTileRows;
    const int64_t column = tile % across * kTileColumns;
    const int64_t columns = std::min(kTileColumns, right.columns - column);
    const int64_t end = target.upper_only ? std::min(left.rows, column + columns) : left.rows;
    if (row >= end) return;
    ProductTarget own = target;
    own.data += row * target.row_stride + column;
    add_tile(own, left.row_range(row, std::min(kTileRows, end - row)),
             right.column_range(column, columns));
  });
}

Matrix product(MatrixView left, MatrixView right) {
  Matrix result(left.rows, right.columns);
  add_product({result.values().data(), right.columns}, left, right);
  return result;
}

bool factorise(Matrix& matrix) {
  const int64_t size = matrix.rows();
  for (int64_t first = 0; first < size; first += kPanelRows) {
    const int64_t count = std::min(kPanelRows, size - first);
    const MatrixView above = matrix.view().row_range(0, first);
    add_product({&matrix[first][first], size, -1}, above.column_range(first, count).transposed(),
                above.column_range(first, size - first));
    for (int64_t k = first; k < first + count; ++k) {
      const std::span<float> row = matrix[k].subspan(k);
      eliminate(row, &matrix[first][k], size, matrix, first, k);
      if (!(row[0] > 0) || !std::isfinite(row[0])) return false;
      divide_row(row, std::sqrt(row[0]));
    }
  }
  return true;
}

void solve_transposed(const Matrix& upper, Matrix& right) {
  const int64_t size = upper.rows();
  for (int64_t first = 0; first < size; first += kPanelRows) {
    const int64_t count = std::min(kPanelRows, size - first);
    add_product({right[first].data(), right.columns(), -1},
                upper.view().row_range(0, first).column_range(first, count).transposed(),
                right.view().row_range(0, first));
    for (int64_t k = first; k < first + count; ++k) {
      eliminate(right[k], right[first].data(), right.columns(), upper, first, k);
      divide_row(right[k], upper[k][k]);
    }
  }
}

}  // namespace ql
