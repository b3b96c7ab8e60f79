#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/model/data_type.h"
#include "core/model/ids.h"

namespace ql {

/// Scales that live in other tensors of the subgraph, one per `block_size` values of a row.
struct BlockScales {
  TensorId scales;
  TensorId zero_points;
  int32_t block_size = 0;
  /// Present in the multi-axis form only.
  std::optional<std::vector<int32_t>> axes;
  /// A block's length along each axis, for blocks that span rows; usually empty.
  Shape block_shape;
  bool operator==(const BlockScales&) const = default;
};

/// real = scale * (q - zero_point), with one pair for the tensor or one per index of `axis`.
/// A file may hold anything here; quantization_problem() says whether it makes sense.
struct Quantization {
  std::vector<float> scales;
  std::vector<int64_t> zero_points;
  int32_t axis = 0;
  /// Ranges left by training or calibration; runtimes ignore them.
  std::vector<float> min;
  std::vector<float> max;
  std::optional<BlockScales> blocks;
  std::optional<std::vector<uint8_t>> custom;

  static Quantization per_tensor(float scale, int64_t zero_point) {
    return {.scales = {scale}, .zero_points = {zero_point}};
  }
  bool per_channel() const { return scales.size() > 1; }
  bool operator==(const Quantization&) const = default;
};

struct Sparsity {
  /// Kept at the width it was stored with.
  using Indices = std::variant<std::monostate, std::vector<int32_t>, std::vector<uint16_t>,
                               std::vector<uint8_t>>;
  struct Dimension {
    schema::DimensionType format = schema::DimensionType::DENSE;
    int32_t dense_size = 0;
    Indices segments;
    Indices indices;
    bool operator==(const Dimension&) const = default;
  };

  std::vector<int32_t> traversal_order;
  std::vector<int32_t> block_map;
  std::vector<Dimension> dimensions;
  bool operator==(const Sparsity&) const = default;
};

/// What a tensor of type VARIANT holds.
struct VariantType {
  Shape shape;
  DataType type = DataType::FLOAT32;
  bool has_rank = false;
  bool operator==(const VariantType&) const = default;
};

struct Tensor {
  std::string name;
  DataType type = DataType::FLOAT32;
  Shape shape;
  /// Like `shape` with -1 for open dimensions; empty when none is open.
  Shape shape_signature;
  /// Buffer 0 is empty by convention; any empty buffer means "not a constant".
  BufferId buffer{0};
  Quantization quantization;
  std::optional<Sparsity> sparsity;
  bool is_variable = false;
  bool has_rank = false;
  std::vector<VariantType> variant_types;
  /// The id of an ExternalBuffer, or 0.
  uint32_t external_buffer = 0;
  /// The tensor of the opened file that this one is, or was made for. Not saved.
  TensorId origin;

  int64_t elements() const { return element_count(shape); }
  bool is_quantized() const {
    return is_integer(type) && (!quantization.scales.empty() || quantization.blocks);
  }
  const Shape& declared_shape() const { return shape_signature.empty() ? shape : shape_signature; }
};

/// Why a quantized tensor's parameters do not fit it, as a clause; nothing when they do.
std::optional<std::string> quantization_problem(const Tensor& tensor);

}  // namespace ql
