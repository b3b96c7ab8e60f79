#include "core/passes/prunable_layer.h"

#include <numeric>

#include "core/model/constants.h"
#include "core/runtime/conversion.h"
#include "core/runtime/kernels/window.h"

namespace ql {
namespace {

constexpr int kWeights = 1;
constexpr int kBias = 2;
constexpr int64_t kLongestStep = 1024;

/// Training leaves a dead filter tiny weights rather than zeros. A term counts as nothing if it is
/// this small beside both the rest of its row and the layer's loudest row: below what float32
/// holds.
constexpr double kNegligible = 1e-8;

/// The taps [first, last) of one axis that lie in the input, for each pixel of the result. An open
/// length is tried with every value that makes a difference.
std::set<std::pair<int64_t, int64_t>> tap_ranges(const WindowAxis& declared, bool open,
                                                 schema::Padding padding) {
  if (padding == schema::Padding::VALID) return {{0, declared.filter}};
  std::set<std::pair<int64_t, int64_t>> ranges;
  const int64_t enough = declared.filter * declared.dilation + 2 * declared.stride;
  // Beyond that, only the remainder by the stride changes the borders.
  const int64_t longest = open ? enough
                               : declared.input - std::max<int64_t>(declared.input - enough, 0) /
                                                      declared.stride * declared.stride;
  for (int64_t length = open ? 1 : longest; length <= longest; ++length) {
    const WindowAxis axis =
        WindowAxis::sliding(length, declared.filter, declared.stride, declared.dilation, padding);
    for (int64_t position = 0; position < axis.output; ++position)
      ranges.insert(axis.taps_inside(position));
  }
  return ranges;
}

bool shapes_fit(const Op& op, const Shape& input, const Shape& weights, int32_t rows) {
  if (op.code == OpCode::FULLY_CONNECTED) {
    return weights.size() == 2 && weights[0] == rows && weights[1] % input.back() == 0 &&
           op.options.integer("weights_format") == 0;
  }
  if (input.size() != 4 || weights.size() != 4) return false;
  if (op.code == OpCode::CONV_2D) return weights[0] == rows && weights[3] == input[3];
  return weights[0] == 1 && weights[3] == rows && rows % input[3] == 0;
}

bool is_bias_type(DataType type, bool integer) {
  return integer ? type == DataType::INT32 || type == DataType::INT64 : type == DataType::FLOAT32;
}

double scale_of_row(const Tensor& weights, int32_t row) {
  return weights.quantization.scales[weights.quantization.per_channel() ? row : 0];
}

Buffer bias_data(const std::vector<double>& sums, DataType type) {
  if (type == DataType::FLOAT32) return Buffer::of(std::vector<float>(sums.begin(), sums.end()));
  const std::vector<int64_t> whole(sums.begin(), sums.end());
  // A sum that passes 32 bits wraps in the kernel's accumulator just as it does here.
  return type == DataType::INT64 ? Buffer::of(whole)
                                 : Buffer::of(std::vector<int32_t>(whole.begin(), whole.end()));
}

}  // namespace

bool PrunableLayer::is_layer(OpCode code) {
  return code == OpCode::CONV_2D || code == OpCode::DEPTHWISE_CONV_2D ||
         code == OpCode::FULLY_CONNECTED;
}

std::string_view PrunableLayer::obstacle(Rewrite& rewrite, OpRef ref) {
  const Op& op = rewrite[ref];
  const auto tensor = [&](TensorId id) -> const Tensor& {
    return rewrite[TensorRef{ref.subgraph, id}];
  };
  const TensorRef weights = sliceable_constant(rewrite, {ref.subgraph, op.input(kWeights)});
  const TensorRef bias = sliceable_constant(rewrite, {ref.subgraph, op.input(kBias)});
  if (!weights.tensor.valid() || (op.input(kBias).valid() && !bias.tensor.valid()))
    return "its weights or bias are computed, sparse, packed or unpacked for several ops";
  const int32_t rows = tensor(op.outputs[0]).shape.back();
  if (!shapes_fit(op, tensor(op.inputs[0]).shape, rewrite[weights].shape, rows) ||
      (bias.tensor.valid() && rewrite[bias].shape != Shape{rows})) {
    return "its weights are in groups, or not laid out by channels";
  }
  for (const char* field : {"stride_w", "stride_h", "dilation_w_factor", "dilation_h_factor"}) {
    if (op.code != OpCode::FULLY_CONNECTED &&
        (op.options.integer(field) < 1 || op.options.integer(field) > kLongestStep)) {
      return "its strides or dilations are out of range";
    }
  }
  const Quantization& scales = rewrite[weights].quantization;
  if (scales.per_channel() && scales.axis != (op.code == OpCode::DEPTHWISE_CONV_2D ? 3 : 0))
    return "its weights' scales are not per output channel";
  const bool integer = tensor(op.inputs[0]).is_quantized();
  if (integer != tensor(op.outputs[0]).is_quantized() ||
      (integer && !tensor(op.inputs[kWeights]).is_quantized()) ||
      (bias.tensor.valid() && !is_bias_type(tensor(op.inputs[kBias]).type, integer))) {
    return "its operands mix float and integers";
  }
  return {};
}

PrunableLayer::PrunableLayer(Rewrite& rewrite, OpRef ref, ChannelLevels input)
    : op_(ref), input_(std::move(input)) {
  const Model& model = rewrite.model();
  const Op& op = model.op(ref);
  const Tensor& source = model.tensor({ref.subgraph, op.inputs[0]});
  const Tensor& weights = model.tensor({ref.subgraph, op.inputs[kWeights]});
  const Tensor& result = model.tensor({ref.subgraph, op.outputs[0]});
  const bool integer = source.is_quantized();
  depthwise_ = op.code == OpCode::DEPTHWISE_CONV_2D;
  dynamic_ = weights.is_quantized() && !integer;
  rows_ = result.shape.back();
  width_ = depthwise_ ? 1 : std::ssize(input_);
  taps_ = weights.elements() / rows_ / width_;
  weights_ = real_data(model, sliceable_constant(rewrite, {ref.subgraph, op.inputs[kWeights]}));
  if (depthwise_) weights_ = Buffer(weights_.read_all());
  find_windows(op, source, weights);
  for (ChannelLevel& level : input_) {
    if (dynamic_ && !level.is_zero()) level = {.size = level.size};
  }

  // Kernels take an integer bias to be in steps of the products, whatever its scale says.
  const auto step = [&](int32_t row) {
    return source.quantization.scales[0] * scale_of_row(weights, row);
  };
  bias_.resize(rows_);
  if (const TensorRef bias = sliceable_constant(rewrite, {ref.subgraph, op.input(kBias)});
      bias.tensor.valid()) {
    if (bias.tensor != op.inputs[kBias]) bias_obstacle_ = "has a bias that is too narrow for it";
    const std::vector<int64_t> steps =
        integer ? load_stored(model, bias).integers() : std::vector<int64_t>();
    if (!integer) bias_ = real_data(model, bias).read_all<float>();
    for (int32_t i = 0; i < std::ssize(steps); ++i)
      bias_[i] = static_cast<float>(static_cast<double>(steps[i]) * step(i));
  } else if (source.type == DataType::INT16) {
    bias_obstacle_ = "has no bias";
  }

  double loudest = 0;
  for (int32_t i = 0; i < rows_; ++i) {
    const std::vector<double> sizes = terms(i, row(i));
    for (int64_t column = 0; column < width_; ++column) {
      if (!input_of(i, column).is_constant() && std::isfinite(sizes[column]))
        loudest = std::max(loudest, sizes[column]);
    }
  }
  reads_.resize(rows_ * width_);
  bordered_.resize(rows_);
  for (int32_t i = 0; i < rows_; ++i) {
    // The built-in kernels round twice, the first time to about a step of the sum.
    const double slack = integer ? step(i) / result.quantization.scales[0] + 0.005 : 0;
    output_.push_back(sum_of(i, loudest).written(op, result, slack));
  }
}

void PrunableLayer::find_windows(const Op& op, const Tensor& input, const Tensor& weights) {
  if (op.code == OpCode::FULLY_CONNECTED) {
    std::vector<int64_t>& all = windows_.emplace_back(taps_);
    return std::iota(all.begin(), all.end(), 0);
  }
  const std::array<int64_t, 2> filter = {weights.shape[1], weights.shape[2]};
  const Window window(input.shape, filter, op.options);
  const auto padding = op.options.choice<schema::Padding>("padding");
  const auto columns = tap_ranges(window.width(), input.declared_shape()[2] < 0, padding);
  for (const auto& [top, bottom] :
       tap_ranges(window.height(), input.declared_shape()[1] < 0, padding)) {
    for (const auto& [left, right] : columns) {
      std::vector<int64_t>& taps = windows_.emplace_back();
      for (int64_t y = top; y < bottom; ++y) {
        for (int64_t x = left; x < right; ++x) taps.push_back(y * filter[1] + x);
      }
    }
  }
  if (windows_.empty()) windows_.emplace_back();
}

std::vector<float> PrunableLayer::row(int32_t index) const {
  std::vector<float> weights(taps_ * width_);
  const auto read = [&](int64_t first, std::span<float> out) {
    weights_.read(first * sizeof(float), std::as_writable_bytes(out));
  };
  if (!depthwise_) read(index * std::ssize(weights), weights);
  for (int64_t tap = 0; depthwise_ && tap < taps_; ++tap)
    read(tap * rows_ + index, {&weights[tap], 1});
  return weights;
}

const ChannelLevel& PrunableLayer::input_of(int32_t row, int64_t column) const {
  return input_[depthwise_ ? row / (rows_ / std::ssize(input_)) : column];
}

std::vector<double> PrunableLayer::terms(int32_t index, std::span<const float> weights) const {
  std::vector<double> sizes(width_);
  for (int64_t column = 0; column < width_; ++column) {
    double squares = 0;
    for (int64_t tap = 0; tap < taps_; ++tap)
      squares += double{weights[tap * width_ + column]} * weights[tap * width_ + column];
    sizes[column] = std::sqrt(squares) * input_of(index, column).size;
  }
  return sizes;
}

ChannelLevel PrunableLayer::sum_of(int32_t index, double loudest) {
  const std::vector<float> weights = row(index);
  const std::vector<double> sizes = terms(index, weights);
  const double bias = bias_[index];
  const double size =
      std::sqrt(std::inner_product(sizes.begin(), sizes.end(), sizes.begin(), bias * bias));
  std::vector<ChannelLevel> taps(taps_, ChannelLevel::exactly(0));
  bool varies = false;
  for (int64_t column = 0; column < width_; ++column) {
    if (std::isfinite(size) && sizes[column] <= kNegligible * std::min(size, loudest)) continue;
    reads_[index * width_ + column] = true;
    const ChannelLevel& input = input_of(index, column);
    varies |= !input.is_constant();
    for (int64_t tap = 0; tap < taps_; ++tap) {
      const double weight = weights[tap * width_ + column];
      if (weight == 0) continue;
      taps[tap].low += weight * (weight > 0 ? input.low : input.high);
      taps[tap].high += weight * (weight > 0 ? input.high : input.low);
    }
  }
  if (!std::isfinite(size)) return {};
  ChannelLevel total = {HUGE_VAL, -HUGE_VAL, size};
  for (const std::vector<int64_t>& window : windows_) {
    ChannelLevel sum = {bias, bias, size};
    for (const int64_t tap : window) {
      sum.low += taps[tap].low;
      sum.high += taps[tap].high;
    }
    total = total.or_else(sum);
  }
  bordered_[index] = !varies && !total.is_constant();
  return total;
}

std::string_view PrunableLayer::why_not_folded(int32_t channel) const {
  if (input_[channel].is_zero()) return {};
  return windows_.size() > 1 ? "pads with zeros, so that the constant differs at the borders"
                             : bias_obstacle_;
}

int PrunableLayer::prune(Rewrite& rewrite, ConstantSlicer& slicer, const Kept& rows,
                         const Kept& inputs) const {
  Kept folded;
  for (int32_t channel = 0; !depthwise_ && channel < width_; ++channel) {
    if (!std::ranges::binary_search(inputs, channel) &&
        std::ranges::any_of(rows, [&](int32_t row) { return reads(row, channel); })) {
      folded.push_back(channel);
    }
  }
  Kept columns = depthwise_ ? rows : inputs;
  for (int64_t tap = 1; rewrite[op_].code == OpCode::FULLY_CONNECTED && tap < taps_; ++tap) {
    for (const int32_t input : inputs)
      columns.push_back(static_cast<int32_t>(tap * width_) + input);
  }
  slicer.slice(op_, kWeights, depthwise_ ? nullptr : &rows, columns);
  if (rewrite[op_].input(kBias).valid()) slicer.slice(op_, kBias, nullptr, rows);
  if (!folded.empty()) fold(rewrite, slicer, rows, folded);
  return static_cast<int>(folded.size());
}

void PrunableLayer::fold(Rewrite& rewrite, ConstantSlicer& slicer, const Kept& rows,
                         const Kept& folded) const {
  Model& model = rewrite.model();
  Op& op = rewrite[op_];
  const Tensor source = model.tensor({op_.subgraph, op.inputs[0]});
  const Tensor weights = model.tensor({op_.subgraph, op.inputs[kWeights]});
  const bool integer = source.is_quantized();
  const TensorRef bias = {op_.subgraph, op.input(kBias)};
  const std::vector<int64_t> steps = integer && bias.tensor.valid()
                                         ? load_stored(model, bias).integers()
                                         : std::vector<int64_t>(rows.size());
  std::vector<double> sums;
  for (int32_t i = 0; i < std::ssize(rows); ++i) {
    const std::vector<float> values = row(rows[i]);
    double& sum = sums.emplace_back(integer ? static_cast<double>(steps[i]) : bias_[rows[i]]);
    for (const int64_t tap : windows_.front()) {
      for (const int32_t channel : folded) {
        const double weight = values[tap * width_ + channel];
        const double value = input_[channel].low;
        sum += integer ? std::round(weight / scale_of_row(weights, i)) *
                             std::round(value / source.quantization.scales[0])
                       : weight * value;
      }
    }
  }
  const DataType type = bias.tensor.valid() ? rewrite[bias].type
                        : integer           ? DataType::INT32
                                            : DataType::FLOAT32;
  Buffer data = bias_data(sums, type);
  if (bias.tensor.valid()) return slicer.replace(op_, kBias, std::move(data));

  Tensor added = {weights.name + "_bias", type, {static_cast<int32_t>(rows.size())}};
  added.buffer = model.buffers.add(std::move(data));
  for (size_t i = 0; integer && i < weights.quantization.scales.size(); ++i) {
    added.quantization.scales.push_back(source.quantization.scales[0] *
                                        weights.quantization.scales[i]);
    added.quantization.zero_points.push_back(0);
  }
  op.inputs.resize(std::max<size_t>(op.inputs.size(), kBias + 1));
  op.inputs[kBias] = model.subgraphs[op_.subgraph].tensors.add(std::move(added));
}

}  // namespace ql
