// Ops that cut blocks out of a tensor or put them into one.

#include <algorithm>

#include "core/runtime/kernels/numbers.h"
#include "core/runtime/kernels/view.h"

namespace ql {
namespace {

void slice(Call& call) {
  const Value& input = call.stored_input(0);
  const std::vector<int64_t> begin = integers_input(call, 1, input.rank());
  const std::vector<int64_t> size = integers_input(call, 2, input.rank());
  View view(input.shape());
  for (int axis = 0; axis < input.rank(); ++axis) {
    const int32_t first = to_length(begin[axis]);
    view.narrow(axis, first, size[axis] == -1 ? view.shape[axis] - first : size[axis]);
  }
  call.set_output(0, collect(input, view));
}

/// Where a bound of a Python slice falls on an axis.
int64_t slice_bound(int64_t bound, int64_t length, int64_t step) {
  if (bound < 0) bound += length;
  return step > 0 ? std::clamp<int64_t>(bound, 0, length)
                  : std::clamp<int64_t>(bound, -1, length - 1);
}

void strided_slice(Call& call) {
  const Value& input = call.stored_input(0);
  const std::vector<int64_t> begin = call.input(1).integers();
  const int64_t entries = std::ssize(begin);
  const std::vector<int64_t> end = integers_input(call, 2, entries);
  const std::vector<int64_t> strides = integers_input(call, 3, entries);
  const auto marked = [&](const char* mask, int64_t entry) {
    return entry < 32 && (call.options().integer(mask) >> entry & 1) != 0;
  };
  View view(input.shape());
  Shape shape;
  int axis = 0;
  const auto keep_all_but = [&](int64_t left) {
    for (; axis < input.rank() - left; ++axis) shape.push_back(view.shape[axis]);
  };
  for (int64_t i = 0; i < entries; ++i) {
    if (marked("ellipsis_mask", i)) {
      int64_t left = 0;
      for (int64_t j = i + 1; j < entries; ++j) left += !marked("new_axis_mask", j);
      keep_all_but(left);
      continue;
    }
    if (marked("new_axis_mask", i)) {
      shape.push_back(1);
      continue;
    }
    if (axis == input.rank()) fail("it slices more than its input's {} axes", input.rank());
    const int64_t step = std::clamp<int64_t>(strides[i], INT32_MIN, INT32_MAX);
    if (step == 0) fail("it has a stride of zero");
    const int64_t length = view.shape[axis];
    const int64_t far = step > 0 ? INT32_MAX : INT32_MIN;
    const int64_t first = slice_bound(marked("begin_mask", i) ? ~far : begin[i], length, step);
    if (marked("shrink_axis_mask", i)) {
      view.narrow(axis++, first, 1);
      continue;
    }
    const int64_t stop = call.options().flag("offset") ? wrapping_sum(first, end[i]) : end[i];
    const int64_t last = slice_bound(marked("end_mask", i) ? far : stop, length, step);
    const int64_t count = (last - first + step + (step > 0 ? -1 : 1)) / step;
    view.narrow(axis, first, std::max<int64_t>(count, 0), step);
    shape.push_back(view.shape[axis++]);
  }
  keep_all_but(0);
  call.set_output(0, collect(input, view).reshaped(shape));
}

void dynamic_update_slice(Call& call) {
  const Value& update = call.stored_input(1);
  Value out = call.stored_input(0).clone();
  expect_rank(update.shape(), out.rank(), "update");
  const std::vector<int64_t> start = integers_input(call, 2, out.rank());
  View target(out.shape());
  for (int axis = 0; axis < out.rank(); ++axis) {
    const int64_t room = out.shape()[axis] - update.shape()[axis];
    if (room < 0) fail("its update is larger than its input");
    target.narrow(axis, std::clamp<int64_t>(start[axis], 0, room), update.shape()[axis]);
  }
  copy_view(update, View(update.shape()), out, target);
  call.set_output(0, std::move(out));
}

/// One output for each of `lengths`; without that axis if it `unpacks`.
void output_pieces(Call& call, const Value& input, int axis, const Shape& lengths, bool unpacks) {
  int64_t first = 0;
  for (int i = 0; i < std::ssize(lengths); ++i) {
    const Value piece = collect(input, View(input.shape()).narrow(axis, first, lengths[i]));
    Shape shape = piece.shape();
    if (unpacks) shape.erase(shape.begin() + axis);
    call.set_output(i, piece.reshaped(shape));
    first += lengths[i];
  }
  if (first != input.shape()[axis]) {
    fail("its {} pieces do not add up to the length {}", lengths.size(), input.shape()[axis]);
  }
}

void split_evenly(Call& call) {
  const Value& input = call.stored_input(1);
  const int axis = resolve_axis(integer_input(call, 0), input.rank());
  const int count = std::max(call.output_count(), 1);
  output_pieces(call, input, axis, Shape(count, input.shape()[axis] / count), false);
}

void split_by_lengths(Call& call) {
  const Value& input = call.stored_input(0);
  const int axis = resolve_axis(integer_input(call, 2), input.rank());
  std::vector<int64_t> lengths = integers_input(call, 1, call.output_count());
  if (const auto open = std::ranges::find(lengths, -1); open != lengths.end()) {
    *open = 0;
    int64_t rest = input.shape()[axis];
    for (const int32_t length : to_shape(lengths)) rest -= length;
    *open = rest;
  }
  output_pieces(call, input, axis, to_shape(lengths), false);
}

void unpack(Call& call) {
  const Value& input = call.stored_input(0);
  const int axis = resolve_axis(call.options().integer("axis"), input.rank());
  output_pieces(call, input, axis, Shape(call.output_count(), 1), true);
}

void pack(Call& call) {
  const Value& first = call.stored_input(0);
  const int axis = resolve_axis(call.options().integer("axis"), first.rank() + 1);
  Shape shape = first.shape();
  shape.insert(shape.begin() + axis, call.input_count());
  Value out(first.type(), shape);
  for (int i = 0; i < call.input_count(); ++i) {
    expect_shape(call.input_shape(i), first.shape(), "inputs");
    const View target = View(shape).narrow(axis, i, 1);
    copy_view(call.stored_input(i), View(target.shape), out, target);
  }
  call.set_output(0, std::move(out));
}

}  // namespace

void add_slicing_kernels(KernelTable& table) {
  table.add(OpCode::SLICE, slice);
  table.add(OpCode::STRIDED_SLICE, strided_slice);
  table.add(OpCode::DYNAMIC_UPDATE_SLICE, dynamic_update_slice);
  table.add(OpCode::SPLIT, split_evenly);
  table.add(OpCode::SPLIT_V, split_by_lengths);
  table.add(OpCode::UNPACK, unpack);
  table.add(OpCode::PACK, pack);
}

}  // namespace ql
