// TRANSPOSE_CONV, CONV_3D_TRANSPOSE and MediaPipe's Convolution2DTransposeBias.
//
// With stride s, the outputs at the same position modulo s, their phase, all use every s-th tap
// of the filter. So each phase is a plain convolution of stride one, and the results interleave.

#include <algorithm>

#include "core/runtime/kernels/convolution.h"

namespace ql {
namespace {

/// `forward` is the convolution that this one is the gradient of, so its input is our output.
class PhasedConvolution {
 public:
  /// `channels_first` tells [channel][tap][input channel] weights from [tap][channel][input
  /// channel].
  PhasedConvolution(const Window& forward, const Shape& input, bool channels_first)
      : forward_(forward), phased_(forward), channels_first_(channels_first) {
    constexpr int64_t kMostPhases = 1 << 16;
    phased_.channels = input.back();
    for (size_t i = 0; i < 3; ++i) {
      const WindowAxis& axis = forward.axes[i];
      const int64_t taps = ((axis.filter - 1) * axis.dilation + axis.stride) / axis.stride;
      const int64_t skipped = axis.before / axis.stride;
      phased_.axes[i] = {
          .input = i + input.size() > 4 ? input[i + input.size() - 4] : 1,
          .filter = taps,
          .before = taps - 1 - skipped,
          .output = (axis.input + axis.before + axis.stride - 1) / axis.stride - skipped};
      phases_ *= axis.stride;
      if (phases_ > kMostPhases || taps > kMostPhases)
        fail("its strides or its filter are too large");
    }
  }

  Value run(Call& call, int64_t filter_channels) const {
    const int64_t channels = forward_.channels;
    MatrixProduct product = ungrouped_convolution(phased_, channels, filter_channels);
    product.matrices = phases_;
    product.output_shape = phased_.output_shape(phases_ * channels);
    for (int64_t phase = 1; phase < phases_; ++phase)
      product.parts.push_back({0, phase, phase * channels});
    product.arrange_weights = [&](const Value& weights) {
      return split(weights, call.input_tensor(1));
    };
    product.dynamic_asymmetric = true;
    return interleaved(multiply_out(call, product));
  }

 private:
  /// The filter's own tap that `tap` of `phase` is; -1 where it has none.
  int64_t original_tap(int64_t phase, int64_t tap) const {
    int64_t index = 0;
    int64_t stride = 1;
    for (int i = 2; i >= 0; --i) {
      const WindowAxis& axis = forward_.axes[i];
      const int64_t taps = phased_.axes[i].filter;
      const int64_t offset = phase % axis.stride + (taps - 1 - tap % taps) * axis.stride;
      if (offset % axis.dilation != 0 || offset / axis.dilation >= axis.filter) return -1;
      index += offset / axis.dilation * stride;
      stride *= axis.filter;
      phase /= axis.stride;
      tap /= taps;
    }
    return index;
  }

  /// [phase][channel][tap][input channel], with the level of zero for taps that are not there.
  Value split(const Value& weights, const Tensor& tensor) const {
    const int64_t channels = forward_.channels;
    const int64_t depth = phased_.channels;
    Value out(weights.type(), to_shape(std::array{phases_, channels, phased_.taps(), depth}));
    with_type<float, int8_t, uint8_t, int16_t>(weights.type(), [&]<class T>(T) {
      const std::vector<int64_t>& zero_points = tensor.quantization.zero_points;
      T* to = out.writable<T>().data();
      for (int64_t row = 0; row < phases_ * channels; ++row) {
        const int64_t channel = row % channels;
        const T zero =
            std::is_integral_v<T> ? static_cast<T>(zero_points[channel % zero_points.size()]) : 0;
        for (int64_t tap = 0; tap < phased_.taps(); ++tap) {
          const int64_t own = original_tap(row / channels, tap);
          const int64_t from =
              channels_first_ ? channel * forward_.taps() + own : own * channels + channel;
          to = own < 0 ? std::fill_n(to, depth, zero)
                       : std::copy_n(&weights.as<T>()[from * depth], depth, to);
        }
      }
    });
    return out;
  }

  Value interleaved(const Value& by_phase) const {
    Window whole = forward_;
    std::array<std::vector<int64_t>, 3> offsets;
    const int64_t pixel = forward_.channels * static_cast<int64_t>(by_phase.element_bytes());
    for (WindowAxis& axis : whole.axes) axis.output = axis.input;
    Value out(by_phase.type(), whole.output_shape(forward_.channels));
    if (out.size() == 0) return out;
    int64_t phase_stride = pixel;
    int64_t stride = pixel * phases_;
    for (int i = 2; i >= 0; --i) {
      const WindowAxis& axis = forward_.axes[i];
      for (int64_t place = axis.before; place < axis.before + axis.input; ++place) {
        offsets[i].push_back((place / axis.stride - axis.before / axis.stride) * stride +
                             place % axis.stride * phase_stride);
      }
      phase_stride *= axis.stride;
      stride *= phased_.axes[i].output;
    }
    std::byte* to = out.writable_bytes().data();
    for (int64_t batch = 0; batch < forward_.batches; ++batch) {
      for (const int64_t z : offsets[0]) {
        for (const int64_t y : offsets[1]) {
          const std::byte* line = by_phase.bytes().data() + batch * stride + z + y;
          for (const int64_t x : offsets[2]) to = std::copy_n(line + x, pixel, to);
        }
      }
    }
    return out;
  }

  Window forward_;
  Window phased_;
  bool channels_first_;
  int64_t phases_ = 1;
};

void spread_to(Call& call, const Shape& output, const Shape& input, const Options& options) {
  const Shape& weights = call.input_shape(1);
  const bool flat = weights.size() == 4;
  if (output.size() != input.size() || output.front() != input.front() ||
      output.back() != weights[flat ? 0 : 3]) {
    fail("its output {} does not fit its input {} and its weights {}", format_shape(output),
         format_shape(input), format_shape(weights));
  }
  const Window forward(output, flat ? lengths_from(weights, 1, 2) : lengths_from(weights, 0, 3),
                       options);
  call.set_output(0, PhasedConvolution(forward, input, flat).run(call, weights.back()));
}

auto transposed_of_rank(int rank) {
  return [rank](Call& call) {
    spread_to(call, to_shape(call.input(0).integers()), convolution_shapes(call, 2, rank).first,
              call.options());
  };
}

/// Its options are a C struct: padding (1 same, 2 valid), then the strides across and down.
void transpose_conv_with_bias(Call& call) {
  const auto [input, weights] = convolution_shapes(call, 0, 4);
  const std::vector<int32_t> fields = call.op().custom_options.read_all<int32_t>();
  if (fields.size() < 3) fail("its options are too short");
  const auto padding = fields[0] == 1 ? schema::Padding::SAME : schema::Padding::VALID;
  std::array<int64_t, 4> output{input[0], 0, 0, weights[0]};
  for (const int axis : {1, 2}) {
    const int64_t stride = fields[3 - axis];
    output[axis] =
        stride * (input[axis] - 1) + (padding == schema::Padding::SAME ? stride : weights[axis]);
  }
  spread_to(call, to_shape(output), input,
            Options("TransposeConvOptions")
                .with("padding", static_cast<int64_t>(padding))
                .with("stride_w", int64_t{fields[1]})
                .with("stride_h", int64_t{fields[2]}));
}

}  // namespace

void add_transposed_convolution_kernels(KernelTable& table) {
  table.add(OpCode::TRANSPOSE_CONV, transposed_of_rank(4));
  table.add(OpCode::CONV_3D_TRANSPOSE, transposed_of_rank(5));
  table.add_custom("Convolution2DTransposeBias", transpose_conv_with_bias);
}

}  // namespace ql
