#include "core/runtime/kernels/layer.h"

#include "core/runtime/conversion.h"
#include "core/runtime/kernels/dynamic_range.h"

namespace ql {

Layer::Layer(Call& call)
    : call_(call), operands_(layer_operands(call.op()).value_or(LayerOperands())) {}

Value Layer::as_multiplied(const Value& input, int64_t run, bool asymmetric) const {
  if (!call_.input_tensor(operands_.weights).is_quantized()) return input;
  Value rounded = input.clone();
  for (int64_t first = 0; first < rounded.size(); first += run) {
    round_to_dynamic_range(rounded.writable<float>().subspan(first, run), asymmetric);
  }
  return rounded;
}

Value Layer::float_weights() const {
  const Tensor& tensor = call_.input_tensor(operands_.weights);
  if (tensor.type != DataType::UINT8 || !tensor.is_quantized())
    return call_.input(operands_.weights);
  // Old dynamic-range models label signed weights as uint8, and LiteRT reads them as signed.
  const Value& stored = call_.stored_input(operands_.weights);
  Tensor meant = tensor;
  meant.quantization.zero_points = {0};
  return to_real(Value::from_bytes(DataType::INT8, stored.shape(), stored.bytes()), meant);
}

Value Layer::float_bias(int64_t channels) const {
  if (!has_bias()) return Value::zeros(DataType::FLOAT32, to_shape(std::array{channels}));
  const Value& bias = call_.input(operands_.bias);
  if (bias.size() != channels) fail("it has {} biases for {} channels", bias.size(), channels);
  return bias;
}

IntegerLayer Layer::integer_parameters(int64_t channels) const {
  return {call_.model().subgraphs[call_.ref().subgraph], call_.op(), channels,
          has_bias() ? call_.stored_input(operands_.bias) : Value()};
}

void store_requantized(const IntegerLayer& layer, std::span<int64_t> sums, int64_t first_channel,
                       Value& out, int64_t position) {
  layer.requantize(sums, first_channel);
  with_type<int8_t, uint8_t, int16_t>(out.type(), [&]<class T>(T) {
    std::ranges::copy(sums, out.writable<T>().data() + position);
  });
}

}  // namespace ql
