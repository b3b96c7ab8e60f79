// LSTM in integers. A gate's sum has 12 bits after the point, and its value 15.

#include <algorithm>
#include <cmath>

#include "core/runtime/kernels/lstm.h"
#include "core/runtime/kernels/numbers.h"

namespace ql {
namespace {

template <class T>
int32_t saturated(int64_t x) {
  return std::clamp<int64_t>(x, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
}

/// A clipping limit in steps of `scale`; a limit of zero is none.
int32_t limit_in_steps(float limit, float scale, float most) {
  const float steps = std::min(limit / scale, most);
  return steps >= 1 ? static_cast<int32_t>(steps) : INT32_MAX;
}

class IntegerLstm : public Cell {
 public:
  IntegerLstm(Call& call, const CellShape& shape)
      : call_(call),
        layout_(call, shape.backward),
        input_(call, 0, DataType::INT8, call.input_shape(0)),
        output_(call, layout_.output_state(), DataType::INT8, {shape.batch, layout_.outputs}),
        cell_(call, layout_.cell_state(), DataType::INT16, {shape.batch, layout_.cells}),
        cell_integer_bits_(15 + static_cast<int>(std::lround(std::log2(cell_.scale)))),
        cell_clip_(limit_in_steps(call.options().real("cell_clip"), cell_.scale, INT16_MAX)) {
    if (call.op().intermediates.size() != 5) unsupported("an integer LSTM needs 5 intermediates");
    if (cell_integer_bits_ < 0 || cell_integer_bits_ > 6 ||
        std::abs(std::log2(cell_.scale) + 15 - double(cell_integer_bits_)) > 1e-3) {
      fail("its cell state's scale {} is not a power of two from 2^-15 to 2^-9", cell_.scale);
    }
    for (const LstmGate which : kLstmGates) {
      if (which != kInputGate || !layout_.coupled) gates_[which] = read_gate(which, shape);
    }
    const float hidden_scale = single_scale(intermediate(kLstmHidden));
    hidden_zero_point_ = intermediate(kLstmHidden).quantization.zero_points[0];
    to_hidden_ = FixedMultiplier::of(0x1p-30F / hidden_scale);
    result_scale_ = single_scale(call.output_tensor(0));
    result_zero_point_ = call.output_tensor(0).quantization.zero_points[0];
    if (!call.has_input(layout_.projection_weights())) return;
    projection_ = Levels(call, layout_.projection_weights(), DataType::INT8,
                         {layout_.outputs, layout_.cells});
    projection_bias_ = stored_bias(call, layout_.projection_bias(), layout_.outputs);
    to_output_ = FixedMultiplier::of(projection_.scale * hidden_scale / output_.scale);
    projection_clip_ = limit_in_steps(call.options().real("proj_clip"), result_scale_, INT8_MAX);
  }

  int32_t outputs() const override { return layout_.outputs; }

  void step(const Step& step, std::span<float> out) override {
    const size_t cells = layout_.cells;
    const auto input =
        std::span(input_.values).subspan(step.row * step.input.size(), step.input.size());
    const auto output = std::span(output_.values).subspan(step.sequence * out.size(), out.size());
    const auto cell = std::span(cell_.values).subspan(step.sequence * cells, cells);
    const auto gate = [&](LstmGate which) { return open(which, input, output, cell); };
    const std::vector<int32_t> forget = gate(kForgetGate);
    const std::vector<int32_t> admit = layout_.coupled ? forget : gate(kInputGate);
    const std::vector<int32_t> update = gate(kCellGate);
    for (size_t i = 0; i < cells; ++i) {
      const int64_t share = layout_.coupled ? INT16_MAX - forget[i] : admit[i];
      const int64_t sum = shift_rounding_away(int64_t{forget[i]} * cell[i], 15) +
                          shift_rounding_away(share * update[i], 15 + cell_integer_bits_);
      cell[i] = std::clamp(saturated<int16_t>(sum), -cell_clip_, cell_clip_);
    }
    std::vector<int32_t> hidden = gate(kOutputGate);
    const bool projects = !projection_bias_.empty();
    // Before a projection, LiteRT gives the zero point the other sign, which moves where it clips.
    const int64_t offset = projects ? -hidden_zero_point_ : hidden_zero_point_;
    for (size_t i = 0; i < cells; ++i) {
      const int64_t product = int64_t{hidden[i]} * fixed_tanh(cell[i], cell_integer_bits_);
      hidden[i] = saturated<int8_t>(to_hidden_.times(product) + offset) - (projects ? offset : 0);
    }
    for (int64_t i = 0; i < std::ssize(out); ++i) {
      const int32_t stored = projects ? projected(i, hidden) : hidden[i];
      output[i] = stored - output_.zero_point;
      out[i] = static_cast<float>(stored - result_zero_point_) * result_scale_;
    }
  }

  void finish() override {
    for (const auto& [index, levels] :
         {std::pair(layout_.output_state(), &output_), std::pair(layout_.cell_state(), &cell_)}) {
      call_.set_variable(index,
                         levels->stored(call_.input_tensor(index), call_.input_shape(index)));
    }
  }

 private:
  /// Weights, and the factor that brings their products to the scale of a gate's sum.
  struct Term {
    Levels weights;
    FixedMultiplier multiplier;
  };
  struct Gate {
    Term input;
    Term recurrent;
    Term peephole;
    Term norm;
    std::vector<int32_t> bias;
  };
  using Row = std::span<const int32_t>;

  const Tensor& intermediate(int index) const {
    const TensorId id = call_.op().intermediates[index];
    if (!id.valid()) fail("its intermediate {} is missing", index);
    return call_.model().tensor({call_.ref().subgraph, id});
  }

  Gate read_gate(LstmGate which, const CellShape& shape) const {
    const int32_t cells = layout_.cells;
    const bool normalizes = call_.has_input(layout_.layer_norm(which));
    const float sum_scale = normalizes ? single_scale(intermediate(which)) : 0x1p-12F;
    const auto term = [&](int index, DataType type, const Shape& lengths, float from, float to) {
      Levels weights(call_, index, type, lengths);
      const auto multiplier = FixedMultiplier::of(weights.scale * from / to);
      return Term{std::move(weights), multiplier};
    };
    using enum schema::TensorType;
    Gate gate{
        term(layout_.input_weights(which), INT8, {cells, shape.input}, input_.scale, sum_scale),
        term(layout_.recurrent_weights(which), INT8, {cells, layout_.outputs}, output_.scale,
             sum_scale)};
    if (call_.has_input(layout_.peephole(which))) {
      gate.peephole = term(layout_.peephole(which), INT16, {cells}, cell_.scale, sum_scale);
    }
    if (normalizes) gate.norm = term(layout_.layer_norm(which), INT16, {cells}, 1, 0x1p-12F);
    gate.bias = stored_bias(call_, layout_.bias(which), cells);
    return gate;
  }

  std::vector<int32_t> open(LstmGate which, Row input, Row output, Row cell) const {
    const Gate& gate = gates_[which];
    const bool normalizes = !gate.norm.weights.values.empty();
    std::vector<int32_t> sums(cell.size());
    for (int64_t i = 0; i < std::ssize(sums); ++i) {
      const auto add = [&](const Term& term, int64_t product) {
        sums[i] = saturated<int16_t>(sums[i] + term.multiplier.times(product));
      };
      add(gate.input, gate.input.weights.row_times(i, input) + (normalizes ? 0 : gate.bias[i]));
      add(gate.recurrent, gate.recurrent.weights.row_times(i, output));
      if (!gate.peephole.weights.values.empty()) {
        add(gate.peephole, gate.peephole.weights.row_times(i, cell.subspan(i, 1)));
      }
    }
    if (normalizes) normalize(gate, sums);
    for (int32_t& sum : sums) sum = which == kCellGate ? fixed_tanh(sum, 3) : fixed_logistic(sum);
    return sums;
  }

  /// Works with ten more bits after the point, and truncates where LiteRT does.
  static void normalize(const Gate& gate, std::span<int32_t> sums) {
    int64_t total = 0;
    int64_t squares = 0;
    for (const int64_t x : sums) {
      total += x;
      squares += x * x;
    }
    const int64_t mean = total * 1024 / std::ssize(sums);
    const int64_t variance = (squares * ((1 << 20) / std::ssize(sums)) - mean * mean) / (1 << 20);
    const double least = std::max(1.0, std::floor(10000.0 * gate.norm.weights.scale));
    const auto inverse =
        FixedMultiplier::of(1 / std::sqrt(variance < 1 ? least : double(variance)));
    for (size_t i = 0; i < sums.size(); ++i) {
      const int64_t standard = inverse.times(int64_t{1024} * sums[i] - mean);
      const int64_t scaled = standard * gate.norm.weights.values[i] + gate.bias[i];
      sums[i] = saturated<int16_t>(gate.norm.multiplier.times(shift_rounding_away(scaled, 10)));
    }
  }

  int32_t projected(int64_t row, Row hidden) const {
    const int64_t sum = projection_.row_times(row, hidden) + projection_bias_[row];
    return std::clamp(saturated<int8_t>(to_output_.times(sum) + output_.zero_point),
                      -projection_clip_, projection_clip_);
  }

  Call& call_;
  LstmLayout layout_;
  Levels input_;
  Levels output_;
  Levels cell_;
  int cell_integer_bits_;
  int32_t cell_clip_;
  std::array<Gate, 4> gates_;
  FixedMultiplier to_hidden_;
  int64_t hidden_zero_point_ = 0;
  Levels projection_;
  std::vector<int32_t> projection_bias_;
  FixedMultiplier to_output_;
  int32_t projection_clip_ = 0;
  float result_scale_ = 0;
  int64_t result_zero_point_ = 0;
};

}  // namespace

std::unique_ptr<Cell> make_integer_lstm(Call& call, const CellShape& shape) {
  if (call.op().code == OpCode::BIDIRECTIONAL_SEQUENCE_LSTM) unsupported("it has no integer form");
  return std::make_unique<IntegerLstm>(call, shape);
}

}  // namespace ql
