// Ops that put a tensor's elements in another order, or repeat them.

#include <numeric>

#include "core/runtime/conversion.h"
#include "core/runtime/kernels/numbers.h"
#include "core/runtime/kernels/view.h"

namespace ql {
namespace {

void transpose(Call& call) {
  const Value& input = call.stored_input(0);
  std::vector<int64_t> order = call.input(1).integers();
  for (int64_t& axis : order) axis = resolve_axis(axis, input.rank());
  call.set_output(0, permuted(input, order));
}

void tile(Call& call) {
  const Value& input = call.stored_input(0);
  const Shape repeats = to_shape(integers_input(call, 1, input.rank()));
  Shape once;
  Shape repeated;
  Shape shape;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const int32_t length = input.shape()[axis];
    once.insert(once.end(), {1, length});
    repeated.insert(repeated.end(), {repeats[axis], length});
    shape.push_back(to_length(int64_t{repeats[axis]} * length));
  }
  call.set_output(0, expanded(input.reshaped(once), repeated).reshaped(shape));
}

void reverse_axes(Call& call) {
  const Value& input = call.stored_input(0);
  View view(input.shape());
  for (const int64_t named : call.input(1).integers()) {
    const int axis = resolve_axis(named, input.rank());
    view.narrow(axis, view.shape[axis] - 1, view.shape[axis], -1);
  }
  call.set_output(0, collect(input, view));
}

void reverse_sequence(Call& call) {
  const Value& input = call.stored_input(0);
  const int time = resolve_axis(call.options().integer("seq_dim"), input.rank());
  const int batch = resolve_axis(call.options().integer("batch_dim"), input.rank());
  if (time == batch) fail("its sequences and its batch have the same axis");
  const Shape lengths = to_shape(integers_input(call, 1, input.shape()[batch]));
  Value out = input.clone();
  for (int64_t i = 0; i < std::ssize(lengths); ++i) {
    const View forward = View(input.shape()).narrow(batch, i, 1).narrow(time, 0, lengths[i]);
    copy_view(input, View(forward).narrow(time, lengths[i] - 1, lengths[i], -1), out, forward);
  }
  call.set_output(0, std::move(out));
}

void mirror_pad(Call& call) {
  Value value = call.stored_input(0);
  const Shape amounts = to_shape(integers_input(call, 1, 2 * value.rank()));
  const int skipped =
      call.options().choice<schema::MirrorPadMode>("mode") == schema::MirrorPadMode::REFLECT;
  for (int axis = 0; axis < value.rank(); ++axis) {
    const int64_t length = value.shape()[axis];
    const int64_t most = std::max(amounts[2 * axis], amounts[2 * axis + 1]);
    if (most == 0) continue;
    if (most > length - skipped) fail("it cannot mirror {} of {} values", most, length);
    std::vector<int64_t> positions;
    for (int64_t i = -amounts[2 * axis]; i < length + amounts[2 * axis + 1]; ++i) {
      positions.push_back(i < 0 ? skipped - 1 - i : i < length ? i : 2 * length - 1 - skipped - i);
    }
    value = take(value, axis, positions);
  }
  call.set_output(0, std::move(value));
}

int32_t blocks_in(int64_t length, int64_t block) {
  if (block <= 0 || length % block != 0) fail("blocks of {} do not fill {}", block, length);
  return to_length(length / block);
}

void move_between_space_and_depth(Call& call, bool to_depth) {
  const Value& input = call.stored_input(0);
  const Shape& in = input.shape();
  expect_rank(in, 4, "input");
  const int32_t block = to_length(call.options().integer("block_size"));
  const Shape split =
      to_depth ? Shape{in[0], blocks_in(in[1], block), block, blocks_in(in[2], block), block, in[3]}
               : Shape{in[0], in[1], in[2], block, block, blocks_in(in[3], int64_t{block} * block)};
  const Value out = permuted(input.reshaped(split), std::array<int64_t, 6>{0, 1, 3, 2, 4, 5});
  const auto merged = [&](int first, int count) {
    return to_length(element_count(std::span(out.shape()).subspan(first, count)));
  };
  call.set_output(0, out.reshaped(to_depth ? Shape{in[0], split[1], split[3], merged(3, 3)}
                                           : Shape{in[0], merged(1, 2), merged(3, 2), split[5]}));
}

/// What SPACE_TO_BATCH_ND and its inverse share. An image's axes, with each spatial one split into
/// (block index, position in the block), are reordered so that the positions come first.
struct SpatialBlocks {
  Shape block;
  Shape margins;

  explicit SpatialBlocks(Call& call) : block(to_shape(call.input(1).integers())) {
    margins = to_shape(integers_input(call, 2, 2 * std::ssize(block)));
    if (call.input_shape(0).size() <= block.size()) fail("its input has too few dimensions");
  }

  int count() const { return static_cast<int>(block.size()); }
  int64_t margin(int i) const { return int64_t{margins[2 * i]} + margins[2 * i + 1]; }

  View in_batch_order(const Shape& image) const {
    Shape split = {image[0]};
    for (int i = 0; i < count(); ++i) {
      split.insert(split.end(), {blocks_in(image[i + 1], block[i]), block[i]});
    }
    split.insert(split.end(), image.begin() + count() + 1, image.end());
    std::vector<int64_t> order(split.size());
    std::iota(order.begin(), order.end(), 0);
    order[count()] = 0;
    for (int i = 0; i < count(); ++i) {
      order[i] = 2 * i + 2;
      order[count() + 1 + i] = 2 * i + 1;
    }
    return View(split).permute(order);
  }

  View inside_margins(const Shape& image) const {
    View view(image);
    for (int i = 0; i < count(); ++i) view.narrow(i + 1, margins[2 * i], image[i + 1] - margin(i));
    return view;
  }
};

void space_to_batch(Call& call) {
  const Value& input = call.stored_input(0);
  const SpatialBlocks blocks(call);
  Shape image = input.shape();
  Shape shape = image;
  for (int i = 0; i < blocks.count(); ++i) {
    image[i + 1] = to_length(image[i + 1] + blocks.margin(i));
    shape[i + 1] = blocks_in(image[i + 1], blocks.block[i]);
    shape[0] = to_length(int64_t{shape[0]} * blocks.block[i]);
  }
  Value padded = expanded(stored_zeros(call.output_tensor(0), {}), image);
  copy_view(input, View(input.shape()), padded, blocks.inside_margins(image));
  call.set_output(0, collect(padded, blocks.in_batch_order(image)).reshaped(shape));
}

void batch_to_space(Call& call) {
  const Value& input = call.stored_input(0);
  const SpatialBlocks blocks(call);
  Shape image = input.shape();
  for (int i = 0; i < blocks.count(); ++i) {
    image[0] = blocks_in(image[0], blocks.block[i]);
    image[i + 1] = to_length(int64_t{image[i + 1]} * blocks.block[i]);
  }
  Value whole(input.type(), image);
  const View target = blocks.in_batch_order(image);
  copy_view(input, View(target.shape), whole, target);
  call.set_output(0, collect(whole, blocks.inside_margins(image)));
}

/// Writes `diagonals` into each matrix of `matrices`.
void output_with_diagonals(Call& call, Value matrices, const Value& diagonals) {
  if (matrices.rank() < 2) fail("its input has too few dimensions");
  View target(matrices.shape());
  const int32_t columns = target.shape.back();
  target.shape.pop_back();
  target.strides.pop_back();
  target.shape.back() = std::min(target.shape.back(), columns);
  ++target.strides.back();
  copy_view(diagonals, View(diagonals.shape()), matrices, target);
  call.set_output(0, std::move(matrices));
}

void matrix_diag(Call& call) {
  const Value& input = call.stored_input(0);
  Shape shape = input.shape();
  if (!shape.empty()) shape.push_back(shape.back());
  output_with_diagonals(call, Value::zeros(input.type(), shape), input);
}

}  // namespace

void add_rearrangement_kernels(KernelTable& table) {
  table.add(OpCode::TRANSPOSE, transpose);
  table.add(OpCode::TILE, tile);
  table.add(OpCode::REVERSE_V2, reverse_axes);
  table.add(OpCode::REVERSE_SEQUENCE, reverse_sequence);
  table.add(OpCode::MIRROR_PAD, mirror_pad);
  table.add(OpCode::SPACE_TO_DEPTH, [](Call& call) { move_between_space_and_depth(call, true); });
  table.add(OpCode::DEPTH_TO_SPACE, [](Call& call) { move_between_space_and_depth(call, false); });
  table.add(OpCode::SPACE_TO_BATCH_ND, space_to_batch);
  table.add(OpCode::BATCH_TO_SPACE_ND, batch_to_space);
  table.add(OpCode::MATRIX_DIAG, matrix_diag);
  table.add(OpCode::MATRIX_SET_DIAG, [](Call& call) {
    output_with_diagonals(call, call.stored_input(0).clone(), call.stored_input(1));
  });
}

}  // namespace ql
