#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/runtime/kernel.h"
#include "core/runtime/kernels/window.h"
#include "core/runtime/simd/product.h"

namespace ql {

/// A dense layer, a convolution or a batch of products, as rows of the input times matrices of
/// weights. Lengths and offsets are in elements.
struct MatrixProduct {
  /// One group of a convolution, or one product of a batch.
  struct Part {
    int64_t input = 0;
    int64_t matrix = 0;
    int64_t output = 0;
    /// The index of its first column among the biases and scales.
    int64_t first_channel = 0;
  };

  simd::MatrixLayout layout;
  int64_t matrices = 1;
  int64_t matrix_stride = 0;
  /// Brings weights that no layout describes into `layout`.
  std::function<Value(const Value&)> arrange_weights;
  /// Brings an input that is not made of rows into rows.
  std::function<Value(const Value&)> arrange_input;

  /// Of each part. With a window, a row is what lies under the filter for one output pixel.
  int64_t rows = 0;
  int64_t row_stride = 0;
  std::optional<Window> window;
  std::vector<Part> parts = {Part()};

  /// The last dimension is the distance between two rows of the output.
  Shape output_shape;
  int64_t channels = 0;

  /// In a dynamic-range op, how many input values share a scale, and whether a zero point too.
  int64_t dynamic_run = 1;
  bool dynamic_asymmetric = false;
};

/// Computes it in the form that the op's operand types ask for.
Value multiply_out(Call& call, const MatrixProduct& product);

}  // namespace ql
