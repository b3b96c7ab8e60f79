// AVERAGE_POOL_2D, MAX_POOL_2D and L2_POOL_2D.

#include <algorithm>
#include <cmath>

#include "core/runtime/fused_activation.h"
#include "core/runtime/kernel.h"
#include "core/runtime/kernels/broadcast.h"
#include "core/runtime/kernels/window.h"

namespace ql {
namespace {

using simd::Binary;

/// Combines the pixels under each window by kMax, or by kAdd and then divides by their number.
Value pooled(const Value& input, const Options& options, Binary function) {
  expect_rank(input.shape(), 4, "input");
  const std::array filter{options.integer("filter_height"), options.integer("filter_width")};
  const Window window(input.shape(), filter, options);
  const WindowAxis& high = window.height();
  const WindowAxis& wide = window.width();
  const int64_t channels = window.channels;
  const float* images = input.as<float>().data();
  Value out(DataType::FLOAT32, window.output_shape(channels));
  for (int64_t pixel = 0; pixel * channels < out.size(); ++pixel) {
    const int64_t x = pixel % wide.output;
    const int64_t y = pixel / wide.output % high.output;
    const int64_t batch = pixel / wide.output / high.output;
    const auto [top, bottom] = high.taps_inside(y);
    const auto [left, right] = wide.taps_inside(x);
    const std::span<float> result = out.writable<float>().subspan(pixel * channels, channels);
    for (int64_t row = top; row < bottom; ++row) {
      const float* line =
          images + (batch * high.input + high.source(y, row)) * wide.input * channels;
      for (int64_t column = left; column < right; ++column) {
        const float* from = line + wide.source(x, column) * channels;
        if (row == top && column == left) {
          std::copy_n(from, channels, result.begin());
        } else {
          simd::combine(function, {result.data()}, {from}, {}, result);
        }
      }
    }
    if (function == Binary::kAdd) {
      const auto count = static_cast<float>((bottom - top) * (right - left));
      simd::combine(Binary::kDiv, {result.data()}, {&count, false}, {}, result);
    }
  }
  return out;
}

void finish_pool(Call& call, Value out) {
  activate(fused_activation(call.options()), out.writable<float>());
  call.set_output(0, std::move(out));
}

void l2_pool(Call& call) {
  const Value squares = broadcast_floats(Binary::kMul, call.input(0), call.input(0));
  Value out = pooled(squares, call.options(), Binary::kAdd);
  for (float& x : out.writable<float>()) x = std::sqrt(x);
  finish_pool(call, std::move(out));
}

auto pooling_by(Binary function) {
  return [function](Call& call) {
    finish_pool(call, pooled(call.input(0), call.options(), function));
  };
}

}  // namespace

void add_pooling_kernels(KernelTable& table) {
  table.add(OpCode::AVERAGE_POOL_2D, pooling_by(Binary::kAdd));
  table.add(OpCode::MAX_POOL_2D, pooling_by(Binary::kMax));
  table.add(OpCode::L2_POOL_2D, l2_pool);
}

}  // namespace ql
