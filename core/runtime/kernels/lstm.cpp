// LSTM in floats, with float or quantized weights: coupled gates, peepholes, layer normalisation
// and projection.

#include "core/runtime/kernels/lstm.h"

#include <algorithm>
#include <cmath>

#include "core/ops/recurrent.h"
#include "core/runtime/fused_activation.h"
#include "core/runtime/kernels/numbers.h"
#include "core/runtime/kernels/view.h"

namespace ql {
namespace {

void logistic_in_place(std::span<float> values) {
  simd::map(simd::Unary::kLogistic, values, values.data());
}

/// A limit of zero is none.
void clip_to(float limit, std::span<float> values) {
  if (limit > 0) simd::clamp(values, {-limit, limit}, values.data());
}

/// sums += weights * values, element by element; nothing if there are no weights.
void add_products(const Value& weights, std::span<const float> values, std::span<float> sums) {
  if (!weights) return;
  const float* weight = weights.as<float>().data();
  for (size_t i = 0; i < sums.size(); ++i) sums[i] += weight[i] * values[i];
}

void standardize(std::span<float> values, std::span<const float> gains) {
  const auto count = static_cast<float>(values.size());
  const float mean = simd::sum(values) / count;
  float squares = 0;
  for (const float x : values) squares += (x - mean) * (x - mean);
  const float factor = 1 / std::sqrt(squares / count + 1e-8F);
  for (size_t i = 0; i < values.size(); ++i) values[i] = (values[i] - mean) * factor * gains[i];
}

class FloatLstm : public Cell {
 public:
  FloatLstm(Call& call, const CellShape& shape)
      : call_(call),
        layout_(call, shape.backward),
        activation_(fused_activation(call.options())),
        cell_clip_(call.options().real("cell_clip")),
        projection_clip_(call.options().real("proj_clip")),
        output_state_(
            shaped_input(call, layout_.output_state(), {shape.batch, layout_.outputs}).clone()),
        cell_state_(shaped_input(call, layout_.cell_state(), {shape.batch, layout_.cells}).clone()),
        hidden_(DataType::FLOAT32, {layout_.cells}) {
    const int32_t cells = layout_.cells;
    for (const LstmGate which : kLstmGates) {
      Gate& gate = gates_[which];
      gate.values = Value(DataType::FLOAT32, {cells});
      if (which == kInputGate && layout_.coupled) continue;
      gate.from_input = FloatWeights(call, layout_.input_weights(which), cells, shape.input);
      if (shape.extra > 0) {
        gate.from_extra = FloatWeights(call, layout_.extra_weights(which), cells, shape.extra);
      }
      const int recurrent = layout_.recurrent_weights(which);
      if (call.input_shape(recurrent).size() == 1 && cells == layout_.outputs) {
        gate.diagonal = shaped_input(call, recurrent, {cells});
      } else {
        gate.from_output = FloatWeights(call, recurrent, cells, layout_.outputs);
      }
      gate.peephole = shaped_input(call, layout_.peephole(which), {cells}, true);
      gate.gains = shaped_input(call, layout_.layer_norm(which), {cells}, true);
      gate.bias = shaped_input(call, layout_.bias(which), {cells});
    }
    if (call.has_input(layout_.projection_weights())) {
      projection_ = FloatWeights(call, layout_.projection_weights(), layout_.outputs, cells);
      projection_bias_ = shaped_input(call, layout_.projection_bias(), {layout_.outputs}, true);
    }
  }

  int32_t outputs() const override { return layout_.outputs; }

  void step(const Step& step, std::span<float> out) override {
    const std::span<float> hidden = hidden_.writable<float>();
    const auto output =
        output_state_.writable<float>().subspan(step.sequence * out.size(), out.size());
    const auto cell =
        cell_state_.writable<float>().subspan(step.sequence * hidden.size(), hidden.size());
    const auto gate = [&](LstmGate which) { return open(which, step, output, cell); };
    const auto forget = gate(kForgetGate);
    const auto admit = layout_.coupled ? forget : gate(kInputGate);
    const auto update = gate(kCellGate);
    for (size_t i = 0; i < cell.size(); ++i) {
      cell[i] = cell[i] * forget[i] + update[i] * (layout_.coupled ? 1 - forget[i] : admit[i]);
    }
    clip_to(cell_clip_, cell);
    trace(LstmOperands::kInnerCell, cell);
    const auto emit = gate(kOutputGate);
    std::ranges::copy(cell, hidden.begin());
    activate(activation_, hidden);
    for (size_t i = 0; i < hidden.size(); ++i) hidden[i] *= emit[i];
    trace(kLstmHidden, hidden);
    if (projection_) {
      std::ranges::fill(out, 0);
      if (projection_bias_) std::ranges::copy(projection_bias_.as<float>(), out.begin());
      projection_.accumulate(hidden, out);
      clip_to(projection_clip_, out);
    } else {
      std::ranges::copy(hidden, out.begin());
    }
    std::ranges::copy(out, output.begin());
  }

  void finish() override {
    call_.set_variable(layout_.output_state(), output_state_);
    call_.set_variable(layout_.cell_state(), cell_state_);
    for (int i = 0; i < std::ssize(traces_); ++i) {
      if (traces_[i].empty()) continue;
      const int32_t rows = to_length(std::ssize(traces_[i]) / layout_.cells);
      call_.observe_intermediate(i, Value::of({rows, layout_.cells}, traces_[i]));
    }
  }

 private:
  struct Gate {
    FloatWeights from_input;
    FloatWeights from_extra;
    FloatWeights from_output;
    Value diagonal;
    Value peephole;
    Value gains;
    Value bias;
    Value values;
  };

  std::span<const float> open(LstmGate which, const Step& step, std::span<const float> output,
                              std::span<const float> cell) {
    Gate& gate = gates_[which];
    const std::span<float> sums = gate.values.writable<float>();
    std::ranges::fill(sums, 0);
    gate.from_input.accumulate(step.input, sums);
    gate.from_extra.accumulate(step.extra, sums);
    gate.from_output.accumulate(output, sums);
    add_products(gate.diagonal, output, sums);
    add_products(gate.peephole, cell, sums);
    trace(which, sums);
    if (gate.gains) standardize(sums, gate.gains.as<float>());
    simd::combine(simd::Binary::kAdd, {sums.data()}, {gate.bias.as<float>().data()}, {}, sums);
    if (which == kCellGate) {
      activate(activation_, sums);
    } else {
      logistic_in_place(sums);
    }
    return sums;
  }

  void trace(int intermediate, std::span<const float> values) {
    traces_[intermediate].insert(traces_[intermediate].end(), values.begin(), values.end());
  }

  Call& call_;
  LstmLayout layout_;
  Activation activation_;
  float cell_clip_;
  float projection_clip_;
  std::array<Gate, 4> gates_;
  FloatWeights projection_;
  Value projection_bias_;
  Value output_state_;
  Value cell_state_;
  Value hidden_;
  /// Every step's value of each intermediate and of the cell, for calibration.
  std::array<std::vector<float>, LstmOperands::kInnerCell + 1> traces_;
};

std::unique_ptr<Cell> make_lstm(Call& call, const CellShape& shape) {
  if (call.input_tensor(0).is_quantized()) return make_integer_lstm(call, shape);
  return std::make_unique<FloatLstm>(call, shape);
}

/// The oldest form: one matrix makes all gates from the input and the last output side by side.
void basic_lstm(Call& call) {
  enum Operand { kInput, kLastOutput, kWeights, kBias, kLastCell };
  const Shape& in = call.input_shape(kInput);
  const Shape& state = call.input_shape(kLastCell);
  expect_rank(state, 2, "state");
  expect_rank(in, 2, "input");
  const int64_t cells = state[1];
  const Shape both{state[0], to_length(in[1] + cells)};
  Value joined(DataType::FLOAT32, both);
  copy_view(call.input(kInput), View(in), joined, View(both).narrow(1, 0, in[1]));
  copy_view(shaped_input(call, kLastOutput, state), View(state), joined,
            View(both).narrow(1, in[1], cells));
  const Shape width{to_length(4 * cells)};
  const FloatWeights weights(call, kWeights, width[0], both[1]);
  Value sums = expanded(shaped_input(call, kBias, width), {state[0], width[0]}).clone();
  Value cell = call.input(kLastCell).clone();
  Value out(DataType::FLOAT32, state);
  const auto logistic = [](float x) { return 1 / (1 + std::exp(-x)); };
  for (int64_t row = 0; row * cells < out.size(); ++row) {
    const std::span<float> gates = sums.writable<float>().subspan(row * width[0], width[0]);
    weights.accumulate(joined.as<float>().subspan(row * both[1], both[1]), gates);
    for (int64_t i = 0; i < cells; ++i) {
      float& c = cell.writable<float>()[row * cells + i];
      c = logistic(gates[i]) * std::tanh(gates[cells + i]) + logistic(gates[2 * cells + i]) * c;
      out.writable<float>()[row * cells + i] = logistic(gates[3 * cells + i]) * std::tanh(c);
    }
  }
  if (call.input_tensor(kLastOutput).is_variable) call.set_variable(kLastOutput, out);
  if (call.input_tensor(kLastCell).is_variable) call.set_variable(kLastCell, cell);
  int index = 0;
  for (const Value& result : {out, cell, joined, sums}) call.set_output(index++, result);
}

}  // namespace

LstmLayout::LstmLayout(Call& call, bool backward)
    : both_ways_(call.op().code == OpCode::BIDIRECTIONAL_SEQUENCE_LSTM),
      backward_(backward),
      first_(backward ? 18 : 1) {
  const auto rows_of = [&](int index) {
    expect_rank(call.input_shape(index), 2, "weights");
    return call.input_shape(index)[0];
  };
  cells = rows_of(input_weights(kOutputGate));
  outputs = call.has_input(projection_weights()) ? rows_of(projection_weights()) : cells;
  coupled = !call.has_input(input_weights(kInputGate));
  if (cells == 0) fail("it has no cells");
}

void add_lstm_kernels(KernelTable& table) {
  const auto one_step = [](Call& call) {
    call.options().flag("kernel_type") ? basic_lstm(call) : run_one_step(call, make_lstm);
  };
  table.add(OpCode::LSTM, one_step, Kernel::kStateful);
  table.add(
      OpCode::UNIDIRECTIONAL_SEQUENCE_LSTM, [](Call& call) { run_sequence(call, make_lstm); },
      Kernel::kStateful);
  table.add(
      OpCode::BIDIRECTIONAL_SEQUENCE_LSTM,
      [](Call& call) { run_both_ways(call, make_lstm, 39, 41); }, Kernel::kStateful);
}

}  // namespace ql
