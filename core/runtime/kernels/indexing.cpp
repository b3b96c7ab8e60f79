// Ops that read or write at positions which another tensor gives.

#include <algorithm>

#include "core/model/constants.h"
#include "core/runtime/kernels/numbers.h"
#include "core/runtime/kernels/view.h"

namespace ql {
namespace {

void gather(Call& call) {
  const Value& input = call.stored_input(0);
  const Value& indices = call.input(1);
  const int axis = resolve_axis(call.options().integer("axis"), input.rank());
  int64_t batch_axes = call.options().integer("batch_dims");
  if (batch_axes < 0) batch_axes += indices.rank();
  const std::span<const int32_t> in = input.shape();
  const std::span<const int32_t> at = indices.shape();
  if (batch_axes < 0 || batch_axes > std::min(axis, indices.rank()) ||
      !std::ranges::equal(in.first(batch_axes), at.first(batch_axes))) {
    fail("its input and its indices do not share {} batch dimensions", batch_axes);
  }
  Value out(input.type(),
            joined_shape({in.first(axis), at.subspan(batch_axes), in.subspan(axis + 1)}));
  const std::vector<int64_t> positions = indices.integers();
  const int64_t outer = out.size() == 0 ? 0 : element_count(in.first(axis));
  const int64_t per_batch = element_count(in.first(axis).subspan(batch_axes));
  const int64_t count = element_count(at.subspan(batch_axes));
  const size_t run = element_count(in.subspan(axis + 1)) * input.element_bytes();
  std::byte* to = out.writable_bytes().data();
  for (int64_t i = 0; i < outer; ++i) {
    for (const int64_t position : std::span(positions).subspan(i / per_batch * count, count)) {
      const int64_t row = i * in[axis] + checked_index(position, in[axis]);
      to = std::copy_n(input.bytes().data() + row * run, run, to);
    }
  }
  call.set_output(0, std::move(out));
}

void embedding_lookup(Call& call) {
  const Tensor& table = call.input_tensor(1);
  const Shape& shape = call.input_shape(1);
  expect_rank(call.input_shape(0), 1, "indices");
  if (shape.size() < 2) fail("its table must have at least 2 dimensions");
  const std::vector<int64_t> rows = call.input(0).integers();
  if (held_type(call.output_tensor(0).type) != DataType::FLOAT32) {
    return call.set_output(0, take(call.stored_input(1), 0, rows));
  }
  if (!call.is_constant(1) || !call.model().is_constant(table)) {
    return call.set_output(0, take(call.input(1), 0, rows));
  }
  // A table can be most of a model, so only the rows that are wanted are read and dequantized.
  const Buffer& reals = call.prepared([&] {
    return real_data(call.model(), {call.ref().subgraph, call.op().inputs[1]});
  });
  Value out(DataType::FLOAT32, joined_shape({call.input_shape(0), std::span(shape).subspan(1)}));
  const size_t run = AxisSplit(out.shape(), 0).inner * sizeof(float);
  for (size_t i = 0; i < rows.size(); ++i) {
    reals.read(checked_index(rows[i], shape[0]) * run, out.writable_bytes().subspan(i * run, run));
  }
  call.set_output(0, std::move(out));
}

/// Tuples of indices, along the last axis of a tensor, into the first axes of a shape.
struct IndexedSlices {
  /// The shape as a matrix with one row for each slice, and the row that each tuple names.
  Shape matrix;
  std::vector<int64_t> rows;
  /// The shape of all the slices that are named.
  Shape shape;

  IndexedSlices(const Value& indices, std::span<const int32_t> whole) {
    if (indices.rank() == 0 || indices.shape().back() > std::ssize(whole)) {
      fail("indices of shape {} do not fit {}", format_shape(indices.shape()), format_shape(whole));
    }
    const int depth = indices.shape().back();
    const auto tuples = std::span(indices.shape()).first(indices.rank() - 1);
    matrix = {to_length(element_count(whole.first(depth))),
              to_length(element_count(whole.subspan(depth)))};
    shape = joined_shape({tuples, whole.subspan(depth)});
    rows.resize(to_length(element_count(tuples)));
    const std::vector<int64_t> values = indices.integers();
    for (size_t i = 0; i < values.size(); ++i) {
      const int32_t length = whole[i % depth];
      rows[i / depth] = rows[i / depth] * length + checked_index(values[i], length);
    }
  }
};

void gather_nd(Call& call) {
  const Value& input = call.stored_input(0);
  const IndexedSlices slices(call.input(1), input.shape());
  call.set_output(0, take(input.reshaped(slices.matrix), 0, slices.rows).reshaped(slices.shape));
}

void scatter_nd(Call& call) {
  const Value updates = widened(call.stored_input(1));
  Value out = Value::zeros(updates.type(), to_shape(call.input(2).integers()));
  const IndexedSlices slices(call.input(0), out.shape());
  expect_shape(updates.shape(), slices.shape, "updates");
  with_type<float, int64_t>(out.type(), [&]<class T>(T) {
    const T* next = updates.as<T>().data();
    for (const int64_t row : slices.rows) {
      for (T& sum : out.writable<T>().subspan(row * slices.matrix[1], slices.matrix[1])) {
        sum = wrapping_sum(sum, *next++);
      }
    }
  });
  call.set_output(0, converted(out, call.stored_input(1).type()));
}

void copy_element(const Value& from, int64_t source, Value& to, int64_t target) {
  const size_t width = from.element_bytes();
  std::memcpy(&to.writable_bytes()[target * width], &from.bytes()[source * width], width);
}

void sparse_to_dense(Call& call) {
  Value indices = call.input(0);
  if (indices.rank() < 2) indices = indices.reshaped({to_length(indices.size()), 1});
  const Value& values = call.stored_input(2);
  Value out =
      expanded(call.stored_input(3).reshaped({}), to_shape(call.input(1).integers())).clone();
  expect_same_type(values, out);
  const IndexedSlices slices(indices, out.shape());
  expect_shape(indices.shape(), {indices.shape()[0], out.rank()}, "indices");
  const Value each = expanded(values, slices.shape);
  for (int64_t i = 0; i < each.size(); ++i) copy_element(each, i, out, slices.rows[i]);
  call.set_output(0, std::move(out));
}

void one_hot(Call& call) {
  const Value& indices = call.input(0);
  const Value on = call.stored_input(2).reshaped({});
  const int axis = resolve_axis(call.options().integer("axis"), indices.rank() + 1);
  Shape shape = indices.shape();
  shape.insert(shape.begin() + axis, to_length(integer_input(call, 1)));
  Value out = expanded(call.stored_input(3).reshaped({}), shape).clone();
  expect_same_type(on, out);
  const AxisSplit split(shape, axis);
  const std::vector<int64_t> hot = indices.integers();
  for (int64_t i = 0; i < std::ssize(hot); ++i) {
    if (hot[i] >= 0 && hot[i] < split.length) copy_element(on, 0, out, split.position(i, hot[i]));
  }
  call.set_output(0, std::move(out));
}

void where(Call& call) {
  const Value condition = converted(call.stored_input(0), DataType::BOOL);
  const View view(condition.shape());
  std::vector<int64_t> coordinates;
  int64_t count = 0;
  for (int64_t i = 0; i < condition.size(); ++i) {
    if (!condition.as<bool>()[i]) continue;
    ++count;
    for (int axis = 0; axis < view.rank(); ++axis) {
      coordinates.push_back(i / view.strides[axis] % view.shape[axis]);
    }
  }
  set_integers(call, 0, {to_length(count), view.rank()}, coordinates);
}

template <class Word>
void choose_words(const Value& condition, const Value& yes, const Value& no, Value& out) {
  const auto word = [](const std::byte* bytes, size_t i) {
    Word result;
    std::memcpy(&result, bytes + i * sizeof(Word), sizeof(Word));
    return result;
  };
  const std::byte* flags = condition.bytes().data();
  const std::byte* a = yes.bytes().data();
  const std::byte* b = no.bytes().data();
  const std::span words(reinterpret_cast<Word*>(out.writable_bytes().data()), out.size());
  generate_blocks(words, [=](size_t i) {
    const auto mask = static_cast<Word>(-static_cast<Word>(flags[i]));
    return static_cast<Word>((word(a, i) & mask) | (word(b, i) & ~mask));
  });
}

void select_elements(Call& call) {
  Value condition = call.input(0);
  const Value& yes = call.stored_input(1);
  const Value& no = call.stored_input(2);
  if (condition.type() != DataType::BOOL) fail("its condition must be boolean");
  expect_same_type(yes, no);
  if (call.op().code == OpCode::SELECT && condition.rank() == 1 && yes.rank() > 1) {
    // The first version chooses whole rows by a vector.
    Shape rows(yes.rank(), 1);
    rows[0] = condition.shape()[0];
    condition = condition.reshaped(rows);
  }
  const Shape shape = broadcast_shape(condition.shape(), broadcast_shape(yes.shape(), no.shape()));
  Value out(yes.type(), shape);
  const size_t width = out.element_bytes();
  if (width > 8) unsupported("{} values are not supported here", type_name(out.type()));
  const auto choose = width == 1   ? choose_words<uint8_t>
                      : width == 2 ? choose_words<uint16_t>
                      : width == 4 ? choose_words<uint32_t>
                                   : choose_words<uint64_t>;
  choose(expanded(condition, shape), expanded(yes, shape), expanded(no, shape), out);
  call.set_output(0, std::move(out));
}

}  // namespace

void add_indexing_kernels(KernelTable& table) {
  table.add(OpCode::GATHER, gather);
  table.add(OpCode::GATHER_ND, gather_nd);
  table.add(OpCode::EMBEDDING_LOOKUP, embedding_lookup);
  table.add(OpCode::SCATTER_ND, scatter_nd);
  table.add(OpCode::SPARSE_TO_DENSE, sparse_to_dense);
  table.add(OpCode::ONE_HOT, one_hot);
  table.add(OpCode::WHERE, where);
  table.add(OpCode::SELECT, select_elements);
  table.add(OpCode::SELECT_V2, select_elements);
}

}  // namespace ql
