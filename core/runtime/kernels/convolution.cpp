// Convolutions as matrix products: grouped, dilated, transposed and in three dimensions.

#include "core/runtime/kernels/matrix_product.h"

namespace ql {
namespace {

std::vector<int64_t> lengths_from(const Shape& shape, int first, int count) {
  return {shape.begin() + first, shape.begin() + first + count};
}

/// Each of `filters` filters is one row of the weights, and reads `group_channels` channels.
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

/// The input's shape and the weights', both of `rank`.
std::pair<Shape, Shape> convolution_shapes(Call& call, int input, int rank) {
  expect_rank(call.input_shape(input), rank, "input");
  expect_rank(call.input_shape(1), rank, "weights");
  return {call.input_shape(input), call.input_shape(1)};
}

/// The lengths in space of the output shape that a transposed convolution has as its operand 0.
std::vector<int64_t> wanted_output(Call& call, const Shape& input, int64_t filters) {
  const Shape shape = to_shape(call.input(0).integers());
  if (shape.size() != input.size() || shape.front() != input.front() || shape.back() != filters) {
    fail("its output shape {} does not fit its input {} and its {} filters", format_shape(shape),
         format_shape(input), filters);
  }
  return lengths_from(shape, 1, static_cast<int>(shape.size()) - 2);
}

void conv_2d(Call& call) {
  const auto [input, weights] = convolution_shapes(call, 0, 4);
  const Window window(input, lengths_from(weights, 1, 2), call.options());
  MatrixProduct product = convolution_over(window, weights[0], weights[3]);
  product.dynamic_asymmetric = call.input_tensor(1).quantization.per_channel();
  run_matrix_product(call, product);
}

void conv_3d(Call& call) {
  const auto [input, weights] = convolution_shapes(call, 0, 5);
  const Window window(input, lengths_from(weights, 0, 3), call.options());
  MatrixProduct product = ungrouped_convolution(window, weights[4], weights[3]);
  product.layout.column_stride = 1;
  product.layout.depth_stride = weights[4];
  run_matrix_product(call, product);
}

void transpose_conv(Call& call) {
  const auto [input, weights] = convolution_shapes(call, 2, 4);
  const Window window(input, lengths_from(weights, 1, 2), call.options(),
                      wanted_output(call, input, weights[0]));
  MatrixProduct product = ungrouped_convolution(window, weights[0], weights[3]);
  product.dynamic_asymmetric = true;
  run_matrix_product(call, product);
}

void conv_3d_transpose(Call& call) {
  const auto [input, weights] = convolution_shapes(call, 2, 5);
  const Window window(input, lengths_from(weights, 0, 3), call.options(),
                      wanted_output(call, input, weights[3]));
  MatrixProduct product = ungrouped_convolution(window, weights[3], weights[4]);
  product.arrange_weights = swap_last_axes;
  product.layout.column_stride = 1;
  product.layout.depth_stride = weights[3];
  run_matrix_product(call, product);
}

/// MediaPipe's op. Its options are a C struct: padding (1 same, 2 valid), then two strides.
void transpose_conv_with_bias(Call& call) {
  const auto [input, weights] = convolution_shapes(call, 0, 4);
  const std::vector<int32_t> fields = call.op().custom_options.read_all<int32_t>();
  if (fields.size() < 3) fail("its options are too short");
  const bool same = fields[0] == 1;
  const Options options = Options("TransposeConvOptions")
                              .with("padding", static_cast<int64_t>(same ? schema::Padding::SAME
                                                                         : schema::Padding::VALID))
                              .with("stride_w", int64_t{fields[1]})
                              .with("stride_h", int64_t{fields[2]});
  std::vector<int64_t> output;
  for (const int axis : {1, 2}) {
    const int64_t stride = fields[3 - axis];
    output.push_back(same ? stride * input[axis] : stride * (input[axis] - 1) + weights[axis]);
  }
  const Window window(input, lengths_from(weights, 1, 2), options, output);
  run_matrix_product(call, ungrouped_convolution(window, weights[0], weights[3]));
}

}  // namespace

void add_convolution_kernels(KernelTable& table) {
  table.add(OpCode::CONV_2D, conv_2d);
  table.add(OpCode::CONV_3D, conv_3d);
  table.add(OpCode::TRANSPOSE_CONV, transpose_conv);
  table.add(OpCode::CONV_3D_TRANSPOSE, conv_3d_transpose);
  table.add_custom("Convolution2DTransposeBias", transpose_conv_with_bias);
}

}  // namespace ql
