// DEPTHWISE_CONV_2D. Its sums are short, so its integer form takes the zero points off the
// operands and not off the sum.

#include "core/runtime/simd/depthwise.h"

#include <algorithm>

#include "core/runtime/fused_activation.h"
#include "core/runtime/kernels/layer.h"
#include "core/runtime/kernels/window.h"
#include "core/support/parallel.h"

namespace ql {
namespace {

/// With a depth multiplier, each input channel feeds several neighbouring output channels.
template <class T>
Value with_channels_repeated(const Value& input, int32_t channels) {
  Shape shape = input.shape();
  const int32_t times = channels / std::exchange(shape.back(), channels);
  if (times == 1) return input;
  Value repeated(input.type(), shape);
  T* out = repeated.writable<T>().data();
  for (const T x : input.as<T>()) out = std::fill_n(out, times, x);
  return repeated;
}

/// Filters output line number `line` into `run.out`, in runs of pixels that use the same taps.
template <class T, class Filter>
void filter_line(const Window& window, int64_t line, simd::DepthwiseRun<T> run, Filter filter) {
  const WindowAxis& high = window.height();
  const WindowAxis& wide = window.width();
  const int64_t y = line % high.output;
  const int64_t top = line / high.output * high.input + y * high.stride - high.before;
  const auto [first_row, last_row] = high.taps_inside(y);
  std::vector<simd::Tap> taps;
  taps.reserve(window.taps());
  run.pixel_stride = wide.stride * run.channels;
  for (int64_t x = 0; x < wide.output; x += run.pixels) {
    const auto columns = wide.taps_inside(x);
    for (run.pixels = 1; x + run.pixels < wide.output; ++run.pixels) {
      if (wide.taps_inside(x + run.pixels) != columns) break;
    }
    taps.clear();
    for (int64_t row = first_row; row < last_row; ++row) {
      for (int64_t column = columns.first; column < columns.second; ++column) {
        taps.push_back({(row * high.dilation * wide.input + column * wide.dilation) * run.channels,
                        (row * wide.filter + column) * run.channels});
      }
    }
    run.taps = taps;
    run.origin = (top * wide.input + x * wide.stride - wide.before) * run.channels;
    filter(run);
    run.out += run.pixels * run.channels;
  }
}

void for_each_line(const Window& window, const Value& out,
                   const std::function<void(int64_t line, int64_t position)>& work) {
  if (out.size() == 0) return;
  const int64_t length = window.width().output * out.shape().back();
  const int64_t grain = (1 << 19) / (length * window.taps()) + 1;
  parallel_for(out.size() / length, grain, [&](int64_t first, int64_t last) {
    for (int64_t line = first; line < last; ++line) work(line, line * length);
  });
}

Value depthwise_in_floats(Call& call, const Layer& layer, const Window& window, int32_t channels) {
  const int64_t image = window.height().input * window.width().input * window.channels;
  const Value input =
      with_channels_repeated<float>(layer.as_multiplied(call.input(0), image, true), channels);
  const Value weights = layer.float_weights();
  const Value bias = layer.float_bias(channels);
  const Bounds bounds = bounds_of(fused_activation(call.options()));
  const simd::DepthwiseRun<float> operands{.input = input.as<float>().data(),
                                           .channels = channels,
                                           .weights = weights.as<float>().data(),
                                           .bias = bias.as<float>().data()};
  Value out(DataType::FLOAT32, window.output_shape(channels));
  for_each_line(window, out, [&](int64_t line, int64_t position) {
    simd::DepthwiseRun<float> run = operands;
    run.out = out.writable<float>().data() + position;
    filter_line(window, line, run, [&](const auto& each) { simd::depthwise(each, bounds); });
  });
  return out;
}

struct DepthwiseWeights {
  IntegerLayer layer;
  Value centred;
  Value zeros;
  Value short_bias;
};

DepthwiseWeights prepare_depthwise(Call& call, const Layer& layer, int32_t channels) {
  DepthwiseWeights weights{
      layer.integer_parameters(channels), simd::widen(call.stored_input(1), 0, DataType::INT32),
      Value::zeros(DataType::INT32, {channels}), Value(DataType::INT32, {channels})};
  std::vector<int64_t> reach(channels);
  int64_t channel = 0;
  for (int32_t& w : weights.centred.writable<int32_t>()) {
    w -= weights.layer.weight_zero_points()[channel];
    reach[channel] += std::abs(w);
    channel = (channel + 1) % channels;
  }
  for (int32_t c = 0; c < channels; ++c) {
    weights.short_bias.writable<int32_t>()[c] = static_cast<int32_t>(weights.layer.bias(c));
    if (weights.layer.accumulator_bits() == 64 && reach[c] >= 1 << 16) {
      unsupported("its filter is so large that 16-bit inputs could overflow our 32-bit sums");
    }
  }
  return weights;
}

Value depthwise_in_integers(Call& call, const DepthwiseWeights& weights, const Window& window,
                            int32_t channels) {
  const IntegerLayer& layer = weights.layer;
  const Value input = with_channels_repeated<int32_t>(
      simd::widen(call.stored_input(0), layer.input_zero_point(), DataType::INT32), channels);
  Value out(call.output_tensor(0).type, window.output_shape(channels));
  const int64_t pixels = window.width().output;
  for_each_line(window, out, [&](int64_t line, int64_t position) {
    Value scratch(DataType::INT32, to_shape(std::array<int64_t, 2>{pixels, channels}));
    int32_t* sums = scratch.writable<int32_t>().data();
    filter_line<int32_t>(window, line,
                         {.input = input.as<int32_t>().data(),
                          .channels = channels,
                          .weights = weights.centred.as<int32_t>().data(),
                          .bias = weights.zeros.as<int32_t>().data(),
                          .out = sums},
                         [](const auto& run) { simd::depthwise(run); });
    if (layer.accumulator_bits() == 32) {
      simd::Requantization step = layer.requantization(0);
      step.sums = sums;
      step.rows = pixels;
      step.columns = step.out_stride = channels;
      step.offsets = weights.short_bias.as<int32_t>().data();
      step.out = out.writable_bytes().data() + position * out.element_bytes();
      return simd::requantize(step);
    }
    std::vector<int64_t> totals(channels);
    for (int64_t first = 0; first < scratch.size(); first += channels) {
      for (int32_t c = 0; c < channels; ++c) totals[c] = sums[first + c] + layer.bias(c);
      store_requantized(layer, totals, 0, out, position + first);
    }
  });
  return out;
}

void depthwise_conv_2d(Call& call) {
  const Shape& input = call.input_shape(0);
  const Shape& filter = call.input_shape(1);
  expect_rank(input, 4, "input");
  expect_rank(filter, 4, "weights");
  const int32_t channels = filter[3];
  if (filter[0] != 1 || input[3] == 0 || channels == 0 || channels % input[3] != 0) {
    fail("its weights {} do not fit its input {}", format_shape(filter), format_shape(input));
  }
  const Window window(input, std::array<int64_t, 2>{filter[1], filter[2]}, call.options());
  const Layer layer(call);
  if (!layer.is_integer()) {
    return call.set_output(0, depthwise_in_floats(call, layer, window, channels));
  }
  layer.with_prepared([&] { return prepare_depthwise(call, layer, channels); },
                      [&](const DepthwiseWeights& weights) {
                        call.set_output(0, depthwise_in_integers(call, weights, window, channels));
                      });
}

}  // namespace

void add_depthwise_kernels(KernelTable& table) {
  table.add(OpCode::DEPTHWISE_CONV_2D, depthwise_conv_2d);
}

}  // namespace ql
