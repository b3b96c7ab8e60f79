#include "core/refine/layer_shape.h"

#include <numeric>

#include <algorithm>

#include "core/ops/op_table.h"
#include "core/runtime/integer_layer.h"
#include "core/runtime/kernels/window.h"

namespace ql {
namespace {

bool convolves(OpCode code) {
  return code == OpCode::CONV_2D || code == OpCode::DEPTHWISE_CONV_2D ||
         code == OpCode::TRANSPOSE_CONV;
}

/// The rows that a layer makes of one input.
class InputRows {
 public:
  InputRows(const Subgraph& graph, const Op& op, const LayerShape& shape, const Value& input)
      : input_(input), width_(shape.depth * shape.groups), count_(input.size() / width_) {
    if (!convolves(op.code)) return;
    if (input.rank() != 4 || input.shape().back() != shape.groups * shape.group_inputs())
      fail("its input does not fit its weights");
    const Shape& weights = graph.tensors[op.inputs[shape.weights]].shape;
    transposed_ = op.code == OpCode::TRANSPOSE_CONV;
    const Shape& image = transposed_ ? graph.tensors[op.outputs[0]].shape : input.shape();
    window_.emplace(image, std::vector<int64_t>{weights[1], weights[2]}, op.options);
    count_ = transposed_ ? int64_t{input.shape()[0]} * image[1] * image[2]
                         : element_count(window_->output_shape(1));
  }

  int64_t count() const { return count_; }

  /// `out` holds zeros.
  void copy(int64_t position, float* out) const {
    const float* values = input_.as<float>().data();
    if (transposed_) return copy_transposed(position, out);
    if (window_) return window_->gather(values, window_->channels, 0.0F, position, 1, out);
    std::copy_n(values + position * width_, width_, out);
  }

 private:
  /// The window is that of the convolution from the result back to the input.
  void copy_transposed(int64_t position, float* out) const {
    const WindowAxis& high = window_->height();
    const WindowAxis& wide = window_->width();
    const Shape& shape = input_.shape();
    const auto source = [](const WindowAxis& axis, int64_t place, int64_t tap, int64_t length) {
      const int64_t spread = place + axis.before - tap;
      return spread >= 0 && spread % axis.stride == 0 && spread / axis.stride < length
                 ? spread / axis.stride
                 : -1;
    };
    const int64_t line = position / wide.input;
    for (int64_t tap = 0; tap < window_->taps(); ++tap) {
      const int64_t y = source(high, line % high.input, tap / wide.filter, shape[1]);
      const int64_t x = source(wide, position % wide.input, tap % wide.filter, shape[2]);
      if (y < 0 || x < 0) continue;
      const int64_t pixel = (line / high.input * shape[1] + y) * shape[2] + x;
      std::copy_n(&input_.as<float>()[pixel * shape[3]], shape[3], out + tap * shape[3]);
    }
  }

  const Value& input_;
  int64_t width_;
  int64_t count_;
  std::optional<Window> window_;
  bool transposed_ = false;
};

/// Where places have weights, one row in so many is still drawn evenly.
constexpr int64_t kEvenShare = 8;

/// One position in each of `count` equal stretches, at places that differ from sample to sample.
int64_t scattered(int64_t index, int64_t count, int64_t total, int64_t sample) {
  const int64_t first = index * total / count;
  const uint64_t mixed = static_cast<uint64_t>(sample * count + index + 1) * 0x9E3779B97F4A7C15;
  return first + static_cast<int64_t>(mixed >> 33) % ((index + 1) * total / count - first);
}

}  // namespace

std::optional<LayerShape> layer_shape(const Subgraph& graph, const Op& op) {
  const OpTraits* traits = find_traits(op.code);
  const bool lookup = op.code == OpCode::EMBEDDING_LOOKUP;
  const std::optional<LayerOperands> operands = layer_operands(op);
  if (traits == nullptr || !(lookup || operands) || !op.input(1).valid() ||
      op.outputs.size() != 1 || !op.outputs[0].valid()) {
    return std::nullopt;
  }
  const Tensor& weights = graph.tensors[op.inputs[1]];
  const Shape& result = graph.tensors[op.outputs[0]].shape;
  const int axis = channel_axis(op, weights);
  if (weights.elements() == 0 || weights.shape.size() < 2 || result.empty()) return std::nullopt;
  LayerShape shape = {.axis = axis,
                      .channels = weights.shape[axis],
                      .channels_last = axis > 0 && axis + 1 == std::ssize(weights.shape)};
  shape.depth = weights.elements() / shape.channels;
  if (lookup) return shape;

  shape.input = operands->input;
  if (!op.input(shape.input).valid()) return std::nullopt;
  if (const TensorId bias = op.input(operands->bias); bias.valid()) {
    if (graph.tensors[bias].elements() != shape.channels) return std::nullopt;
    shape.bias = operands->bias;
  }
  if (!convolves(op.code)) {
    const bool one_matrix =
        weights.shape.end()[-1] * int64_t{weights.shape.end()[-2]} == weights.elements();
    const bool transposed = op.code == OpCode::BATCH_MATMUL && op.options.flag("adj_x");
    return one_matrix && !transposed ? std::optional(shape) : std::nullopt;
  }
  const Shape& input = graph.tensors[op.inputs[shape.input]].shape;
  if (weights.shape.size() != 4 || input.size() != 4 || result.size() != 4) return std::nullopt;
  shape.taps = int64_t{weights.shape[1]} * weights.shape[2];
  shape.groups = input.back() / shape.group_inputs();
  const bool divides = shape.groups > 0 && shape.channels % shape.groups == 0 &&
                       shape.groups * shape.group_inputs() == input.back();
  return divides ? std::optional(shape) : std::nullopt;
}

int64_t declared_rows(const Subgraph& graph, const Op& op, const LayerShape& shape) {
  return shape.input < 0 ? 0 : graph.tensors[op.outputs.front()].elements() / shape.channels;
}

std::vector<RowChoice> choose_rows(const Subgraph& graph, const Op& op, const LayerShape& shape,
                                   std::span<const Value> inputs, int64_t count,
                                   std::span<const std::vector<float>> weights) {
  std::vector<int64_t> places;
  double sum = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    places.push_back(InputRows(graph, op, shape, inputs[i]).count());
    if (!weights.empty() && std::ssize(weights[i]) == places[i])
      sum = std::accumulate(weights[i].begin(), weights[i].end(), sum);
  }
  std::vector<RowChoice> rows;
  const int64_t even =
      (sum > 0 ? count / kEvenShare : count) / std::max<int64_t>(std::ssize(inputs), 1) + 1;
  double due = 0.5;
  for (int64_t i = 0; i < std::ssize(inputs); ++i) {
    const int64_t taken = std::min(even, places[i]);
    for (int64_t j = 0; j < taken; ++j) rows.push_back({i, scattered(j, taken, places[i], i)});
    if (!(sum > 0) || std::ssize(weights[i]) != places[i]) continue;
    for (int64_t place = 0; place < places[i]; ++place) {
      for (due += weights[i][place] / sum * static_cast<double>(count); due >= 1; --due)
        rows.push_back({i, place});
    }
  }
  return rows;
}

Matrix gather_rows(const Subgraph& graph, const Op& op, const LayerShape& shape,
                   std::span<const Value> inputs, std::span<const RowChoice> rows) {
  std::vector<InputRows> sources;
  sources.reserve(inputs.size());
  for (const Value& input : inputs) sources.emplace_back(graph, op, shape, input);
  Matrix gathered(std::ssize(rows), shape.depth * shape.groups);
  for (int64_t i = 0; i < std::ssize(rows); ++i)
    sources[rows[i].sample].copy(rows[i].place, gathered[i].data());
  return gathered;
}

Matrix group_columns(const Matrix& rows, const LayerShape& shape, int64_t group) {
  Matrix own(rows.rows(), shape.depth);
  const int64_t run = shape.group_inputs();
  const float* from = rows.values().data() + group * run;
  float* to = own.values().data();
  for (int64_t tap = 0; tap < rows.rows() * shape.taps; ++tap, from += run * shape.groups) {
    for (int64_t i = 0; i < run; ++i) *to++ = from[i];
  }
  return own;
}

}  // namespace ql
