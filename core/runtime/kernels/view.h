#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/runtime/value.h"

// Moving elements without looking at them. Transposing, slicing, tiling, reversing and
// broadcasting are all one copy between two views, whatever the type.

namespace ql {

/// Some elements of a dense value, in some order: index (i, j, ...) stands for element
/// offset + i * strides[0] + j * strides[1] + ... Each method throws rather than leave the value.
struct View {
  Shape shape;
  std::vector<int64_t> strides;
  int64_t offset = 0;

  /// All of a value of that shape.
  explicit View(Shape whole);

  int rank() const { return static_cast<int>(shape.size()); }
  /// Keeps `count` positions of `axis`, from `first` on and `step` apart.
  View& narrow(int axis, int64_t first, int64_t count, int64_t step = 1);
  /// Axis i becomes what axis order[i] was.
  View& permute(std::span<const int64_t> order);
  /// Repeats elements as NumPy's broadcasting does.
  View& expand(const Shape& wanted);
};

/// The views have one shape and the values one type.
void copy_view(const Value& from, const View& source, Value& to, const View& target);
/// What `view` shows of `value`, dense. Shares the elements if none has to move.
Value collect(const Value& value, const View& view);
Value expanded(const Value& value, const Shape& shape);
Value permuted(const Value& value, std::span<const int64_t> order);

/// Calls `work` with the element that each index of `view` stands for, in row-major order.
void for_each_position(const View& view, const std::function<void(int64_t)>& work);

/// A shape as three lengths: all axes before `axis`, that one, and all after it. They are all
/// zero for a shape without elements, so that no loop over them runs.
struct AxisSplit {
  int64_t outer = 0;
  int64_t length = 0;
  int64_t inner = 0;

  AxisSplit(const Shape& shape, int axis);
  /// Where element `i` is of one of the outer * inner lines that run along the axis.
  int64_t position(int64_t line, int64_t i) const {
    return (line / inner * length + i) * inner + line % inner;
  }
};

/// The slices of `value` at `positions` along `axis`. Throws if one is out of range.
Value take(const Value& value, int axis, std::span<const int64_t> positions);

/// Throws unless 0 <= index < length.
int64_t checked_index(int64_t index, int64_t length);
/// One length computed at run time. Throws if it is negative or too large.
int32_t to_length(int64_t length);
/// The parts one after another.
Shape joined_shape(std::initializer_list<std::span<const int32_t>> parts);

}  // namespace ql
