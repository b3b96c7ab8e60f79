#pragma once

#include <utility>

#include "core/runtime/kernels/matrix_product.h"

// What plain and transposed convolutions share.

namespace ql {

/// The shapes of the operand `input` and of the weights. Throws unless both have that rank.
std::pair<Shape, Shape> convolution_shapes(Call& call, int input, int rank);
std::vector<int64_t> lengths_from(const Shape& shape, int first, int count);

/// Each of `filters` filters is one row of the weights, and reads `group_channels` channels.
MatrixProduct convolution_over(const Window& window, int64_t filters, int64_t group_channels);
/// The same, but throws unless the filters read all channels.
MatrixProduct ungrouped_convolution(const Window& window, int64_t filters, int64_t channels);

}  // namespace ql
