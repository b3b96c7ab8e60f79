// StableHLO's gather, scatter, pad and reduce_window, and the two builtin ops that are parts of the
// last. The names of lists of axes are those of the StableHLO specification.

#include <algorithm>
#include <numeric>

#include "core/runtime/kernels/numbers.h"
#include "core/runtime/kernels/reduction.h"
#include "core/runtime/kernels/view.h"

namespace ql {
namespace {

using Integers = std::vector<int64_t>;

/// An option with `count` entries of 32 bits; `fallback` in each if it is left out.
Integers listed_option(const Call& call, const char* name, int count, int64_t fallback) {
  Integers values = call.options().integers(name);
  if (values.empty()) values.assign(count, fallback);
  if (std::ssize(values) != count) fail("its option {} must have {} entries", name, count);
  for (const int64_t value : values) {
    if (value != static_cast<int32_t>(value)) fail("its option {} is out of range", name);
  }
  return values;
}

/// The axes below `rank` that are not among `named`, and then those.
Integers with_axes_last(const Integers& named, int rank) {
  Integers order(rank);
  std::iota(order.begin(), order.end(), 0);
  for (const int64_t axis : named) {
    if (std::erase(order, axis) == 0) fail("its axis {} is repeated or out of range", axis);
  }
  order.insert(order.end(), named.begin(), named.end());
  return order;
}

/// The operation of a subgraph that combines two scalars; nothing if it just returns the second.
std::optional<Fold> fold_in_subgraph(const Call& call) {
  const std::vector<SubgraphId> called = call.op().called_subgraphs();
  if (called.size() != 1 || !call.model().subgraphs.contains(called[0])) {
    fail("it names no subgraph");
  }
  const auto& ops = call.model().subgraphs[called[0]].ops;
  if (ops.empty()) return std::nullopt;
  using enum schema::BuiltinOperator;
  switch (ops.size() == 1 ? ops.front().code : CUSTOM) {
    case ADD:
    case STABLEHLO_ADD: return Fold::kSum;
    case MUL:
    case STABLEHLO_MULTIPLY: return Fold::kProduct;
    case MINIMUM:
    case STABLEHLO_MINIMUM:
    case LOGICAL_AND: return Fold::kMin;
    case MAXIMUM:
    case STABLEHLO_MAXIMUM:
    case LOGICAL_OR: return Fold::kMax;
    default: unsupported("its subgraph is not one sum, product, minimum or maximum");
  }
}

/// Where the windows of a gather or a scatter start in the operand.
class WindowStarts {
 public:
  WindowStarts(Call& call, const char* axes_option)
      : axes_(call.options().integers(axes_option)), rank_(call.stored_input(0).rank()) {
    for (const int64_t axis : axes_) checked_index(axis, rank_);
    Shape shape = call.input_shape(1);
    const int64_t vector_axis = call.options().integer("index_vector_dim");
    if (vector_axis == std::ssize(shape)) shape.push_back(1);
    const Value indices = permuted(call.input(1).reshaped(shape),
                                   with_axes_last({vector_axis}, static_cast<int>(shape.size())));
    batch_ = indices.shape();
    if (batch_.back() != std::ssize(axes_))
      fail("its indices do not fit its option {}", axes_option);
    batch_.pop_back();
    values_ = indices.integers();
  }

  const Shape& batch() const { return batch_; }
  int32_t count() const { return to_length(element_count(batch_)); }
  Integers start(int64_t window) const {
    Integers position(rank_);
    for (size_t i = 0; i < axes_.size(); ++i) {
      position[axes_[i]] =
          std::clamp<int64_t>(values_[window * axes_.size() + i], INT32_MIN, INT32_MAX);
    }
    return position;
  }

 private:
  Integers axes_;
  int rank_;
  Shape batch_;
  Integers values_;
};

/// Window number `index` in a value that holds one after another.
View nth_window(const Shape& window, int64_t index) {
  View view(window);
  view.offset = index * element_count(window);
  return view;
}

void gather_windows(Call& call) {
  const Value& input = call.stored_input(0);
  const WindowStarts starts(call, "start_index_map");
  const Shape window = to_shape(listed_option(call, "slice_sizes", input.rank(), 1));
  Value windows(input.type(), joined_shape({Shape{starts.count()}, window}));
  for (int64_t i = 0; i < starts.count() && windows.size() > 0; ++i) {
    const Integers start = starts.start(i);
    View source(input.shape());
    for (int axis = 0; axis < input.rank(); ++axis) {
      const int64_t room = std::max(input.shape()[axis] - window[axis], 0);
      source.narrow(axis, std::clamp<int64_t>(start[axis], 0, room), window[axis]);
    }
    copy_view(input, source, windows, nth_window(window, i));
  }
  Shape shape = starts.batch();
  const Integers collapsed = call.options().integers("collapsed_slice_dims");
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (std::ranges::count(collapsed, axis) == 0) shape.push_back(window[axis]);
  }
  const Integers places =
      with_axes_last(call.options().integers("offset_dims"), static_cast<int>(shape.size()));
  Integers order(places.size());
  for (int64_t i = 0; i < std::ssize(places); ++i) order[places[i]] = i;
  call.set_output(0, permuted(windows.reshaped(shape), order));
}

void scatter_windows(Call& call) {
  const std::optional<Fold> fold = fold_in_subgraph(call);
  const WindowStarts starts(call, "scatter_dims_to_operand_dims");
  Value out = widened(call.input(0)).clone();
  const Integers window_axes = call.options().integers("update_window_dims");
  const Value updates =
      permuted(widened(call.input(2)), with_axes_last(window_axes, call.input(2).rank()));
  Shape window(updates.shape().end() - std::ssize(window_axes), updates.shape().end());
  expect_shape(updates.shape(), joined_shape({starts.batch(), window}), "updates");
  for (const int64_t axis : call.options().integers("inserted_window_dims")) {
    window.insert(window.begin() + checked_index(axis, std::ssize(window) + 1), 1);
  }
  expect_rank(window, out.rank(), "windows");
  for (int64_t i = 0; i < starts.count() && updates.size() > 0; ++i) {
    const Integers start = starts.start(i);
    View source = nth_window(window, i);
    View target(out.shape());
    // What falls outside the operand is dropped.
    for (int axis = 0; axis < out.rank(); ++axis) {
      const int64_t first = std::max<int64_t>(start[axis], 0);
      const int64_t end = std::min<int64_t>(start[axis] + window[axis], out.shape()[axis]);
      target.narrow(axis, first, std::max<int64_t>(end - first, 0));
      source.narrow(axis, first - start[axis], target.shape[axis]);
    }
    Value part = collect(updates, source).clone();
    if (fold) fold_into(*fold, collect(out, target), 0, part, 0, part.size());
    copy_view(part, View(part.shape()), out, target);
  }
  call.set_output(0, converted(out, call.input(0).type()));
}

/// `input` with its elements `steps` apart and `filler` between them, `low` more before them and
/// `high` more after them. Negative amounts cut elements off.
Value spread_out(const Value& input, const Value& filler, const Integers& steps,
                 const Integers& low, const Integers& high) {
  Shape shape;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (to_length(steps[axis]) == 0) fail("it has a dilation of zero");
    const int64_t extent = std::max<int64_t>((input.shape()[axis] - 1) * steps[axis] + 1, 0);
    shape.push_back(to_length(low[axis] + extent + high[axis]));
  }
  Value out = expanded(filler.reshaped({}), shape).clone();
  View source(input.shape());
  View target(shape);
  for (int axis = 0; axis < input.rank(); ++axis) {
    const int64_t step = steps[axis];
    const auto cut = [&](int64_t amount) {
      return (std::max<int64_t>(-amount, 0) + step - 1) / step;
    };
    const int64_t count =
        std::max<int64_t>(source.shape[axis] - cut(low[axis]) - cut(high[axis]), 0);
    source.narrow(axis, cut(low[axis]), count);
    target.narrow(axis, low[axis] + cut(low[axis]) * step, count, step);
  }
  copy_view(input, source, out, target);
  return out;
}

void pad_inside_and_out(Call& call) {
  const Value& input = call.stored_input(0);
  const auto option = [&](const char* name) { return listed_option(call, name, input.rank(), 0); };
  Integers steps = option("interior_padding");
  for (int64_t& step : steps) ++step;
  call.set_output(0, spread_out(input, call.stored_input(1), steps, option("edge_padding_low"),
                                option("edge_padding_high")));
}

void dilate(Call& call) {
  const Value& input = call.stored_input(0);
  const Integers none(input.rank());
  call.set_output(0, spread_out(input, call.stored_input(2), integers_input(call, 1, input.rank()),
                                none, none));
}

/// Input 1 is the initial value.
void output_folded_windows(Call& call, Fold fold, const Value& input, const Shape& window,
                           const Shape& strides, const Shape& dilations) {
  View corners(input.shape());
  View taps(input.shape());
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (window[axis] == 0 || strides[axis] == 0 || dilations[axis] == 0)
      fail("its window is empty");
    const int64_t room = input.shape()[axis] - 1 - int64_t{window[axis] - 1} * dilations[axis];
    corners.narrow(axis, 0, room < 0 ? 0 : room / strides[axis] + 1, strides[axis]);
    taps.narrow(axis, 0, room < 0 ? 0 : window[axis], dilations[axis]);
  }
  expect_same_type(input, call.input(1));
  const Value values = widened(input);
  Value totals = expanded(widened(call.input(1)).reshaped({}), corners.shape).clone();
  for_each_position(taps, [&](int64_t tap) {
    call.check_cancelled();
    corners.offset = tap;
    fold_into(fold, collect(values, corners), 0, totals, 0, totals.size());
  });
  call.set_output(0, converted(totals, input.type()));
}

void reduce_padded_windows(Call& call) {
  const std::optional<Fold> fold = fold_in_subgraph(call);
  if (!fold) unsupported("its subgraph is empty");
  const int rank = call.input(0).rank();
  const auto option = [&](const char* name) { return listed_option(call, name, rank, 1); };
  const Integers padding = listed_option(call, "padding", 2 * rank, 0);
  std::array<Integers, 2> sides;
  for (size_t i = 0; i < padding.size(); ++i) sides[i % 2].push_back(padding[i]);
  output_folded_windows(
      call, *fold,
      spread_out(call.input(0), call.input(1), option("base_dilations"), sides[0], sides[1]),
      to_shape(option("window_dimensions")), to_shape(option("window_strides")),
      to_shape(option("window_dilations")));
}

void reduce_windows(Call& call) {
  using enum Fold;
  // In the order of ReduceWindowFunction, which starts with a value for none.
  constexpr std::array kFolds{kSum, kProduct, kMin, kMax, kMin, kMax};
  const int64_t function = call.options().integer("reduce_function");
  if (function < 1 || function > std::ssize(kFolds)) fail("it names no function");
  const Value& input = call.input(0);
  const auto operand = [&](int index) {
    return to_shape(integers_input(call, index, input.rank()));
  };
  output_folded_windows(call, kFolds[function - 1], input, operand(2), operand(3), operand(4));
}

}  // namespace

void add_stablehlo_kernels(KernelTable& table) {
  table.add(OpCode::STABLEHLO_GATHER, gather_windows);
  table.add(OpCode::STABLEHLO_SCATTER, scatter_windows);
  table.add(OpCode::STABLEHLO_PAD, pad_inside_and_out);
  table.add(OpCode::STABLEHLO_REDUCE_WINDOW, reduce_padded_windows);
  table.add(OpCode::DILATE, dilate);
  table.add(OpCode::REDUCE_WINDOW, reduce_windows);
}

}  // namespace ql
