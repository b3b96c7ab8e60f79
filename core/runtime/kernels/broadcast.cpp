#include "core/runtime/kernels/broadcast.h"

#include <algorithm>

namespace ql {
namespace {

/// The length of the axis that is `back` places from the last; 1 in front of the first.
int32_t length_from_back(const Shape& shape, size_t back) {
  return back < shape.size() ? shape[shape.size() - 1 - back] : 1;
}

struct BroadcastAxis {
  int64_t length = 1;
  int64_t a_stride = 0;
  int64_t b_stride = 0;
  int64_t index = 0;
};

}  // namespace

Shape broadcast_shape(const Shape& a, const Shape& b) {
  Shape shape(std::max(a.size(), b.size()));
  for (size_t back = 0; back < shape.size(); ++back) {
    const int32_t x = length_from_back(a, back);
    const int32_t y = length_from_back(b, back);
    if (x != y && x != 1 && y != 1) {
      fail("the shapes {} and {} do not broadcast", format_shape(a), format_shape(b));
    }
    shape[shape.size() - 1 - back] = x == 1 ? y : x;
  }
  return shape;
}

void for_each_run(const Shape& a, const Shape& b,
                  const std::function<void(const BroadcastRun&)>& work) {
  const Shape shape = broadcast_shape(a, b);
  // Innermost first. Neighbours along which the same operands advance are one axis.
  std::vector<BroadcastAxis> axes;
  int64_t a_stride = 1;
  int64_t b_stride = 1;
  for (size_t back = 0; back < shape.size(); ++back) {
    const int64_t length = length_from_back(shape, back);
    if (length == 0) return;
    if (length == 1) continue;
    const bool a_moves = length_from_back(a, back) != 1;
    const bool b_moves = length_from_back(b, back) != 1;
    if (!axes.empty() && (axes.back().a_stride != 0) == a_moves &&
        (axes.back().b_stride != 0) == b_moves) {
      axes.back().length *= length;
    } else {
      axes.push_back({length, a_moves ? a_stride : 0, b_moves ? b_stride : 0});
    }
    if (a_moves) a_stride *= length;
    if (b_moves) b_stride *= length;
  }
  if (axes.empty()) return work({});

  BroadcastRun run{0, 0, 0, axes[0].length, axes[0].a_stride != 0, axes[0].b_stride != 0};
  for (const int64_t total = element_count(shape); run.out < total; run.out += run.length) {
    work(run);
    for (BroadcastAxis& axis : std::span(axes).subspan(1)) {
      const int64_t steps = axis.index + 1 < axis.length ? 1 : -axis.index;
      axis.index += steps;
      run.a += steps * axis.a_stride;
      run.b += steps * axis.b_stride;
      if (steps == 1) break;
    }
  }
}

Value broadcast_floats(simd::Binary function, const Value& a, const Value& b, Bounds bounds) {
  Value result(DataType::FLOAT32, broadcast_shape(a.shape(), b.shape()));
  const float* x = a.as<float>().data();
  const float* y = b.as<float>().data();
  const std::span<float> out = result.writable<float>();
  for_each_run(a.shape(), b.shape(), [&](const BroadcastRun& run) {
    simd::combine(function, {x + run.a, run.a_advances}, {y + run.b, run.b_advances}, bounds,
                  out.subspan(run.out, run.length));
  });
  return result;
}

}  // namespace ql
