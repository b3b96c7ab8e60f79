#include "core/runtime/kernels/matrix_product.h"

#include <algorithm>
#include <numeric>

#include "core/runtime/fused_activation.h"
#include "core/runtime/kernels/layer.h"
#include "core/support/parallel.h"

namespace ql {
namespace {

using Part = MatrixProduct::Part;
using simd::PackedMatrix;

int64_t pieces_of(int64_t total, int64_t piece) { return (total + piece - 1) / piece; }

Value arranged(const std::function<Value(const Value&)>& arrange, const Value& value) {
  return arrange ? arrange(value) : value;
}

/// Cuts the product into blocks that stay in the cache and calls `work(part, block, position)`
/// for each, in parallel. The block has its rows and columns; `position` is where it starts in
/// the output.
template <class In, class Out, class Work>
void for_each_block(const MatrixProduct& product, const Value& input, In padding, Work work) {
  constexpr int64_t kMostRows = 96;
  constexpr int64_t kLeastWorkForAThread = 1 << 20;
  const int64_t columns = product.layout.columns;
  const int64_t depth = product.layout.depth;
  if (product.rows == 0 || columns == 0 || product.parts.empty()) return;
  const int64_t rows = pieces_of(product.rows, pieces_of(product.rows, kMostRows) * 6) * 6;
  const int64_t strips = pieces_of(product.rows, rows);
  // Only a product of few rows needs its columns split to keep all threads busy.
  const int64_t splits = pieces_of(thread_count(), strips * std::ssize(product.parts));
  const int64_t width =
      pieces_of(columns, splits * PackedMatrix::kColumnGrain) * PackedMatrix::kColumnGrain;
  const int64_t across = pieces_of(columns, width);
  const int64_t block_work = std::min(rows, product.rows) * width * std::max<int64_t>(depth, 1);
  const int64_t blocks = std::ssize(product.parts) * strips * across;
  const bool gathers = product.window && !product.window->is_pointwise();

  parallel_for(blocks, pieces_of(kLeastWorkForAThread, block_work), [&](int64_t from, int64_t to) {
    Value patches;
    if (gathers) patches = Value(type_of<In>(), to_shape(std::array{rows, depth}));
    for (int64_t index = from; index < to; ++index) {
      const Part& part = product.parts[index / across / strips];
      const int64_t row = index / across % strips * rows;
      const int64_t column = index % across * width;
      simd::Block<In, Out> block{.rows = input.as<In>().data() + part.input,
                                 .row_stride = product.row_stride,
                                 .row_count = std::min(rows, product.rows - row),
                                 .first_column = column,
                                 .column_count = std::min(width, columns - column),
                                 .out_stride = product.output_shape.back()};
      if (gathers) {
        product.window->gather(block.rows, depth / product.window->taps(), padding, row,
                               block.row_count, patches.writable<In>().data());
        block.rows = patches.as<In>().data();
        block.row_stride = depth;
      } else {
        block.rows += row * product.row_stride;
      }
      work(part, block, part.output + row * block.out_stride + column);
    }
  });
}

template <class T>
std::vector<PackedMatrix> pack_matrices(const MatrixProduct& product, const Value& weights) {
  std::vector<PackedMatrix> packed;
  packed.reserve(product.matrices);
  for (int64_t m = 0; m < product.matrices; ++m) {
    packed.emplace_back(weights.as<T>().data() + m * product.matrix_stride, product.layout);
  }
  return packed;
}

void expect_same_groups(const MatrixProduct& product, const std::vector<PackedMatrix>& packed) {
  if (std::ssize(packed) != product.matrices) fail("its input changed its number of channels");
}

void multiply_in_floats(Call& call, const Layer& layer, const MatrixProduct& product, Value& out) {
  const Value input =
      layer.as_multiplied(arranged(product.arrange_input, call.input(layer.operands().input)),
                          product.dynamic_run, product.dynamic_asymmetric);
  const Value bias = layer.float_bias(product.channels);
  const Bounds bounds = bounds_of(fused_activation(call.options()));
  const auto pack = [&] {
    return pack_matrices<float>(product, arranged(product.arrange_weights, layer.float_weights()));
  };
  layer.with_prepared(pack, [&](const std::vector<PackedMatrix>& packed) {
    expect_same_groups(product, packed);
    for_each_block<float, float>(product, input, 0, [&](const Part& part, auto block, int64_t at) {
      block.out = out.writable<float>().data() + at;
      const float* biases = bias.as<float>().data() + part.first_channel + block.first_column;
      simd::multiply(block, packed[part.matrix], biases, bounds);
    });
  });
}

struct IntegerWeights {
  IntegerLayer layer;
  /// 16-bit weights are split into 256 * high + low, so that 32 bits can hold their products.
  std::vector<PackedMatrix> low;
  std::vector<PackedMatrix> high;
  /// For each column of each matrix; a narrow layer needs only the second, which is modulo 2^32.
  std::vector<int64_t> constant_terms;
  Value short_constant_terms;
};

IntegerWeights pack_integer_weights(Call& call, const Layer& layer, const MatrixProduct& product) {
  IntegerWeights packed{layer.integer_parameters(product.channels)};
  const Value stored =
      arranged(product.arrange_weights, call.stored_input(layer.operands().weights));
  const Value weights = simd::widen(stored, 0, DataType::INT16);
  const simd::MatrixLayout& layout = product.layout;
  packed.constant_terms.reserve(product.matrices * layout.columns);
  for (int64_t m = 0; m < product.matrices; ++m) {
    const int16_t* matrix = weights.as<int16_t>().data() + m * product.matrix_stride;
    for (int64_t c = 0; c < layout.columns; ++c) {
      int64_t sum = 0;
      for (int64_t k = 0; k < layout.depth && packed.layer.input_zero_point() != 0; ++k) {
        sum += matrix[c * layout.column_stride + k * layout.depth_stride];
      }
      const int64_t channel = (m * layout.columns + c) % product.channels;
      packed.constant_terms.push_back(packed.layer.constant_terms(channel, sum, layout.depth));
    }
  }
  packed.short_constant_terms =
      Value(DataType::INT32, to_shape(std::array{std::ssize(packed.constant_terms)}));
  std::ranges::copy(packed.constant_terms, packed.short_constant_terms.writable<int32_t>().begin());
  if (packed.layer.is_narrow()) packed.constant_terms = std::vector<int64_t>();

  if (stored.type() != DataType::INT16) {
    packed.low = pack_matrices<int16_t>(product, weights);
    return packed;
  }
  Value low = weights.clone();
  Value high = weights.clone();
  for (int16_t& w : low.writable<int16_t>()) w &= 0xFF;
  for (int16_t& w : high.writable<int16_t>()) w >>= 8;
  packed.low = pack_matrices<int16_t>(product, low);
  packed.high = pack_matrices<int16_t>(product, high);
  return packed;
}

using IntegerBlock = simd::Block<int16_t, int32_t>;

/// sum(a) of each row; none if no zero point of the weights would multiply them.
template <class Sum>
std::vector<Sum> row_sums(const IntegerLayer& layer, const IntegerBlock& block, int64_t depth) {
  std::vector<Sum> sums;
  for (int64_t r = 0; r < block.row_count && layer.has_weight_zero_points(); ++r) {
    const int16_t* row = block.rows + r * block.row_stride;
    sums.push_back(static_cast<Sum>(std::accumulate(row, row + depth, int64_t{0})));
  }
  return sums;
}

/// `block` writes to scratch memory; the results go to `out` from `position` on.
void multiply_narrow(const MatrixProduct& product, const IntegerWeights& weights, const Part& part,
                     const IntegerBlock& block, Value& out, int64_t position) {
  simd::multiply(block, weights.low[part.matrix], 0, product.layout.depth);
  const auto sums = row_sums<int32_t>(weights.layer, block, product.layout.depth);
  auto step = weights.layer.requantization(part.first_channel + block.first_column);
  step.sums = block.out;
  step.rows = block.row_count;
  step.columns = block.column_count;
  step.offsets = weights.short_constant_terms.as<int32_t>().data() +
                 part.matrix * product.layout.columns + block.first_column;
  step.row_sums = sums.empty() ? nullptr : sums.data();
  step.out = out.writable_bytes().data() + position * out.element_bytes();
  step.out_stride = product.output_shape.back();
  simd::requantize(step);
}

void multiply_wide(const MatrixProduct& product, const IntegerWeights& weights, const Part& part,
                   const IntegerBlock& block, Value& out, int64_t position) {
  // 32 bits hold this many products of a 16-bit and an 8-bit number.
  constexpr int64_t kSafeDepth = 256;
  const int64_t depth = product.layout.depth;
  std::vector<int64_t> totals(block.row_count * block.column_count);
  const auto add_products = [&](const PackedMatrix& matrix, int64_t factor) {
    for (int64_t first = 0; first < depth; first += kSafeDepth) {
      simd::multiply(block, matrix, first, std::min(depth, first + kSafeDepth));
      for (size_t i = 0; i < totals.size(); ++i) totals[i] += block.out[i] * factor;
    }
  };
  add_products(weights.low[part.matrix], 1);
  if (!weights.high.empty()) add_products(weights.high[part.matrix], 256);

  const auto sums = row_sums<int64_t>(weights.layer, block, depth);
  const int64_t channel = part.first_channel + block.first_column;
  const int32_t* zero_points = weights.layer.weight_zero_points().data() + channel;
  const int64_t* constant_terms =
      &weights.constant_terms[part.matrix * product.layout.columns + block.first_column];
  for (int64_t r = 0; r < block.row_count; ++r) {
    const auto row = std::span(totals).subspan(r * block.column_count, block.column_count);
    for (int64_t c = 0; c < block.column_count; ++c) {
      row[c] += constant_terms[c] - (sums.empty() ? 0 : zero_points[c] * sums[r]);
    }
    store_requantized(weights.layer, row, channel, out, position + r * product.output_shape.back());
  }
}

void multiply_in_integers(Call& call, const Layer& layer, const MatrixProduct& product,
                          Value& out) {
  const auto pack = [&] { return pack_integer_weights(call, layer, product); };
  layer.with_prepared(pack, [&](const IntegerWeights& weights) {
    expect_same_groups(product, weights.low);
    const Value stored = arranged(product.arrange_input, call.stored_input(layer.operands().input));
    const auto multiply = weights.layer.is_narrow() ? multiply_narrow : multiply_wide;
    for_each_block<int16_t, int32_t>(
        product, simd::widen(stored, 0, DataType::INT16),
        static_cast<int16_t>(weights.layer.input_zero_point()),
        [&](const Part& part, IntegerBlock block, int64_t position) {
          Value sums(DataType::INT32, to_shape(std::array{block.row_count, block.column_count}));
          block.out = sums.writable<int32_t>().data();
          block.out_stride = block.column_count;
          multiply(product, weights, part, block, out, position);
        });
  });
}

}  // namespace

Value multiply_out(Call& call, const MatrixProduct& product) {
  const Layer layer(call);
  Value out(layer.is_integer() ? call.output_tensor(0).type : DataType::FLOAT32,
            product.output_shape);
  if (layer.is_integer()) {
    multiply_in_integers(call, layer, product, out);
  } else {
    multiply_in_floats(call, layer, product, out);
  }
  return out;
}

}  // namespace ql
