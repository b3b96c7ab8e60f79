"""Small float uses of every op in the table. Each op's first case is plain, the rest awkward."""

from dataclasses import dataclass

import numpy as np
from graphs import TYPE, options

SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6 = 1, 2, 3


@dataclass
class Fed:
    """An input of the model, with uniform samples."""

    shape: tuple
    low: float
    high: float
    dtype: type = np.float32


@dataclass
class Stored:
    """A float constant with uniform values."""

    shape: tuple
    low: float
    high: float


@dataclass
class Weights:
    shape: tuple
    axis: int


@dataclass
class Case:
    op: str
    form: str
    operands: list
    table: object
    results: tuple

    @property
    def name(self):
        return f"{self.op} {self.form}"


CASES = []


def case(op, form, *operands, table=None, results=(np.float32,)):
    """A list among the operands is an int32 constant, and None is an operand left out."""
    CASES.append(Case(op, form, list(operands), table, results))


def x(*shape, low=-2.0, high=3.0):
    return Fed(shape, low, high)


def c(*shape, low=-1.0, high=2.0):
    return Stored(shape, low, high)


def indices(*shape, below):
    return Fed(shape, 0, below, np.int32)


IMAGE = x(1, 6, 8, 5)


def add_unary_ops():
    plain = "ABS ELU EXP HARD_SWISH LOGISTIC RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 TANH"
    signed = dict.fromkeys(plain.split()) | {
        "GELU": options("Gelu"),
        "LEAKY_RELU": options("LeakyRelu", alpha=0.2),
    }
    for op, table in signed.items():
        case(op, "image", IMAGE, table=table)
        case(op, "batch", x(3, 2, 3, 7), table=table)
        case(op, "rank 5", x(2, 1, 3, 2, 7), table=table)
        case(op, "vector", x(37), table=table)
        if op != "EXP":
            case(op, "wide", x(2, 67, low=-7, high=9), table=table)
        if op != "LOGISTIC" and op != "TANH":
            case(op, "narrow", x(2, 67, low=-0.05, high=0.1), table=table)
    case("GELU", "tanh", IMAGE, table=options("Gelu", approximate=True))
    case("LEAKY_RELU", "steep", IMAGE, table=options("LeakyRelu", alpha=3.0))
    case("LEAKY_RELU", "negative slope", IMAGE, table=options("LeakyRelu", alpha=-0.5))
    for op in ["LOG", "RSQRT", "SQRT"]:
        case(op, "image", x(1, 6, 8, 5, low=0.5, high=4))
        case(op, "large", x(3, 17, low=100, high=900))
        case(op, "small", x(3, 17, low=0.001, high=0.008))
    softmax = options("Softmax", beta=1.0)
    for op, table in [("SOFTMAX", softmax), ("LOG_SOFTMAX", None), ("L2_NORMALIZATION", None)]:
        case(op, "rows", x(4, 6), table=table)
        case(op, "image", IMAGE, table=table)
        case(op, "rank 3", x(2, 3, 5), table=table)
        case(op, "rank 5", x(2, 1, 3, 2, 4), table=table)
    case("SOFTMAX", "beta", x(4, 6), table=options("Softmax", beta=2.5))
    case("SOFTMAX", "vector", x(7), table=softmax)


BROADCASTS = {
    "images": ((1, 4, 6, 5), (1, 4, 6, 5)),
    "batch": ((3, 4, 6, 5), (3, 4, 6, 5)),
    "by channel": ((1, 4, 6, 5), (5,)),
    "by scalar": ((1, 4, 6, 5), ()),
    "first smaller": ((1, 1, 1, 5), (2, 4, 6, 5)),
    "crosswise": ((1, 4, 1, 5), (1, 1, 6, 1)),
    "rank 5": ((2, 1, 3, 2, 5), (2, 2, 1, 2, 5)),
    "rank 6": ((2, 1, 3, 2, 1, 5), (2, 2, 1, 2, 2, 5)),
}


def add_binary_ops():
    tables = {"ADD": "Add", "SUB": "Sub", "MUL": "Mul", "DIV": "Div"}
    for op in [*tables, "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE"]:
        span = {"low": 0.5, "high": 4} if op == "DIV" else {"low": -1, "high": 2}
        table = options(tables[op]) if op in tables else None
        for form, (first, second) in BROADCASTS.items():
            case(op, form, x(*first), x(*second, **span), table=table)
        case(op, "constant second", IMAGE, c(5, **span), table=table)
        case(op, "constant first", c(5), x(1, 6, 8, 5, **span), table=table)
    for op, name in tables.items():
        second = x(1, 6, 8, 5, low=0.5, high=4)
        for fused in [RELU, RELU_N1_TO_1, RELU6]:
            table = options(name, fusedActivationFunction=fused)
            case(op, f"fused {fused}", IMAGE, second, table=table)
    case("ADD", "no options", IMAGE, IMAGE)
    case("SUB", "no options", IMAGE, IMAGE)
    case("DIV", "negative divisor", IMAGE, x(1, 6, 8, 5, low=-4, high=-0.5), table=options("Div"))
    case("MUL", "large", x(4, 9, low=-900, high=900), x(4, 9), table=options("Mul"))
    for form, slopes in {"by channel": (1, 1, 5), "vector": (5,), "full": (1, 6, 8, 5)}.items():
        case("PRELU", form, IMAGE, c(*slopes, low=-0.3, high=0.8))
    case("PRELU", "rows", x(3, 7), c(7))
    case("PRELU", "rank 5", x(2, 1, 3, 2, 5), c(5))
    case("PRELU", "computed slopes", IMAGE, x(1, 1, 5))

    # A few levels stay equal and ordered when they are rounded, so no answer may change.
    for op in ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]:
        for form, shapes in BROADCASTS.items():
            if form != "rank 6":
                case(op, form, *(Fed(s, -130, 20, "ties") for s in shapes), results=(np.bool_,))


def add_reductions():
    for op in ["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"]:
        span = {"low": 0.6, "high": 1.4} if op == "REDUCE_PROD" else {"low": -1, "high": 3}
        for form, shape, axes, keep in [
            ("spatial", (1, 2, 3, 9), [1, 2], True),
            ("spatial, dropped", (1, 2, 3, 9), [1, 2], False),
            ("spatial, batch", (3, 2, 3, 9), [2, 1], True),
            ("channels", (1, 4, 3, 5), [-1], True),
            ("rows", (6, 5), [1], False),
            ("first axis", (4, 3, 5), [0], False),
            ("one value", (1, 1, 1, 19), [1, 2], True),
            ("rank 5", (2, 3, 2, 2, 4), [1, 3], False),
        ]:
            case(op, form, x(*shape, **span), axes, table=options("Reducer", keepDims=keep))
    for op in ["MEAN", "SUM"]:
        table = options("Reducer", keepDims=True)
        case(op, "long", x(1, 40, 40, 3, low=0), [1, 2], table=table)
    for op, name in [("ARG_MAX", "ArgMax"), ("ARG_MIN", "ArgMin")]:
        ranked = Fed((1, 4, 3, 6), -2, 3, "distinct")
        for form, axis, dtype in [
            ("last", 3, "INT32"),
            ("middle", 1, "INT32"),
            ("long", 3, "INT64"),
        ]:
            table = options(name, outputType=getattr(TYPE, dtype))
            case(op, form, ranked, [axis], table=table, results=(dtype.lower(),))
    case("TOPK_V2", "rows", Fed((4, 9), -2, 3, "distinct"), 3, results=(np.float32, np.int32))
    for op in ["AVERAGE_POOL_2D", "MAX_POOL_2D"]:
        for form, source, size, stride, padding, fused in [
            ("2x2", IMAGE, 2, 2, VALID, 0),
            ("padded", IMAGE, 3, 1, SAME, 0),
            ("batch, fused", x(2, 5, 7, 3), 3, 2, SAME, RELU6),
            ("large padded", x(1, 12, 12, 3, low=0), 9, 1, SAME, 0),
            ("stride 4", x(1, 12, 12, 3), 2, 4, VALID, 0),
            ("stride 4, padded", x(1, 10, 10, 3), 3, 4, SAME, 0),
            ("global", x(1, 20, 20, 9, low=0), 20, 20, VALID, 0),
            ("global, padded", x(1, 10, 10, 9, low=0), 10, 10, SAME, 0),
        ]:
            table = options("Pool2D", padding=padding, fusedActivationFunction=fused)
            table.filterWidth = table.filterHeight = size
            table.strideW = table.strideH = stride
            case(op, form, source, table=table)


def add_rearrangements():
    two, three = (np.float32,) * 2, (np.float32,) * 3
    deep = x(2, 3, 2, 2, 4)
    case("RESHAPE", "flatten", IMAGE, [1, 240])
    case("RESHAPE", "rank 5", IMAGE, [2, 3, 2, -1, 5])
    case("SQUEEZE", "batch", IMAGE, table=options("Squeeze", squeezeDims=[0]))
    case("EXPAND_DIMS", "middle", x(3, 4, 5), 1)
    case("SHAPE", "image", IMAGE, table=options("Shape", outType=TYPE.INT32), results=(np.int32,))
    case("RANK", "image", IMAGE, results=(np.int32,))
    case("TRANSPOSE", "height and width", IMAGE, [0, 2, 1, 3])
    case("TRANSPOSE", "channels first", x(2, 3, 4, 5), [0, 3, 1, 2])
    case("TRANSPOSE", "matrix", x(7, 9), [1, 0])
    case("TRANSPOSE", "rank 5", deep, [4, 0, 3, 1, 2])
    case("TRANSPOSE", "rank 6", x(2, 3, 2, 2, 2, 3), [0, 1, 3, 2, 4, 5])
    case("SLICE", "image", IMAGE, [0, 1, 2, 1], [1, 3, -1, 3])
    case("SLICE", "rank 5", deep, [1, 1, 0, 0, 1], [1, 2, 2, 1, 3])
    for form, source, begin, end, strides, masks in [
        ("crop", IMAGE, [0, 1, 1, 0], [1, 5, 7, 4], [1, 1, 1, 1], {}),
        ("spatial strides", IMAGE, [0, 0, 1, 0], [1, 6, 8, 5], [1, 2, 3, 1], {}),
        ("channel stride", IMAGE, [0, 0, 0, 0], [1, 6, 8, 5], [1, 1, 1, 2], {}),
        ("backwards", IMAGE, [0, 5, 0, 0], [1, 0, 8, 5], [1, -1, 1, 1], {}),
        ("shrunk", x(4, 5, 6), [1, 0, 0], [2, 5, 6], [1, 1, 1], {"shrinkAxisMask": 1}),
        ("rank 5", deep, [0, 1, 0, 0, 1], [2, 3, 2, 2, 4], [1] * 5, {}),
    ]:
        case(
            "STRIDED_SLICE",
            form,
            source,
            begin,
            end,
            strides,
            table=options("StridedSlice", **masks),
        )
    case("SPLIT", "width", 2, IMAGE, table=options("Split", numSplits=2), results=two)
    case("SPLIT", "rank 5", -1, deep, table=options("Split", numSplits=2), results=two)
    case(
        "SPLIT_V",
        "channels",
        IMAGE,
        [1, -1, 2],
        3,
        table=options("SplitV", numSplits=3),
        results=three,
    )
    case("UNPACK", "middle", x(4, 3, 5), table=options("Unpack", num=3, axis=1), results=three)
    case("UNPACK", "rank 5", deep, table=options("Unpack", num=2, axis=0), results=two)
    other = x(1, 6, 8, 5, low=0, high=1)
    for form, operands, axis in [
        ("channels", [IMAGE, other], 3),
        ("batch", [IMAGE, other, IMAGE], 0),
        ("constant", [x(3, 4), c(3, 2)], -1),
        ("rank 5", [deep, deep], 2),
    ]:
        case("CONCATENATION", form, *operands, table=options("Concatenation", axis=axis))
    case("PACK", "middle", x(3, 4), x(3, 4, low=0), table=options("Pack", valuesCount=2, axis=1))
    case("PACK", "rank 5", IMAGE, other, table=options("Pack", valuesCount=2, axis=0))
    for form, source, paddings in [
        ("spatial", IMAGE, [[0, 0], [1, 2], [2, 1], [0, 0]]),
        ("channels", IMAGE, [[0, 0], [0, 0], [0, 0], [1, 2]]),
        ("batch", x(2, 3, 4, 5), [[1, 0], [1, 1], [0, 0], [0, 0]]),
        ("matrix", x(4, 5), [[1, 1], [0, 2]]),
        ("rank 5", deep, [[0, 0], [1, 1], [0, 1], [1, 0], [0, 0]]),
    ]:
        case("PAD", form, source, paddings)
        case("PADV2", form, source, paddings, c(low=4, high=5))
        for mode in [0, 1]:
            case(
                "MIRROR_PAD",
                f"{form} {mode}",
                source,
                paddings,
                table=options("MirrorPad", mode=mode),
            )
    for op, name in [
        ("RESIZE_BILINEAR", "ResizeBilinear"),
        ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor"),
    ]:
        for form, source, size, flags in [
            ("double", IMAGE, [12, 16], {}),
            ("half pixel", IMAGE, [12, 16], {"halfPixelCenters": True}),
            ("half pixel 4", IMAGE, [24, 32], {"halfPixelCenters": True}),
            ("half pixel 8", x(1, 3, 4, 8), [24, 32], {"halfPixelCenters": True}),
            ("corners", IMAGE, [11, 15], {"alignCorners": True}),
            ("uneven", x(2, 5, 4, 3), [7, 9], {}),
            ("from a pixel", x(1, 1, 1, 9), [5, 3], {}),
        ]:
            case(op, form, source, size, table=options(name, **flags))
    case("DEPTH_TO_SPACE", "2", x(2, 3, 4, 12), table=options("DepthToSpace", blockSize=2))
    case("SPACE_TO_DEPTH", "2", IMAGE, table=options("SpaceToDepth", blockSize=2))
    case("SPACE_TO_BATCH_ND", "plain", IMAGE, [2, 2], [[0, 0], [0, 0]])
    case("SPACE_TO_BATCH_ND", "padded", IMAGE, [2, 2], [[1, 1], [0, 2]])
    case("SPACE_TO_BATCH_ND", "rank 3", x(2, 6, 5), [2], [[1, 1]])
    case("BATCH_TO_SPACE_ND", "cropped", x(4, 3, 4, 5), [2, 2], [[1, 0], [0, 2]])
    case("BATCH_TO_SPACE_ND", "rank 3", x(4, 3, 5), [2], [[1, 0]])
    case("BROADCAST_TO", "rows", x(1, 5), [3, 4, 5])
    case("TILE", "width", IMAGE, [1, 1, 2, 1])
    case("TILE", "two axes", x(3, 4), [2, 3])
    case("FILL", "matrix", [3, 4], x())
    for axis in [1, 2, 3]:
        case("REVERSE_V2", f"axis {axis}", IMAGE, [axis])
    table = options("ReverseSequence", seqDim=1, batchDim=0)
    case("REVERSE_SEQUENCE", "rows", x(3, 5, 2), [2, 5, 3], table=table)
    case("GATHER", "rows", x(7, 5), indices(4, below=7), table=options("Gather"))
    case("GATHER", "stored table", c(7, 5), indices(2, 3, below=7), table=options("Gather"))
    case("GATHER", "middle", IMAGE, [3, 0, 3], table=options("Gather", axis=2))
    table = options("Gather", axis=1, batchDims=1)
    case("GATHER", "batched", x(2, 6, 3), indices(2, 4, below=6), table=table)
    case("GATHER_ND", "pairs", x(4, 4, 5), indices(6, 2, below=4))
    case("DYNAMIC_UPDATE_SLICE", "block", x(5, 6), x(2, 3, low=0, high=5), indices(2, below=3))
    case("MATRIX_SET_DIAG", "batch", x(2, 4, 4), x(2, 4, low=0, high=5))
    case("SPARSE_TO_DENSE", "matrix", [[0, 1], [2, 0], [2, 3]], [3, 4], x(3), c())
    case(
        "ONE_HOT",
        "rows",
        indices(6, below=5),
        5,
        c(low=2, high=3),
        c(),
        table=options("OneHot", axis=-1),
    )
    for op in ["SELECT", "SELECT_V2"]:
        case(op, "image", Fed((1, 6, 8, 5), 0, 2, np.bool_), IMAGE, other)
        case(op, "rank 5", Fed(deep.shape, 0, 2, np.bool_), deep, deep)
    case("SELECT_V2", "broadcast", Fed((6, 1, 1), 0, 2, np.bool_), IMAGE, c())


def window(name, stride=1, dilation=1, padding=SAME, fused=0, **fields):
    if name != "TransposeConv":
        fields |= {"dilationWFactor": dilation, "dilationHFactor": dilation}
    fields |= {"padding": padding, "fusedActivationFunction": fused}
    return options(name, strideW=stride, strideH=stride, **fields)


def add_convolutions():
    for form, source, shape, settings in [
        ("3x3", x(1, 6, 7, 8), (8, 3, 3, 8), {}),
        ("1x1", x(1, 4, 5, 16), (12, 1, 1, 16), {}),
        ("odd channels", x(1, 6, 7, 3), (5, 3, 3, 3), {"padding": VALID}),
        ("one input channel", x(1, 6, 7, 1), (4, 3, 3, 1), {}),
        ("one output channel", x(1, 6, 7, 4), (1, 3, 3, 4), {}),
        ("batch, stride", x(3, 7, 8, 4), (6, 3, 2, 4), {"stride": 2}),
        ("stride 4", x(1, 12, 12, 4), (6, 4, 4, 4), {"stride": 4, "padding": VALID}),
        ("stride 4, padded", x(1, 10, 10, 4), (6, 3, 3, 4), {"stride": 4}),
        ("dilated", x(1, 9, 9, 4), (6, 3, 3, 4), {"dilation": 2}),
        ("dilated by 3", x(1, 9, 9, 4), (6, 3, 3, 4), {"dilation": 3}),
        ("grouped", x(1, 5, 6, 8), (6, 3, 3, 4), {}),
        ("fused", x(1, 6, 7, 4), (6, 3, 3, 4), {"fused": RELU6}),
    ]:
        case(
            "CONV_2D",
            form,
            source,
            Weights(shape, 0),
            c(shape[0]),
            table=window("Conv2D", **settings),
        )
    case("CONV_2D", "computed weights", x(1, 5, 6, 4), x(6, 3, 3, 4), c(6), table=window("Conv2D"))
    for form, source, channels, settings in [
        ("3x3", x(1, 6, 7, 8), 8, {}),
        ("odd channels", x(1, 6, 7, 5), 5, {"padding": VALID}),
        ("one channel", x(1, 6, 7, 1), 1, {}),
        ("multiplier", x(1, 6, 7, 3), 6, {}),
        ("multiplier of one channel", x(1, 6, 7, 1), 4, {}),
        ("batch, stride", x(3, 7, 8, 16), 16, {"stride": 2}),
        ("stride 4", x(1, 12, 12, 4), 4, {"stride": 4, "padding": VALID}),
        ("dilated", x(1, 9, 9, 4), 4, {"dilation": 2}),
        ("fused", x(1, 6, 7, 4), 4, {"fused": RELU}),
    ]:
        table = window("DepthwiseConv2D", depthMultiplier=channels // source.shape[3], **settings)
        operands = [source, Weights((1, 3, 3, channels), 3), c(channels)]
        case("DEPTHWISE_CONV_2D", form, *operands, table=table)
    for form, source, shape, result, bias, settings in [
        ("stride 2", x(1, 4, 5, 8), (6, 3, 3, 8), [1, 8, 10, 6], True, {"stride": 2}),
        ("no bias", x(1, 4, 5, 8), (6, 3, 3, 8), [1, 4, 5, 6], False, {}),
        (
            "odd channels",
            x(1, 4, 5, 3),
            (5, 3, 3, 3),
            [1, 9, 11, 5],
            True,
            {"stride": 2, "padding": VALID},
        ),
        ("one output channel", x(1, 4, 5, 4), (1, 2, 2, 4), [1, 8, 10, 1], True, {"stride": 2}),
        ("batch", x(3, 3, 3, 4), (4, 3, 3, 4), [3, 6, 6, 4], True, {"stride": 2}),
        ("stride 3", x(1, 3, 3, 4), (4, 3, 3, 4), [1, 9, 9, 4], True, {"stride": 3}),
        ("fused", x(1, 4, 5, 4), (6, 3, 3, 4), [1, 8, 10, 6], True, {"stride": 2, "fused": RELU}),
    ]:
        operands = [result, Weights(shape, 0), source] + [c(shape[0])] * bias
        case("TRANSPOSE_CONV", form, *operands, table=window("TransposeConv", **settings))


def add_products():
    for form, source, units, bias, fields in [
        ("rows", x(1, 64), 12, True, {}),
        ("no bias", x(2, 64), 8, False, {}),
        ("batch", x(5, 128), 9, True, {}),
        ("one unit", x(6, 64), 1, True, {}),
        ("three units", x(4, 64), 3, True, {}),
        ("odd depth", x(3, 13), 7, True, {}),
        ("depth 6", x(3, 6), 8, True, {}),
        ("depth 36", x(3, 36), 8, True, {}),
        ("depth 96", x(3, 96), 5, True, {}),
        ("rank 3", x(2, 3, 32), 8, True, {"keepNumDims": True}),
        ("rank 4, flattened", x(2, 2, 3, 32), 8, True, {}),
        ("fused", x(4, 64), 8, True, {"fusedActivationFunction": RELU6}),
    ]:
        weights = Weights((units, source.shape[-1]), 0)
        table = options("FullyConnected", **fields)
        case("FULLY_CONNECTED", form, source, weights, c(units) if bias else None, table=table)
    table = options("FullyConnected")
    case("FULLY_CONNECTED", "two operands", x(2, 64), Weights((8, 64), 0), table=table)
    case("FULLY_CONNECTED", "computed weights", x(3, 16), x(5, 16), c(5), table=table)
    for form, first, second, fields in [
        ("stored", x(2, 3, 16), Weights((2, 16, 6), 2), {}),
        ("matrix", x(2, 3, 16), Weights((16, 6), 1), {}),
        ("adj_y", x(2, 3, 16), Weights((2, 6, 16), 1), {"adjY": True}),
        ("adj_x", x(2, 16, 3), Weights((2, 16, 6), 2), {"adjX": True}),
        ("odd", x(5, 7), Weights((7, 3), 1), {}),
        ("broadcast", x(1, 3, 4, 8), Weights((2, 1, 8, 5), 3), {}),
        ("rank 5", x(2, 1, 2, 3, 8), Weights((2, 1, 2, 8, 5), 4), {}),
        ("computed", x(1, 2, 5, 8), x(1, 2, 8, 6), {}),
        ("computed, adj_y", x(2, 5, 8), x(2, 6, 8), {"adjY": True}),
        ("constant first", c(5, 8), x(2, 8, 6), {}),
    ]:
        case("BATCH_MATMUL", form, first, second, table=options("BatchMatMul", **fields))
    for form, shape in {"rows": (9, 64), "odd": (9, 7), "6": (9, 6), "rank 3": (9, 2, 32)}.items():
        case("EMBEDDING_LOOKUP", form, indices(5, below=9), Weights(shape, 0))


add_unary_ops()
add_binary_ops()
add_reductions()
add_rearrangements()
add_convolutions()
add_products()
