// A sparse tensor is a tree with one level per dimension, visited in `traversal_order`. A tensor
// cut into blocks has extra levels for the dimensions inside a block. A dense level has every
// child; a compressed level lists the children of node n in indices[segments[n] .. segments[n +
// 1]).

#include "core/model/sparse.h"

#include <cstring>
#include <numeric>

#include "core/support/error.h"

namespace ql {
namespace {

constexpr uint64_t kMostDenseBytes = uint64_t{4} << 30;

struct Level {
  bool dense = true;
  int64_t length = 0;
  /// How far one step on this level moves in the dense tensor.
  int64_t stride = 0;
  std::vector<int64_t> segments;
  std::vector<int64_t> indices;
};

std::vector<int64_t> widened(const Sparsity::Indices& indices) {
  return std::visit(
      []<class T>(const T& values) -> std::vector<int64_t> {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return {};
        } else {
          return {values.begin(), values.end()};
        }
      },
      indices);
}

class Densifier {
 public:
  Densifier(const Tensor& tensor, std::span<const std::byte> stored)
      : tensor_(tensor), stored_(stored), width_(type_bits(tensor.type) / 8) {
    require(width_ > 0 && storage_bytes(tensor.type, tensor.elements()) <= kMostDenseBytes);
    lay_out_levels(*tensor.sparsity);
    dense_.resize(tensor.elements() * width_);
  }

  Bytes run() && {
    if (!dense_.empty()) visit(0, 0, 0);
    return std::move(dense_);
  }

 private:
  void require(bool condition) const {
    if (!condition) fail("the sparse tensor '{}' has indices that do not fit it", tensor_.name);
  }

  void lay_out_levels(const Sparsity& sparsity) {
    const size_t rank = tensor_.shape.size();
    const size_t depth = rank + sparsity.block_map.size();
    require(depth <= 2 * rank && sparsity.dimensions.size() == depth);
    std::vector<int32_t> all(depth);
    std::iota(all.begin(), all.end(), 0);
    require(std::ranges::is_permutation(sparsity.traversal_order, all));

    std::vector<Level> by_dimension(depth);
    for (size_t axis = 0; axis < rank; ++axis) {
      by_dimension[axis].length = tensor_.shape[axis];
      by_dimension[axis].stride = element_count(std::span(tensor_.shape).subspan(axis + 1));
    }
    for (size_t level = 0; level < depth; ++level) {
      const size_t dimension = sparsity.traversal_order[level];
      if (dimension < rank) continue;
      const int32_t axis = sparsity.block_map[dimension - rank];
      const int64_t block = sparsity.dimensions[level].dense_size;
      require(axis >= 0 && static_cast<size_t>(axis) < rank && block > 0);
      Level& outer = by_dimension[axis];
      require(outer.length % block == 0);
      by_dimension[dimension] = {.length = block, .stride = outer.stride};
      outer.length /= block;
      outer.stride *= block;
    }
    for (size_t level = 0; level < depth; ++level) {
      const Sparsity::Dimension& stored = sparsity.dimensions[level];
      Level& added = levels_.emplace_back(by_dimension[sparsity.traversal_order[level]]);
      added.dense = stored.format == schema::DimensionType::DENSE;
      added.segments = widened(stored.segments);
      added.indices = widened(stored.indices);
    }
  }

  // Recursion is as deep as twice the rank.
  void visit(size_t depth, int64_t node, int64_t position) {
    if (depth == levels_.size()) {
      require(stored_.size() >= width_);
      std::memcpy(dense_.data() + position * width_, stored_.data(), width_);
      stored_ = stored_.subspan(width_);
      return;
    }
    const Level& level = levels_[depth];
    if (level.dense) {
      for (int64_t i = 0; i < level.length; ++i) {
        visit(depth + 1, node * level.length + i, position + i * level.stride);
      }
      return;
    }
    require(node + 1 < std::ssize(level.segments));
    const int64_t begin = level.segments[node];
    const int64_t end = level.segments[node + 1];
    require(begin >= 0 && end <= std::ssize(level.indices) && end - begin <= level.length);
    for (int64_t child = begin; child < end; ++child) {
      const int64_t i = level.indices[child];
      require(i >= 0 && i < level.length);
      visit(depth + 1, child, position + i * level.stride);
    }
  }

  const Tensor& tensor_;
  std::span<const std::byte> stored_;
  size_t width_;
  std::vector<Level> levels_;
  Bytes dense_;
};

}  // namespace

Bytes densify(const Tensor& tensor, std::span<const std::byte> stored) {
  return Densifier(tensor, stored).run();
}

}  // namespace ql
