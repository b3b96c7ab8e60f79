#include "core/runtime/kernels/view.h"

#include <algorithm>
#include <cstring>

namespace ql {
namespace {

/// One loop of a copy; strides are in bytes.
struct CopyAxis {
  int64_t length = 1;
  int64_t from = 0;
  int64_t to = 0;
};

/// Innermost first and at least two. Axes that continue each other on both sides are one.
std::vector<CopyAxis> copy_axes(const View& source, const View& target, int64_t width) {
  std::vector<CopyAxis> axes;
  for (int i = source.rank() - 1; i >= 0; --i) {
    const CopyAxis next{source.shape[i], source.strides[i] * width, target.strides[i] * width};
    if (next.length == 1) continue;
    if (!axes.empty() && next.from == axes.back().from * axes.back().length &&
        next.to == axes.back().to * axes.back().length) {
      axes.back().length *= next.length;
    } else {
      axes.push_back(next);
    }
  }
  if (axes.size() < 2) axes.resize(2);
  // In a transposition, the axis along which the source is dense joins the innermost in a plane.
  const auto dense = std::ranges::find(axes, width, &CopyAxis::from);
  if (dense != axes.end() && dense != axes.begin()) std::swap(axes[1], *dense);
  return axes;
}

template <int64_t kWidth>
void copy_plane(const std::byte* from, std::byte* to, CopyAxis rows, CopyAxis columns) {
  if (columns.from == kWidth && columns.to == kWidth) {
    for (int64_t row = 0; row < rows.length; ++row) {
      std::memcpy(to + row * rows.to, from + row * rows.from, columns.length * kWidth);
    }
    return;
  }
  // Narrow strips use each cache line of a transposed source before it is evicted.
  const int64_t strip = rows.from == kWidth && columns.from != 0 ? 16 : columns.length;
  for (int64_t first = 0; first < columns.length; first += strip) {
    const int64_t end = std::min(first + strip, columns.length);
    for (int64_t row = 0; row < rows.length; ++row) {
      for (int64_t i = first; i < end; ++i) {
        std::memcpy(to + row * rows.to + i * columns.to, from + row * rows.from + i * columns.from,
                    kWidth);
      }
    }
  }
}

auto plane_copier(int64_t width) {
  switch (width) {
    case 1: return copy_plane<1>;
    case 2: return copy_plane<2>;
    case 4: return copy_plane<4>;
    case 8: return copy_plane<8>;
    default: unsupported("elements of {} bytes are not supported", width);
  }
}

}  // namespace

View::View(Shape whole) : shape(std::move(whole)), strides(shape.size(), 1) {
  for (int axis = rank() - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
}

View& View::narrow(int axis, int64_t first, int64_t count, int64_t step) {
  const int32_t length = to_length(count);
  if (length > 0) offset += checked_index(first, shape[axis]) * strides[axis];
  if (length > 1) {
    checked_index(first + (count - 1) * std::clamp<int64_t>(step, INT32_MIN, INT32_MAX),
                  shape[axis]);
    strides[axis] *= step;
  }
  shape[axis] = length;
  return *this;
}

View& View::permute(std::span<const int64_t> order) {
  if (std::ssize(order) != rank()) fail("it orders {} axes of {}", order.size(), rank());
  const View old = *this;
  std::vector<bool> used(rank());
  for (int axis = 0; axis < rank(); ++axis) {
    const int64_t origin = checked_index(order[axis], rank());
    if (used[origin]) fail("it names axis {} twice", origin);
    used[origin] = true;
    shape[axis] = old.shape[origin];
    strides[axis] = old.strides[origin];
  }
  return *this;
}

View& View::expand(const Shape& wanted) {
  const auto fits = [](int32_t have, int32_t want) { return have == want || have == 1; };
  if (wanted.size() < shape.size() ||
      !std::equal(shape.rbegin(), shape.rend(), wanted.rbegin(), fits)) {
    fail("the shape {} does not broadcast to {}", format_shape(shape), format_shape(wanted));
  }
  for (int axis = 0; axis < rank(); ++axis) strides[axis] *= shape[axis] != 1;
  strides.insert(strides.begin(), wanted.size() - shape.size(), 0);
  shape = wanted;
  return *this;
}

void copy_view(const Value& from, const View& source, Value& to, const View& target) {
  if (from.type() != to.type()) {
    fail("it mixes {} and {} values", type_name(from.type()), type_name(to.type()));
  }
  if (source.shape != target.shape) {
    fail("it has the shape {} where {} is needed", format_shape(source.shape),
         format_shape(target.shape));
  }
  if (element_count(source.shape) == 0) return;
  const auto width = static_cast<int64_t>(from.element_bytes());
  const auto copy = plane_copier(width);
  const std::vector<CopyAxis> axes = copy_axes(source, target, width);
  std::vector<int64_t> index(axes.size());
  const std::byte* in = from.bytes().data() + source.offset * width;
  std::byte* out = to.writable_bytes().data() + target.offset * width;
  for (bool more = true; more;) {
    copy(in, out, axes[1], axes[0]);
    more = false;
    for (size_t axis = 2; axis < axes.size() && !more; ++axis) {
      more = index[axis] + 1 < axes[axis].length;
      const int64_t steps = more ? 1 : -index[axis];
      index[axis] += steps;
      in += steps * axes[axis].from;
      out += steps * axes[axis].to;
    }
  }
}

Value collect(const Value& value, const View& view) {
  Value out(value.type(), view.shape);
  const View dense(view.shape);
  bool moves = out.size() != value.size();
  for (int axis = 0; axis < view.rank(); ++axis) {
    moves |= view.shape[axis] != 1 && view.strides[axis] != dense.strides[axis];
  }
  if (!moves) return value.reshaped(view.shape);
  copy_view(value, view, out, dense);
  return out;
}

Value expanded(const Value& value, const Shape& shape) {
  return value.shape() == shape ? value : collect(value, View(value.shape()).expand(shape));
}

Value permuted(const Value& value, std::span<const int64_t> order) {
  return collect(value, View(value.shape()).permute(order));
}

void for_each_position(const View& view, const std::function<void(int64_t)>& work) {
  Shape index(view.rank());
  int64_t position = view.offset;
  for (int64_t left = element_count(view.shape); left > 0; --left) {
    work(position);
    for (int axis = view.rank() - 1; axis >= 0; --axis) {
      position += view.strides[axis];
      if (++index[axis] < view.shape[axis]) break;
      position -= std::exchange(index[axis], 0) * view.strides[axis];
    }
  }
}

AxisSplit::AxisSplit(const Shape& shape, int axis) {
  if (element_count(shape) == 0) return;
  outer = element_count(std::span(shape).first(axis));
  length = shape[axis];
  inner = element_count(std::span(shape).subspan(axis + 1));
}

Value take(const Value& value, int axis, std::span<const int64_t> positions) {
  Shape shape = value.shape();
  const int64_t length = std::exchange(shape[axis], to_length(std::ssize(positions)));
  for (const int64_t position : positions) checked_index(position, length);
  Value out(value.type(), shape);
  const AxisSplit split(shape, axis);
  const size_t run = split.inner * value.element_bytes();
  std::byte* to = out.writable_bytes().data();
  for (int64_t i = 0; i < split.outer; ++i) {
    const std::byte* from = value.bytes().data() + i * length * run;
    for (const int64_t position : positions) to = std::copy_n(from + position * run, run, to);
  }
  return out;
}

int64_t checked_index(int64_t index, int64_t length) {
  if (index < 0 || index >= length) {
    fail("the index {} is out of range for a length of {}", index, length);
  }
  return index;
}

int32_t to_length(int64_t length) { return to_shape({&length, 1}).front(); }

Shape joined_shape(std::initializer_list<std::span<const int32_t>> parts) {
  Shape shape;
  for (const auto part : parts) shape.insert(shape.end(), part.begin(), part.end());
  return shape;
}

}  // namespace ql
