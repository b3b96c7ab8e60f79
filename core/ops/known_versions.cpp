// tests/oracle/test_check.py asks the installed LiteRT for every op and version, and compares.

#include <array>

#include "core/ops/versions.h"

namespace ql {
namespace {

constexpr size_t kOpCodes = static_cast<size_t>(OpCode::MAX) + 1;

std::array<int8_t, kOpCodes> newest_versions() {
  using enum schema::BuiltinOperator;
  std::array<int8_t, kOpCodes> newest{};
  // Ops that are not named below have only version 1, or are StableHLO ops without a kernel.
  std::fill_n(newest.begin(), static_cast<size_t>(STABLEHLO_LOGISTIC), 1);
  const std::vector<std::pair<int8_t, std::vector<OpCode>>> groups = {
      {0, {CALL, CONCAT_EMBEDDINGS, DELEGATE, PLACEHOLDER_FOR_GREATER_OP_CODES}},
      {1,
       {DILATE, REDUCE_WINDOW, STABLEHLO_ADD, STABLEHLO_AND, STABLEHLO_CASE, STABLEHLO_COMPOSITE,
        STABLEHLO_GATHER, STABLEHLO_MAXIMUM, STABLEHLO_MINIMUM, STABLEHLO_MULTIPLY, STABLEHLO_PAD,
        STABLEHLO_REDUCE_WINDOW, STABLEHLO_RNG_BIT_GENERATOR, STABLEHLO_SCATTER,
        STABLEHLO_SHIFT_LEFT}},
      {2, {COS,     DEPTH_TO_SPACE,     DIV,        EXP,        FAKE_QUANT, FLOOR_MOD,
           GREATER, L2_NORMALIZATION,   LEAKY_RELU, LESS_EQUAL, LOG,        LOG_SOFTMAX,
           RANGE,   REDUCE_PROD,        SELECT_V2,  SIGN,       SIN,        SPACE_TO_DEPTH,
           SQRT,    SQUARED_DIFFERENCE, SQUEEZE,    SUM,        WHERE}},
      {3,
       {ARG_MAX,
        ARG_MIN,
        AVERAGE_POOL_2D,
        BIDIRECTIONAL_SEQUENCE_LSTM,
        BIDIRECTIONAL_SEQUENCE_RNN,
        FLOOR_DIV,
        GELU,
        GREATER_EQUAL,
        LESS,
        LOGISTIC,
        MAX_POOL_2D,
        MEAN,
        MIRROR_PAD,
        REDUCE_MAX,
        REDUCE_MIN,
        RELU,
        RELU6,
        RNN,
        RSQRT,
        SPARSE_TO_DENSE,
        SPLIT_V,
        TANH,
        TILE,
        TOPK_V2,
        UNIDIRECTIONAL_SEQUENCE_RNN}},
      {4,
       {BATCH_MATMUL, BATCH_TO_SPACE_ND, LSTM, MAXIMUM, MINIMUM, NOT_EQUAL, RESIZE_BILINEAR,
        RESIZE_NEAREST_NEIGHBOR, REVERSE_V2, SELECT, SOFTMAX, SPACE_TO_BATCH_ND, SVDF,
        UNIDIRECTIONAL_SEQUENCE_LSTM}},
      {5, {ABS, EMBEDDING_LOOKUP, EQUAL, FILL, PACK, SPLIT, SUB, TRANSPOSE_CONV}},
      {6, {ADD, DYNAMIC_UPDATE_SLICE, GATHER_ND, PAD, PADV2, QUANTIZE, UNPACK}},
      {7, {CONCATENATION, DEPTHWISE_CONV_2D}},
      {8, {CONV_2D, GATHER, MUL, SLICE, STRIDED_SLICE}},
      {9, {CAST, DEQUANTIZE, TRANSPOSE}},
      {14, {FULLY_CONNECTED}},
      {4, {BROADCAST_TO}},
  };
  for (const auto& [version, codes] : groups) {
    for (const OpCode code : codes) newest[static_cast<size_t>(code)] = version;
  }
  return newest;
}

}  // namespace

VersionRange known_versions(OpCode code) {
  static const std::array<int8_t, kOpCodes> newest = newest_versions();
  const auto index = static_cast<size_t>(code);
  if (index >= kOpCodes || newest[index] == 0) return {};
  return {code == OpCode::BROADCAST_TO ? 2 : 1, newest[index]};
}

}  // namespace ql
