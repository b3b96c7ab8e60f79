// Ops that rank or tell apart the values of a tensor.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/runtime/kernels/numbers.h"
#include "core/runtime/kernels/ordering.h"
#include "core/runtime/kernels/view.h"

namespace ql {
namespace {

/// The first of equal values wins.
void position_of_extreme(Call& call, bool largest) {
  const Value input = widened(call.stored_input(0));
  const int axis = resolve_axis(integer_input(call, 1), input.rank());
  Shape shape = input.shape();
  shape.erase(shape.begin() + axis);
  if (input.size() == 0 && element_count(shape) > 0) fail("its axis is empty");
  const AxisSplit split(input.shape(), axis);
  std::vector<int64_t> best(split.outer * split.inner);
  with_type<float, int64_t>(input.type(), [&]<class T>(T) {
    for (int64_t line = 0; line < std::ssize(best); ++line) {
      const T* values = &input.as<T>()[split.position(line, 0)];
      T extreme = values[0];
      for (int64_t i = 1; i < split.length; ++i) {
        const T x = values[i * split.inner];
        if (largest ? x > extreme : x < extreme) std::tie(extreme, best[line]) = std::pair(x, i);
      }
    }
  });
  set_integers(call, 0, shape, best);
}

void top_k(Call& call) {
  const Value& stored = call.stored_input(0);
  const Value input = widened(stored);
  const int64_t k = integer_input(call, 1);
  Shape shape = input.shape();
  if (shape.empty() || k < 0 || k > shape.back()) {
    fail("a tensor of shape {} has no {} largest values", format_shape(shape), k);
  }
  const int64_t length = std::exchange(shape.back(), k);
  std::vector<int64_t> columns;
  std::vector<int64_t> positions;
  with_type<float, int64_t>(input.type(), [&]<class T>(T) {
    for (int64_t first = 0; first < input.size(); first += length) {
      for (const int64_t column : largest_first(input.as<T>().subspan(first, length), k)) {
        columns.push_back(column);
        positions.push_back(first + column);
      }
    }
  });
  call.set_output(0,
                  take(stored.reshaped({to_length(stored.size())}), 0, positions).reshaped(shape));
  set_integers(call, 1, shape, columns);
}

void unique_values(Call& call) {
  const Value input = widened(call.stored_input(0));
  expect_rank(input.shape(), 1, "input");
  std::vector<int64_t> firsts;
  std::vector<int64_t> indices;
  with_type<float, int64_t>(input.type(), [&]<class T>(T) {
    std::map<T, int64_t> seen;
    for (const T x : input.as<T>()) {
      const int64_t next = std::ssize(firsts);
      const int64_t index = std::isnan(x) ? next : seen.emplace(x, next).first->second;
      if (index == next) firsts.push_back(std::ssize(indices));
      indices.push_back(index);
    }
  });
  call.set_output(0, take(call.stored_input(0), 0, firsts));
  set_integers(call, 1, input.shape(), indices);
}

}  // namespace

template <class T>
std::vector<int64_t> largest_first(std::span<const T> values, int64_t count) {
  std::vector<int64_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  const auto key = [&](int64_t i) {
    const bool number = !std::isnan(values[i]);
    return std::tuple(number, number ? values[i] : 0, -i);
  };
  std::partial_sort(order.begin(), order.begin() + count, order.end(),
                    [&](int64_t a, int64_t b) { return key(a) > key(b); });
  order.resize(count);
  return order;
}

template std::vector<int64_t> largest_first(std::span<const float>, int64_t);

void add_ordering_kernels(KernelTable& table) {
  table.add(OpCode::ARG_MAX, [](Call& call) { position_of_extreme(call, true); });
  table.add(OpCode::ARG_MIN, [](Call& call) { position_of_extreme(call, false); });
  table.add(OpCode::TOPK_V2, top_k);
  table.add(OpCode::UNIQUE, unique_values);
}

}  // namespace ql
