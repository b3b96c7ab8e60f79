#include "core/ops/op_table.h"

#include <array>

#include "core/ops/recurrent.h"

namespace ql {
namespace {

using enum schema::BuiltinOperator;
using enum ScaleRule;

constexpr Kernels kNo = kNoKernel;
constexpr Kernels kBoth = kA8 | kA16;
constexpr Kernels kStatic = kBoth | kW4A8 | kW4A16;
constexpr Kernels kDynamic = kD8 | kD4 | kD2 | kD4B | kD2B;
constexpr Kernels kEvery = kStatic | kDynamic;

// Every entry of the LiteRT, Micro and Ethos-U columns is run by tests/oracle/test_op_table.py.
// The Edge TPU column follows the compiler's published list.
// clang-format off
constexpr auto kTable = std::to_array<OpTraits>({
  // op                      rule           LiteRT Micro  Ethos  Edge  versions, rank on Micro
  {ABS,                      kFree,         kBoth, kBoth, kBoth, kNo,  2, 3},
  {ADD,                      kFree,         kBoth, kBoth, kBoth, kA8,  2, 3},
  {ARG_MAX,                  kFree,         kA8,   kA8,   kA8,   kNo,  2, 0},
  {ARG_MIN,                  kFree,         kA8,   kA8,   kNo,   kNo,  2, 0},
  {AVERAGE_POOL_2D,          kSameAsInput,  kBoth, kBoth, kBoth, kA8,  2, 3},
  {BATCH_TO_SPACE_ND,        kSameAsInput,  kBoth, kA8,   kNo,   kNo,  2, 4},
  {BROADCAST_TO,             kSameAsInput,  kBoth, kBoth, kNo,   kNo,  3, 3},
  {CONCATENATION,            kSameAsOutput, kBoth, kBoth, kBoth, kA8,  2, 3},
  {DEPTH_TO_SPACE,           kSameAsInput,  kA8,   kA8,   kNo,   kNo,  2, 0},
  // Its kernels return garbage for quotients near zero, unless the scales waste most of the grid.
  {DIV,                      kFree,         kNo,   kNo,   kNo,   kNo,  1, 1},
  {DYNAMIC_UPDATE_SLICE,     kSameAsOutput, kBoth, kBoth, kNo,   kNo,  1, 4},
  {ELU,                      kFree,         kA8,   kA8,   kA8,   kNo,  1, 0},
  {EQUAL,                    kSameAsOutput, kBoth, kA8,   kNo,   kNo,  2, 5},
  {EXP,                      kFree,         kBoth, kNo,   kBoth, kNo,  2, 2},
  {EXPAND_DIMS,              kSameAsInput,  kBoth, kBoth, kBoth, kA8,  1, 1},
  {FILL,                     kSameAsInput,  kBoth, kA8,   kNo,   kNo,  3, 3},
  {GATHER,                   kSameAsInput,  kBoth, kA8,   kNo,   kNo,  2, 4},
  {GATHER_ND,                kSameAsInput,  kBoth, kA8,   kNo,   kNo,  1, 3},
  {GELU,                     kFree,         kBoth, kNo,   kA8,   kNo,  2, 1},
  {GREATER,                  kSameAsOutput, kBoth, kA8,   kNo,   kNo,  2, 2},
  {GREATER_EQUAL,            kSameAsOutput, kBoth, kA8,   kNo,   kNo,  2, 3},
  {HARD_SWISH,               kFree,         kA8,   kA8,   kA8,   kNo,  1, 0},
  {LEAKY_RELU,               kFree,         kBoth, kBoth, kBoth, kNo,  1, 2},
  {LESS,                     kSameAsOutput, kBoth, kA8,   kNo,   kNo,  2, 3},
  {LESS_EQUAL,               kSameAsOutput, kBoth, kA8,   kNo,   kNo,  2, 2},
  {LOG,                      kFree,         kBoth, kNo,   kBoth, kNo,  2, 2},
  {MATRIX_SET_DIAG,          kSameAsOutput, kBoth, kNo,   kNo,   kNo,  1, 1},
  {MAX_POOL_2D,              kSameAsInput,  kBoth, kBoth, kBoth, kA8,  2, 3},
  {MAXIMUM,                  kSameAsOutput, kBoth, kBoth, kBoth, kA8,  2, 4},
  {MEAN,                     kFree,         kBoth, kBoth, kBoth, kA8,  2, 3},
  {MINIMUM,                  kSameAsOutput, kBoth, kBoth, kBoth, kA8,  2, 4},
  {MIRROR_PAD,               kSameAsInput,  kBoth, kA8,   kBoth, kNo,  2, 3},
  {MUL,                      kFree,         kBoth, kBoth, kBoth, kA8,  2, 4},
  {NOT_EQUAL,                kSameAsOutput, kBoth, kA8,   kNo,   kNo,  2, 4},
  {ONE_HOT,                  kSameAsOutput, kA8,   kNo,   kNo,   kNo,  1, 0},
  {PACK,                     kSameAsOutput, kBoth, kBoth, kBoth, kA8,  2, 3},
  {PAD,                      kSameAsInput,  kBoth, kBoth, kBoth, kA8,  2, 3},
  {PADV2,                    kSameAsOutput, kBoth, kBoth, kBoth, kNo,  2, 3},
  {PRELU,                    kFree,         kA8,   kA8,   kA8,   kA8,  1, 0},
  {RANK,                     kFree,         kBoth, kNo,   kNo,   kNo,  1, 1},
  {REDUCE_MAX,               kSameAsInput,  kBoth, kA8,   kBoth, kA8,  2, 3},
  {REDUCE_MIN,               kSameAsInput,  kBoth, kA8,   kBoth, kA8,  2, 3},
  {REDUCE_PROD,              kFree,         kBoth, kNo,   kNo,   kNo,  2, 2},
  {RELU,                     kFree,         kBoth, kBoth, kBoth, kA8,  2, 3},
  {RELU6,                    kFree,         kBoth, kBoth, kBoth, kA8,  2, 3},
  {RELU_0_TO_1,              kFree,         kA8,   kNo,   kA8,   kNo,  1, 0},
  {RELU_N1_TO_1,             kFree,         kA8,   kNo,   kA8,   kA8,  1, 0},
  {RESHAPE,                  kSameAsInput,  kBoth, kBoth, kBoth, kA8,  1, 1},
  {RESIZE_BILINEAR,          kSameAsInput,  kBoth, kA8,   kBoth, kA8,  2, 4},
  {RESIZE_NEAREST_NEIGHBOR,  kSameAsInput,  kBoth, kBoth, kBoth, kA8,  2, 4},
  {REVERSE_SEQUENCE,         kSameAsInput,  kA16,  kNo,   kNo,   kNo,  0, 1},
  {REVERSE_V2,               kSameAsInput,  kBoth, kBoth, kNo,   kNo,  3, 1},
  {RSQRT,                    kFree,         kBoth, kBoth, kBoth, kA8,  2, 3},
  {SELECT,                   kSameAsOutput, kBoth, kNo,   kNo,   kNo,  2, 1},
  {SELECT_V2,                kSameAsOutput, kBoth, kBoth, kNo,   kNo,  1, 1},
  {SHAPE,                    kFree,         kBoth, kBoth, kNo,   kNo,  1, 1},
  {SLICE,                    kSameAsInput,  kBoth, kBoth, kBoth, kA8,  2, 4},
  {SPACE_TO_BATCH_ND,        kSameAsInput,  kBoth, kA8,   kNo,   kNo,  2, 4},
  {SPACE_TO_DEPTH,           kSameAsInput,  kA8,   kA8,   kNo,   kA8,  2, 0},
  {SPARSE_TO_DENSE,          kSameAsOutput, kA8,   kNo,   kNo,   kNo,  3, 0},
  {SPLIT,                    kSameAsInput,  kBoth, kBoth, kBoth, kA8,  2, 4},
  {SPLIT_V,                  kSameAsInput,  kBoth, kBoth, kBoth, kNo,  2, 1},
  {SQRT,                     kFree,         kBoth, kNo,   kNo,   kNo,  2, 2},
  {SQUARED_DIFFERENCE,       kFree,         kA8,   kBoth, kBoth, kA8,  2, 2},
  {SQUEEZE,                  kSameAsInput,  kBoth, kBoth, kBoth, kA8,  1, 1},
  {STRIDED_SLICE,            kSameAsInput,  kBoth, kBoth, kBoth, kA8,  2, 1, 4},
  {SUB,                      kFree,         kBoth, kBoth, kBoth, kA8,  2, 5},
  {SUM,                      kFree,         kBoth, kBoth, kBoth, kA8,  2, 1},
  {TILE,                     kSameAsInput,  kBoth, kNo,   kBoth, kNo,  3, 1},
  {TOPK_V2,                  kSameAsInput,  kBoth, kNo,   kNo,   kNo,  2, 3},
  {TRANSPOSE,                kSameAsInput,  kBoth, kBoth, kBoth, kA8,  2, 5, 5},
  {UNPACK,                   kSameAsInput,  kBoth, kBoth, kBoth, kNo,  2, 4},

  // The kernel fixes the result's scale and zero point.
  {L2_NORMALIZATION,         kFixed,        kA8,   kA8,   kNo,   kA8,  2, 0, 4, {}, {1.0F / 128, 0}},
  {LOG_SOFTMAX,              kFixed,        kA8,   kA8,   kNo,   kNo,  2, 0, 0, {}, {1.0F / 16, 127}},
  {LOGISTIC,                 kFixed,        kBoth, kBoth, kBoth, kA8,  2, 3, 0, {}, {1.0F / 256, -128}},
  {SOFTMAX,                  kFixed,        kBoth, kBoth, kBoth, kA8,  2, 3, 0, {}, {1.0F / 256, -128}},
  {TANH,                     kFixed,        kBoth, kBoth, kBoth, kA8,  2, 3, 0, {}, {1.0F / 128, 0}},

  // With weights: {operand, bias operand, channel axis, kernels with a scale per channel}.
  {BATCH_MATMUL,      kFree, kBoth | kD8,         kBoth,         kA8,   kNo, 2, 3, 0, {1, -1, 0, kD8}},
  {CONV_2D,           kFree, kStatic | kD8 | kD4, kBoth | kW4A8, kBoth, kA8, 3, 4, 0, {1, 2, 0, kEvery}},
  {DEPTHWISE_CONV_2D, kFree, kBoth | kW4A8 | kD8, kBoth | kW4A8, kBoth, kA8, 3, 5, 0, {1, 2, 3, kEvery}},
  {FULLY_CONNECTED,   kFree, kStatic | kD8 | kD4 | kD2 | kD4B,
                                                  kBoth | kW4A8, kBoth, kA8, 4, 7, 0, {1, 2, 0, kEvery}},
  {TRANSPOSE_CONV,    kFree, kBoth | kD8,         kBoth,         kBoth, kA8, 2, 2, 0, {1, 3, 0, kEvery}},
  // In a static model the table is plain data with the scale of the result.
  {EMBEDDING_LOOKUP,  kSameAsInput, kBoth | kDynamic, kA8 | kD8,  kNo,   kNo, 3, 3, 0, {1, -1, 0, kDynamic}},

  // Recurrent, with more operands than a row can describe; see recurrent.h.
  {LSTM,                         kFree, kA8 | kD8, kNo, kNo, kNo, 1, 0, 0, {2, -1, 0, kNo}},
  {RNN,                          kFree, kD8,       kNo, kNo, kNo, 1, 0, 0, {1, -1, 0, kNo}},
  {SVDF,                         kFree, kA8 | kD8, kA8, kNo, kNo, 3, 0, 0, {1, -1, 0, kNo}},
  {UNIDIRECTIONAL_SEQUENCE_LSTM, kFree, kA8 | kD8, kA8, kA8, kA8, 1, 0, 0, {2, -1, 0, kNo}},
  {UNIDIRECTIONAL_SEQUENCE_RNN,  kFree, kD8,       kNo, kNo, kNo, 1, 0, 0, {1, -1, 0, kNo}},
});
// clang-format on

constexpr auto kByCode = [] {
  std::array<const OpTraits*, static_cast<size_t>(MAX) + 1> rows{};
  for (const OpTraits& row : kTable) rows[static_cast<size_t>(row.code)] = &row;
  return rows;
}();

}  // namespace

std::span<const OpTraits> op_table() { return kTable; }

const OpTraits* find_traits(OpCode code) {
  const auto index = static_cast<size_t>(code);
  return index < kByCode.size() ? kByCode[index] : nullptr;
}

Kernels kernels_on(const OpTraits& traits, Target target) {
  switch (target) {
    case Target::kLiteRt: return traits.litert;
    case Target::kMicro: return traits.micro;
    case Target::kEthosU: return (traits.micro | traits.ethos_u) & kBoth;
    case Target::kEdgeTpu: return traits.litert & kA8;
    case Target::kGpu: return traits.litert & (kA8 | kD8);
  }
  return kNo;
}

ScaleRule scale_rule_on(const OpTraits& traits, Target target) {
  // Micro's RELU6 clamps the integers that it is given, and does not rescale them.
  return traits.code == RELU6 && target == Target::kMicro ? kSameAsInput : traits.rule;
}

Role role_of(const Subgraph& graph, const Op& op, int operand) {
  const Tensor& tensor = graph.tensors[op.inputs[operand]];
  if (const OpTraits* traits = find_traits(op.code); traits != nullptr && traits->has_weights()) {
    if (is_recurrent(op.code)) return recurrent_role(op.code, operand);
    if (operand == traits->weights.operand) return Role::kWeight;
    if (operand == traits->weights.bias_operand) return Role::kBias;
  } else if (traits == nullptr && tensor.is_variable) {
    return Role::kState;
  }
  return tensor.type == DataType::FLOAT32 || tensor.is_quantized() ? Role::kData : Role::kIndex;
}

int channel_axis(const Op& op, const Tensor& weights) {
  if (op.code != BATCH_MATMUL) return find_traits(op.code)->weights.axis;
  const bool transposed = op.options.has("adj_y") && op.options.flag("adj_y");
  return static_cast<int>(weights.shape.size()) - (transposed ? 2 : 1);
}

}  // namespace ql
