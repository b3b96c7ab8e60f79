// CONV_2D and CONV_3D, as matrix products.

#include "core/runtime/kernels/convolution.h"

namespace ql {
namespace {

void conv_2d(Call& call) {
  const auto [input, weights] = convolution_shapes(call, 0, 4);
  const Window window(input, lengths_from(weights, 1, 2), call.options());
  MatrixProduct product = convolution_over(window, weights[0], weights[3]);
  product.dynamic_asymmetric = call.input_tensor(1).quantization.per_channel();
  call.set_output(0, multiply_out(call, product));
}

void conv_3d(Call& call) {
  const auto [input, weights] = convolution_shapes(call, 0, 5);
  const Window window(input, lengths_from(weights, 0, 3), call.options());
  MatrixProduct product = ungrouped_convolution(window, weights[4], weights[3]);
  product.layout.column_stride = 1;
  product.layout.depth_stride = weights[4];
  call.set_output(0, multiply_out(call, product));
}

}  // namespace

std::vector<int64_t> lengths_from(const Shape& shape, int first, int count) {
  return {shape.begin() + first, shape.begin() + first + count};
}

MatrixProduct convolution_over(const Window& window, int64_t filters, int64_t group_channels) {
  if (group_channels == 0 || window.channels == 0 || window.channels % group_channels != 0 ||
      filters % (window.channels / group_channels) != 0) {
    fail("its {} filters of {} channels do not fit an input of {} channels", filters,
         group_channels, window.channels);
  }
  const int64_t groups = window.channels / group_channels;
  const int64_t columns = filters / groups;
  const int64_t depth = window.taps() * group_channels;
  const auto& [deep, high, wide] = window.axes;
  MatrixProduct product{.layout = {columns, depth, depth},
                        .matrices = groups,
                        .matrix_stride = columns * depth,
                        .row_stride = window.channels,
                        .window = window,
                        .output_shape = window.output_shape(filters),
                        .channels = filters,
                        .dynamic_run = deep.input * high.input * wide.input * window.channels};
  if (1.0 * window.batches * deep.output * high.output * wide.output > Value::kMostBytes) {
    fail("its output {} is too large", format_shape(product.output_shape));
  }
  product.rows = window.batches * deep.output * high.output * wide.output;
  for (int64_t group = 1; group < groups; ++group) {
    product.parts.push_back({group * group_channels, group, group * columns, group * columns});
  }
  return product;
}

MatrixProduct ungrouped_convolution(const Window& window, int64_t filters, int64_t channels) {
  if (channels != window.channels) {
    fail("its filters have {} channels and its input has {}", channels, window.channels);
  }
  return convolution_over(window, filters, channels);
}

std::pair<Shape, Shape> convolution_shapes(Call& call, int input, int rank) {
  expect_rank(call.input_shape(input), rank, "input");
  expect_rank(call.input_shape(1), rank, "weights");
  return {call.input_shape(input), call.input_shape(1)};
}

void add_convolution_kernels(KernelTable& table) {
  table.add(OpCode::CONV_2D, conv_2d);
  table.add(OpCode::CONV_3D, conv_3d);
}

}  // namespace ql
