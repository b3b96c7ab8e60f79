// Sums, products and extremes: over axes, cumulative, and over segments.

#include "core/runtime/kernels/reduction.h"

#include <algorithm>
#include <limits>

#include "core/runtime/conversion.h"
#include "core/runtime/kernels/numbers.h"
#include "core/runtime/kernels/view.h"

namespace ql {
namespace {

template <class T>
T folded(Fold fold, T a, T b) {
  switch (fold) {
    case Fold::kSum: return wrapping_sum(a, b);
    case Fold::kProduct: return wrapping_product(a, b);
    case Fold::kMin: return std::min(a, b);
    default: return std::max(a, b);
  }
}

void fold_floats(Fold fold, const float* values, std::span<float> totals) {
  using enum simd::Binary;
  constexpr std::array kFunctions{kAdd, kMul, kMin, kMax};
  simd::combine(kFunctions[static_cast<int>(fold)], {totals.data()}, {values}, {}, totals);
}

template <class T>
T fold_run(Fold fold, T total, std::span<const T> values) {
  if constexpr (std::is_same_v<T, float>) {
    if (fold == Fold::kSum) return total + simd::sum(values);
    // A long run is folded into one block with vector instructions first.
    std::array<float, 64 + Value::kSlackBytes / sizeof(float)> storage{};
    const std::span block = std::span(storage).first(64);
    if (fold != Fold::kProduct && values.size() > block.size()) {
      std::ranges::fill(block, total);
      for (size_t first = 0; first < values.size(); first += block.size()) {
        fold_floats(fold, &values[first],
                    block.first(std::min(block.size(), values.size() - first)));
      }
      return fold_run<float>(fold, total, block);
    }
  }
  for (const T x : values) total = folded(fold, total, x);
  return total;
}

void reduce_axes(Call& call, Fold fold) {
  const DataType type = call.input(0).type();
  const Value input = widened(call.input(0));
  const ReducedAxes axes(call);
  Value totals = fold_identity(fold, type, axes.kept);
  with_type<float, int64_t>(input.type(), [&]<class T>(T) {
    for_each_run(input.shape(), axes.kept, [&](const BroadcastRun& run) {
      if (run.b_advances) return fold_into(fold, input, run.out, totals, run.b, run.length);
      T& total = totals.writable<T>()[run.b];
      total = fold_run(fold, total, input.as<T>().subspan(run.out, run.length));
    });
  });
  call.set_output(0, converted(totals, type).reshaped(axes.output));
}

void cumulative_sum(Call& call) {
  const Value input = widened(call.input(0));
  const AxisSplit split(input.shape(), resolve_axis(integer_input(call, 1), input.rank()));
  const bool exclusive = call.options().flag("exclusive");
  const bool backwards = call.options().flag("reverse");
  Value out(input.type(), input.shape());
  with_type<float, int64_t>(input.type(), [&]<class T>(T) {
    const T* in = input.as<T>().data();
    T* sums = out.writable<T>().data();
    for (int64_t line = 0; line < split.outer * split.inner; ++line) {
      T sum = 0;
      for (int64_t i = 0; i < split.length; ++i) {
        const int64_t at = split.position(line, backwards ? split.length - 1 - i : i);
        const T before = std::exchange(sum, wrapping_sum(sum, in[at]));
        sums[at] = exclusive ? before : sum;
      }
    }
  });
  call.set_output(0, converted(out, call.input(0).type()));
}

/// Slices with a negative segment are left out.
void fold_segments(Call& call, Fold fold, int64_t segments) {
  const DataType type = call.input(0).type();
  const Value input = widened(call.input(0));
  const Value& ids = call.input(1);
  const std::span<const int32_t> shape = input.shape();
  if (ids.rank() > input.rank() || !std::ranges::equal(ids.shape(), shape.first(ids.rank()))) {
    fail("segments of shape {} do not fit {}", format_shape(ids.shape()), format_shape(shape));
  }
  const auto slice = shape.subspan(ids.rank());
  Value totals = fold_identity(fold, type, joined_shape({Shape{to_length(segments)}, slice}));
  if (type == DataType::FLOAT32) {
    // An empty segment has the largest finite number in LiteRT.
    constexpr float kMost = std::numeric_limits<float>::max();
    simd::clamp(totals.as<float>(), {-kMost, kMost}, totals.writable<float>().data());
  }
  const int64_t run = element_count(slice);
  int64_t source = 0;
  for (const int64_t id : ids.integers()) {
    if (id >= 0) fold_into(fold, input, source, totals, checked_index(id, segments) * run, run);
    source += run;
  }
  call.set_output(0, converted(totals, type));
}

void segment_sum(Call& call) {
  const std::vector<int64_t> ids = call.input(1).integers();
  if (!std::ranges::is_sorted(ids)) fail("its segments are not in order");
  fold_segments(call, Fold::kSum, ids.empty() ? 0 : int64_t{to_length(ids.back())} + 1);
}

}  // namespace

Value fold_identity(Fold fold, DataType type, const Shape& shape) {
  const bool extreme = fold == Fold::kMin || fold == Fold::kMax;
  if (type == DataType::FLOAT32) {
    const float far = fold == Fold::kMin ? INFINITY : -INFINITY;
    return expanded(Value::of<float>({}, {extreme ? far : float(fold == Fold::kProduct)}), shape);
  }
  const IntegerRange range = type == DataType::BOOL    ? IntegerRange{0, 1}
                             : type == DataType::INT64 ? IntegerRange{INT64_MIN, INT64_MAX}
                                                       : range_of(type);
  const int64_t far = fold == Fold::kMin ? range.max : range.min;
  return expanded(Value::of<int64_t>({}, {extreme ? far : fold == Fold::kProduct}), shape);
}

void fold_into(Fold fold, const Value& values, int64_t source, Value& totals, int64_t target,
               int64_t count) {
  if (values.type() == DataType::FLOAT32) {
    return fold_floats(fold, values.as<float>().data() + source,
                       totals.writable<float>().subspan(target, count));
  }
  const int64_t* next = values.as<int64_t>().data() + source;
  for (int64_t& total : totals.writable<int64_t>().subspan(target, count)) {
    total = folded(fold, total, *next++);
  }
}

ReducedAxes::ReducedAxes(Call& call) : kept(call.input_shape(0)) {
  const auto rank = static_cast<int>(kept.size());
  std::vector<bool> reduced(rank);
  for (const int64_t axis : call.input(1).integers()) {
    if (rank > 0) reduced[resolve_axis(axis, rank)] = true;
  }
  for (int axis = 0; axis < rank; ++axis) {
    if (reduced[axis]) count *= std::exchange(kept[axis], 1);
    if (!reduced[axis] || call.options().flag("keep_dims")) output.push_back(kept[axis]);
  }
}

void add_reduction_kernels(KernelTable& table) {
  const auto over_axes = [](Fold fold) { return [fold](Call& call) { reduce_axes(call, fold); }; };
  table.add(OpCode::SUM, over_axes(Fold::kSum));
  table.add(OpCode::REDUCE_PROD, over_axes(Fold::kProduct));
  table.add(OpCode::REDUCE_MIN, over_axes(Fold::kMin));
  table.add(OpCode::REDUCE_MAX, over_axes(Fold::kMax));
  table.add(OpCode::REDUCE_ALL, over_axes(Fold::kMin));
  table.add(OpCode::REDUCE_ANY, over_axes(Fold::kMax));
  const auto over_segments = [](Fold fold) {
    return [fold](Call& call) { fold_segments(call, fold, integer_input(call, 2)); };
  };
  table.add(OpCode::UNSORTED_SEGMENT_SUM, over_segments(Fold::kSum));
  table.add(OpCode::UNSORTED_SEGMENT_PROD, over_segments(Fold::kProduct));
  table.add(OpCode::UNSORTED_SEGMENT_MIN, over_segments(Fold::kMin));
  table.add(OpCode::UNSORTED_SEGMENT_MAX, over_segments(Fold::kMax));
  table.add(OpCode::SEGMENT_SUM, segment_sum);
  table.add(OpCode::CUMSUM, cumulative_sum);
}

}  // namespace ql
