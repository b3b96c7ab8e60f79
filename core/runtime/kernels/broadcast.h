#pragma once

#include <functional>

#include "core/runtime/simd/elementwise.h"
#include "core/runtime/value.h"

// Two operands combined element by element, with NumPy's broadcasting.

namespace ql {

/// Throws if they do not broadcast.
Shape broadcast_shape(const Shape& a, const Shape& b);

/// Consecutive elements of the result, for which each operand either advances or stays put.
struct BroadcastRun {
  int64_t out = 0;
  int64_t a = 0;
  int64_t b = 0;
  int64_t length = 1;
  bool a_advances = true;
  bool b_advances = true;
};

/// Covers the result in order, in runs that are as long as they can be.
void for_each_run(const Shape& a, const Shape& b,
                  const std::function<void(const BroadcastRun&)>& work);

/// `function(x, y)` of each pair of elements of type T; it decides the type of the result.
template <class T, class Function>
Value broadcast_map(const Value& a, const Value& b, Function function) {
  using Result = decltype(function(T(), T()));
  Value result(type_of<Result>(), broadcast_shape(a.shape(), b.shape()));
  const T* x = a.as<T>().data();
  const T* y = b.as<T>().data();
  Result* out = result.writable<Result>().data();
  for_each_run(a.shape(), b.shape(), [&](const BroadcastRun& run) {
    for (int64_t i = 0; i < run.length; ++i) {
      out[run.out + i] = function(x[run.a + i * run.a_advances], y[run.b + i * run.b_advances]);
    }
  });
  return result;
}

/// The same for floats, with vector instructions.
Value broadcast_floats(simd::Binary function, const Value& a, const Value& b, Bounds bounds = {});

}  // namespace ql
