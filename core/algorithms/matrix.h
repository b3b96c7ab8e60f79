#pragma once

#include <cstdint>
#include <span>
#include <vector>

// The little linear algebra that rounding needs, on the interpreter's matrix kernel. No result
// depends on the number of threads.

namespace ql {

/// Elements that lie elsewhere.
struct MatrixView {
  const float* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 1;

  float operator()(int64_t row, int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }
  MatrixView transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  MatrixView row_range(int64_t first, int64_t count) const {
    return {data + first * row_stride, count, columns, row_stride, column_stride};
  }
  MatrixView column_range(int64_t first, int64_t count) const {
    return transposed().row_range(first, count).transposed();
  }
};

/// Row-major, and zeros at first.
class Matrix {
 public:
  Matrix() = default;
  Matrix(int64_t rows, int64_t columns) : rows_(rows), columns_(columns), values_(rows * columns) {}
  explicit Matrix(MatrixView source);

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  bool empty() const { return values_.empty(); }

  std::span<float> values() { return values_; }
  std::span<const float> values() const { return values_; }
  std::span<float> operator[](int64_t row) { return values().subspan(row * columns_, columns_); }
  std::span<const float> operator[](int64_t row) const {
    return values().subspan(row * columns_, columns_);
  }
  MatrixView view() const { return {values_.data(), rows_, columns_, columns_}; }

 private:
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  std::vector<float> values_;
};

/// Where add_product() puts its result.
struct ProductTarget {
  float* data = nullptr;
  int64_t row_stride = 0;
  float factor = 1;
  /// What lies below the diagonal may be left out.
  bool upper_only = false;
};

/// target += factor * left * right.
void add_product(ProductTarget target, MatrixView left, MatrixView right);
Matrix product(MatrixView left, MatrixView right);

/// Replaces the upper triangle of a symmetric matrix H by U, with H = U^T U. The lower triangle
/// means nothing, before or after. False if H is not positive definite.
bool factorise(Matrix& matrix);

/// Replaces `right` by the solution X of U^T X = right.
void solve_transposed(const Matrix& upper, Matrix& right);

}  // namespace ql
