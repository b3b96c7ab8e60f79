// FULLY_CONNECTED and BATCH_MATMUL.

#include "core/runtime/kernels/broadcast.h"
#include "core/runtime/kernels/matrix_product.h"

namespace ql {
namespace {

/// LiteRT's two 4-bit kernels do not look at the option.
bool has_asymmetric_input(Call& call) {
  const Tensor& weights = call.input_tensor(1);
  if (weights.quantization.blocks) return true;
  const Shape& shape = call.input_shape(1);
  const bool fast_4_bit =
      weights.type == DataType::INT4 && shape[0] >= 4 && shape[1] >= 32 && shape[1] % 2 == 0;
  return !fast_4_bit && call.options().flag("asymmetric_quantize_inputs");
}

void fully_connected(Call& call) {
  const Shape& input = call.input_shape(0);
  const Shape& weights = call.input_shape(1);
  expect_rank(weights, 2, "weights");
  if (call.options().integer("weights_format") != 0) unsupported("its weights are shuffled");
  const int64_t units = weights[0];
  const int64_t depth = weights[1];
  const bool keep_dimensions = call.options().flag("keep_num_dims");
  if (depth == 0 || element_count(input) % depth != 0 ||
      (keep_dimensions && (input.empty() || input.back() != depth))) {
    fail("its input {} does not fit its weights {}", format_shape(input), format_shape(weights));
  }
  const int64_t rows = element_count(input) / depth;
  Shape shape = keep_dimensions ? input : to_shape(std::array{rows, units});
  shape.back() = weights[0];
  call.set_output(0, multiply_out(call, {.layout = {units, depth, depth},
                                         .rows = rows,
                                         .row_stride = depth,
                                         .output_shape = std::move(shape),
                                         .channels = units,
                                         .dynamic_run = depth,
                                         .dynamic_asymmetric = has_asymmetric_input(call)}));
}

Value swap_last_axes(const Value& matrices) {
  Shape shape = matrices.shape();
  const int64_t rows = shape.end()[-2];
  const int64_t columns = shape.back();
  std::swap(shape.end()[-2], shape.back());
  Value swapped(matrices.type(), shape);
  with_type<float, int8_t, uint8_t, int16_t>(matrices.type(), [&]<class T>(T) {
    const T* from = matrices.as<T>().data();
    T* to = swapped.writable<T>().data();
    for (int64_t first = 0; first < matrices.size(); first += rows * columns) {
      for (int64_t c = 0; c < columns; ++c) {
        for (int64_t r = 0; r < rows; ++r) *to++ = from[first + r * columns + c];
      }
    }
  });
  return swapped;
}

void batch_matmul(Call& call) {
  const Shape& a = call.input_shape(0);
  const Shape& b = call.input_shape(1);
  if (a.size() < 2 || b.size() < 2) fail("its operands must have at least 2 dimensions");
  const bool transpose_a = call.options().flag("adj_x");
  const bool transpose_b = call.options().flag("adj_y");
  const int64_t rows = a.end()[transpose_a ? -1 : -2];
  const int64_t depth = a.end()[transpose_a ? -2 : -1];
  const int64_t columns = b.end()[transpose_b ? -2 : -1];
  if (b.end()[transpose_b ? -1 : -2] != depth) {
    fail("its operands {} and {} cannot be multiplied", format_shape(a), format_shape(b));
  }
  const Shape a_batches(a.begin(), a.end() - 2);
  const Shape b_batches(b.begin(), b.end() - 2);
  MatrixProduct product{
      .layout = {columns, depth, transpose_b ? depth : 1, transpose_b ? 1 : columns},
      .matrices = element_count(b_batches),
      .matrix_stride = depth * columns,
      .rows = rows,
      .row_stride = depth,
      .output_shape = broadcast_shape(a_batches, b_batches),
      .channels = columns,
      .dynamic_run = depth,
      .dynamic_asymmetric = call.options().flag("asymmetric_quantize_inputs")};
  if (transpose_a) product.arrange_input = swap_last_axes;
  product.output_shape.insert(product.output_shape.end(),
                              {static_cast<int32_t>(rows), static_cast<int32_t>(columns)});
  product.parts.clear();
  for_each_run(a_batches, b_batches, [&](const BroadcastRun& run) {
    constexpr size_t kMostProducts = 1 << 24;
    if (product.parts.size() + run.length > kMostProducts) fail("its batch is too large");
    for (int64_t i = 0; i < run.length; ++i) {
      product.parts.push_back({(run.a + i * run.a_advances) * rows * depth,
                               run.b + i * run.b_advances, (run.out + i) * rows * columns});
    }
  });
  call.set_output(0, multiply_out(call, product));
}

}  // namespace

void add_dense_kernels(KernelTable& table) {
  table.add(OpCode::FULLY_CONNECTED, fully_connected);
  table.add(OpCode::BATCH_MATMUL, batch_matmul);
}

}  // namespace ql
