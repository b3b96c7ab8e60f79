#include "widgets/common/op_facts.h"

#include "core/ops/op_table.h"

namespace ql::ui {
namespace {

using enum schema::BuiltinOperator;

constexpr std::array kLayers = {CONV_2D,
                                DEPTHWISE_CONV_2D,
                                TRANSPOSE_CONV,
                                CONV_3D,
                                CONV_3D_TRANSPOSE,
                                FULLY_CONNECTED,
                                BATCH_MATMUL,
                                EMBEDDING_LOOKUP,
                                LSTM,
                                UNIDIRECTIONAL_SEQUENCE_LSTM,
                                BIDIRECTIONAL_SEQUENCE_LSTM,
                                RNN,
                                UNIDIRECTIONAL_SEQUENCE_RNN,
                                BIDIRECTIONAL_SEQUENCE_RNN,
                                SVDF};
constexpr std::array kActivations = {RELU,  RELU6,   RELU_N1_TO_1, RELU_0_TO_1, LEAKY_RELU,
                                     PRELU, ELU,     GELU,         HARD_SWISH,  LOGISTIC,
                                     TANH,  SOFTMAX, LOG_SOFTMAX};
constexpr std::array kPoolings = {AVERAGE_POOL_2D,
                                  MAX_POOL_2D,
                                  L2_POOL_2D,
                                  MEAN,
                                  SUM,
                                  REDUCE_MAX,
                                  REDUCE_MIN,
                                  REDUCE_PROD,
                                  REDUCE_ANY,
                                  REDUCE_ALL,
                                  ARG_MAX,
                                  ARG_MIN,
                                  CUMSUM,
                                  L2_NORMALIZATION,
                                  LOCAL_RESPONSE_NORMALIZATION};
constexpr std::array kArithmetics = {ADD,   ADD_N, SUB,    MUL,       DIV,      POW,
                                     NEG,   ABS,   SQUARE, SQRT,      RSQRT,    EXP,
                                     LOG,   SIN,   COS,    MAXIMUM,   MINIMUM,  SQUARED_DIFFERENCE,
                                     FLOOR, CEIL,  ROUND,  FLOOR_DIV, FLOOR_MOD};
constexpr std::array kShapes = {RESHAPE,
                                SQUEEZE,
                                EXPAND_DIMS,
                                TRANSPOSE,
                                CONCATENATION,
                                SPLIT,
                                SPLIT_V,
                                PACK,
                                UNPACK,
                                SLICE,
                                STRIDED_SLICE,
                                PAD,
                                PADV2,
                                MIRROR_PAD,
                                GATHER,
                                GATHER_ND,
                                TILE,
                                BROADCAST_TO,
                                SHAPE,
                                DEPTH_TO_SPACE,
                                SPACE_TO_DEPTH,
                                BATCH_TO_SPACE_ND,
                                SPACE_TO_BATCH_ND,
                                RESIZE_BILINEAR,
                                RESIZE_NEAREST_NEIGHBOR,
                                REVERSE_V2,
                                DYNAMIC_UPDATE_SLICE};
constexpr std::array kConversions = {QUANTIZE, DEQUANTIZE, CAST, DENSIFY};

struct OperandNames {
  std::vector<OpCode> codes;
  std::vector<const char*> names;
};

const std::vector<OperandNames>& named_operands() {
  static const std::vector<OperandNames> table = {
      {{RESHAPE, BROADCAST_TO}, {"input", "shape"}},
      {{MEAN, SUM, REDUCE_MAX, REDUCE_MIN, REDUCE_PROD, ARG_MAX, ARG_MIN, EXPAND_DIMS, CUMSUM},
       {"input", "axes"}},
      {{PAD, PADV2, MIRROR_PAD}, {"input", "padding", "value"}},
      {{TRANSPOSE}, {"input", "order"}},
      {{PRELU}, {"input", "alpha"}},
      {{SLICE}, {"input", "begin", "size"}},
      {{STRIDED_SLICE}, {"input", "begin", "end", "strides"}},
      {{SPLIT}, {"axis", "input"}},
      {{SPLIT_V}, {"input", "sizes", "axis"}},
      {{GATHER, GATHER_ND}, {"values", "indices"}},
      {{RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR}, {"input", "size"}},
      {{TRANSPOSE_CONV}, {"shape", "weights", "input", "bias"}},
      {{CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED, CONV_3D}, {"input", "weights", "bias"}},
      {{EMBEDDING_LOOKUP}, {"indices", "table"}},
      {{SVDF}, {"input", "feature", "time", "bias", "state"}},
      {{LSTM, UNIDIRECTIONAL_SEQUENCE_LSTM},
       {"input",  "W input",  "W forget",   "W cell",     "W output", "R input",   "R forget",
        "R cell", "R output", "P input",    "P forget",   "P output", "b input",   "b forget",
        "b cell", "b output", "projection", "proj. bias", "state",    "cell state"}},
  };
  return table;
}

const Tensor* tensor_at(const Subgraph& subgraph, TensorId id) {
  return id.valid() ? &subgraph.tensors[id] : nullptr;
}

}  // namespace

OpKind kind_of(OpCode code) {
  static const auto kinds = [] {
    std::array<OpKind, static_cast<size_t>(OpCode::MAX) + 1> all{};
    const auto fill = [&](const auto& codes, OpKind kind) {
      for (const OpCode each : codes) all[static_cast<size_t>(each)] = kind;
    };
    fill(kLayers, OpKind::kLayer);
    fill(kArithmetics, OpKind::kArithmetic);
    fill(kActivations, OpKind::kActivation);
    fill(kShapes, OpKind::kShape);
    fill(kPoolings, OpKind::kPooling);
    fill(kConversions, OpKind::kConversion);
    return all;
  }();
  const auto index = static_cast<size_t>(code);
  return index < kinds.size() ? kinds[index] : OpKind::kOther;
}

QString operand_name(const Subgraph& subgraph, OpId id, int operand) {
  const Op& op = subgraph.ops[id];
  for (const OperandNames& entry : named_operands()) {
    if (operand < std::ssize(entry.names) && std::ranges::count(entry.codes, op.code) > 0) {
      return entry.names[operand];
    }
  }
  return op.inputs.size() == 1 ? "input" : QString("input %1").arg(operand);
}

int64_t products_per_output(const Subgraph& subgraph, const Op& op) {
  const OpTraits* traits = find_traits(op.code);
  if (traits == nullptr || !traits->has_weights() || op.code == EMBEDDING_LOOKUP) return 0;
  const Tensor* weights = tensor_at(subgraph, op.input(traits->weights.operand));
  if (weights == nullptr || weights->shape.size() < 2) return 0;
  const int axis = channel_axis(op, *weights);
  if (axis < 0 || axis >= std::ssize(weights->shape) || weights->shape[axis] == 0) return 0;
  const auto own =
      std::span(weights->shape).last(op.code == BATCH_MATMUL ? 2 : weights->shape.size());
  return element_count(own) / weights->shape[axis];
}

double multiply_accumulates(const Subgraph& subgraph, const Op& op) {
  const Tensor* output = op.outputs.empty() ? nullptr : tensor_at(subgraph, op.outputs.front());
  if (output == nullptr) return 0;
  double values = static_cast<double>(output->elements());
  // A transposed convolution applies its whole kernel once per input position, not per output.
  if (op.code == TRANSPOSE_CONV && op.options.has("stride_w")) {
    values /= std::max(1.0, static_cast<double>(op.options.integer("stride_w")) *
                                static_cast<double>(op.options.integer("stride_h")));
  }
  return values * static_cast<double>(products_per_output(subgraph, op));
}

}  // namespace ql::ui
