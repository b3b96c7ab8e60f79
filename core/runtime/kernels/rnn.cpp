// The simple recurrent cell, and SVDF: a filter over features followed by one over time.

#include <algorithm>

#include "core/runtime/fused_activation.h"
#include "core/runtime/kernels/numbers.h"
#include "core/runtime/kernels/recurrent.h"
#include "core/runtime/kernels/view.h"

namespace ql {
namespace {

class RnnCell : public Cell {
 public:
  RnnCell(Call& call, const CellShape& shape) : call_(call), first_(shape.backward ? 5 : 1) {
    expect_rank(call.input_shape(first_), 2, "weights");
    units_ = call.input_shape(first_)[0];
    from_input_ = FloatWeights(call, first_, units_, shape.input);
    from_state_ = FloatWeights(call, first_ + 1, units_, units_);
    if (shape.extra > 0) from_extra_ = FloatWeights(call, 10 + shape.backward, units_, shape.extra);
    bias_ = shaped_input(call, first_ + 2, {units_});
    state_ = shaped_input(call, first_ + 3, {shape.batch, units_}).clone();
  }

  int32_t outputs() const override { return units_; }

  void step(const Step& step, std::span<float> out) override {
    const auto state = state_.writable<float>().subspan(step.sequence * units_, units_);
    std::ranges::copy(bias_.as<float>(), out.begin());
    from_input_.accumulate(step.input, out);
    from_extra_.accumulate(step.extra, out);
    from_state_.accumulate(state, out);
    activate(fused_activation(call_.options()), out);
    std::ranges::copy(out, state.begin());
  }

  void finish() override { call_.set_variable(first_ + 3, state_); }

 private:
  Call& call_;
  /// Its operands are weights, recurrent weights, bias and state, from this one on.
  int first_;
  int32_t units_ = 0;
  FloatWeights from_input_;
  FloatWeights from_extra_;
  FloatWeights from_state_;
  Value bias_;
  Value state_;
};

/// Each filter remembers its last `memory_` responses; `rank_` filters add up to one unit.
class SvdfCell : public Cell {
 public:
  int32_t outputs() const override { return filters_ / rank_; }

 protected:
  enum Operand { kInput, kFeatureWeights, kTimeWeights, kBias, kState };

  SvdfCell(Call& call, const CellShape& shape)
      : call_(call), rank_(to_length(call.options().integer("rank"))) {
    const Shape& time = call.input_shape(kTimeWeights);
    expect_rank(time, 2, "time weights");
    filters_ = time[0];
    memory_ = time[1];
    if (rank_ == 0 || filters_ % rank_ != 0 || memory_ == 0) {
      fail("time weights of shape {} do not fit its rank {}", format_shape(time), rank_);
    }
    state_shape_ = {shape.batch, to_length(int64_t{filters_} * memory_)};
  }

  /// Appends each filter's response to a sequence's state, which it returns.
  template <class T>
  std::span<T> remember(std::span<T> states, int64_t sequence, const std::vector<T>& responses) {
    const std::span<T> state = states.subspan(sequence * state_shape_[1], state_shape_[1]);
    std::shift_left(state.begin(), state.end(), 1);
    for (int64_t i = 0; i < filters_; ++i) state[(i + 1) * memory_ - 1] = responses[i];
    return state;
  }

  Call& call_;
  int32_t rank_;
  int32_t filters_ = 0;
  int32_t memory_ = 0;
  Shape state_shape_;
};

class FloatSvdf : public SvdfCell {
 public:
  FloatSvdf(Call& call, const CellShape& shape)
      : SvdfCell(call, shape),
        features_(call, kFeatureWeights, filters_, shape.input),
        time_(shaped_input(call, kTimeWeights, {filters_, memory_})),
        bias_(shaped_input(call, kBias, {filters_ / rank_}, true)),
        state_(shaped_input(call, kState, state_shape_).clone()) {}

  void step(const Step& step, std::span<float> out) override {
    std::vector<float> responses(filters_);
    features_.accumulate(step.input, responses);
    const std::span<float> state = remember(state_.writable<float>(), step.sequence, responses);
    const std::span<const float> weights = time_.as<float>();
    const size_t run = state.size() / out.size();
    for (size_t unit = 0; unit < out.size(); ++unit) {
      out[unit] = bias_ ? bias_.as<float>()[unit] : 0;
      for (size_t i = unit * run; i < (unit + 1) * run; ++i) out[unit] += state[i] * weights[i];
    }
    activate(fused_activation(call_.options()), out);
  }

  void finish() override { call_.set_variable(kState, state_); }

 private:
  FloatWeights features_;
  Value time_;
  Value bias_;
  Value state_;
};

/// LiteRT applies no activation here: the output's range stands in for the ReLU.
class IntegerSvdf : public SvdfCell {
 public:
  IntegerSvdf(Call& call, const CellShape& shape)
      : SvdfCell(call, shape),
        input_(call, kInput, DataType::INT8, {shape.batch, shape.input}),
        features_(call, kFeatureWeights, DataType::INT8, {filters_, shape.input}),
        time_(call, kTimeWeights, DataType::INT16, {filters_, memory_}),
        state_(call, kState, DataType::INT16, state_shape_),
        bias_(stored_bias(call, kBias, filters_ / rank_)),
        output_scale_(single_scale(call.output_tensor(0))),
        to_state_(FixedMultiplier::of(input_.scale * features_.scale / state_.scale)),
        to_output_(FixedMultiplier::of(state_.scale * time_.scale / output_scale_)) {}

  void step(const Step& step, std::span<float> out) override {
    const auto input =
        std::span(input_.values).subspan(step.row * step.input.size(), step.input.size());
    std::vector<int32_t> responses(filters_);
    for (int32_t i = 0; i < filters_; ++i) {
      responses[i] =
          std::clamp<int64_t>(to_state_.times(features_.row_times(i, input)), INT16_MIN, INT16_MAX);
    }
    const std::span<int32_t> state = remember(std::span(state_.values), step.sequence, responses);
    const size_t run = state.size() / out.size();
    for (int64_t unit = 0; unit < std::ssize(out); ++unit) {
      const int64_t sum = bias_[unit] + time_.row_times(unit, state.subspan(unit * run, run));
      out[unit] = static_cast<float>(to_output_.times(sum)) * output_scale_;
    }
  }

  void finish() override {
    call_.set_variable(kState, state_.stored(call_.input_tensor(kState), state_shape_));
  }

 private:
  Levels input_;
  Levels features_;
  Levels time_;
  Levels state_;
  std::vector<int32_t> bias_;
  float output_scale_;
  FixedMultiplier to_state_;
  FixedMultiplier to_output_;
};

std::unique_ptr<Cell> make_rnn(Call& call, const CellShape& shape) {
  return std::make_unique<RnnCell>(call, shape);
}

std::unique_ptr<Cell> make_svdf(Call& call, const CellShape& shape) {
  if (call.input_tensor(0).is_quantized()) return std::make_unique<IntegerSvdf>(call, shape);
  return std::make_unique<FloatSvdf>(call, shape);
}

}  // namespace

void add_rnn_kernels(KernelTable& table) {
  const auto add = [&](OpCode code, void (*run)(Call&)) {
    table.add(code, run, Kernel::kStateful);
  };
  add(OpCode::RNN, [](Call& call) { run_one_step(call, make_rnn); });
  add(OpCode::UNIDIRECTIONAL_SEQUENCE_RNN, [](Call& call) { run_sequence(call, make_rnn); });
  add(OpCode::BIDIRECTIONAL_SEQUENCE_RNN, [](Call& call) { run_both_ways(call, make_rnn, 9, 10); });
  add(OpCode::SVDF, [](Call& call) { run_one_step(call, make_svdf); });
}

}  // namespace ql
