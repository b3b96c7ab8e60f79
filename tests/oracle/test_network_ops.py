"""The ops between a convolutional network's layers, in floats and quantized, on seeded shapes."""

import interpreter
import numpy as np
import pytest
from graphs import Graph, options, quantization

CASES = 10


class Builder:
    """Adds random cases to one graph, with samples for each input that it makes."""

    def __init__(self, kind, dtype):
        self.kind, self.dtype = kind, np.dtype(dtype)
        self.rng = np.random.default_rng(list(kind.encode()))
        self.graph, self.samples = Graph(), []

    def between(self, low, high, count=None):
        return self.rng.integers(low, high + 1, count).tolist()

    def flag(self):
        return bool(self.between(0, 1))

    def shape(self, rank=None):
        return [*self.between(1, 6, (rank or self.between(1, 4)) - 1), self.between(1, 37)]

    def parameters(self, span=12):
        if self.dtype.name not in ("int8", "uint8", "int16"):
            return None
        middle = {"int8": 0, "uint8": 128}.get(self.dtype.name)
        zero_point = 0 if middle is None else middle + self.between(-30, 30)
        return quantization(span * self.rng.uniform(1, 1.5) / 256**self.dtype.itemsize, zero_point)

    def input(self, shape, parameters=None, positive=False):
        parameters = parameters or self.parameters()
        values = self.rng.standard_normal((3, *shape)) * 2
        values = np.abs(values) + 1 if positive else values
        if parameters:
            limits = np.iinfo(self.dtype)
            values = np.rint(values / parameters.scale) + parameters.zeroPoint
            values = values.clip(limits.min, limits.max)
        self.samples.append(values.astype(self.dtype))
        return self.graph.input(shape, self.dtype, quantization=parameters)

    def integers(self, values):
        return self.graph.constant(values, np.int32)

    def op(self, inputs, table=None, parameters=None, same_scale=False):
        if same_scale:
            parameters = self.graph[inputs[0]].quantization
        parameters = parameters or self.parameters()
        return self.graph.op(self.kind, inputs, [1], table, self.dtype, quantization=parameters)

    def fixed(self, scale, int8_zero_point):
        """The output parameters that LiteRT demands of the op."""
        return {
            "int8": quantization(scale, int8_zero_point),
            "uint8": quantization(scale, int8_zero_point + 128),
            "int16": quantization(1 / 32768),
        }.get(self.dtype.name)


def unary(b):
    table = {
        "LEAKY_RELU": options("LeakyRelu", alpha=b.rng.uniform(0.05, 0.9)),
        "GELU": options("Gelu", approximate=b.flag()),
        "SOFTMAX": options("Softmax", beta=b.rng.uniform(0.5, 2)),
    }.get(b.kind)
    fixed = {"LOGISTIC": (1 / 256, -128), "SOFTMAX": (1 / 256, -128), "TANH": (1 / 128, 0)}
    fixed["LOG_SOFTMAX"] = (1 / 16, 127)
    return b.op([b.input(b.shape())], table, b.fixed(*fixed[b.kind]) if b.kind in fixed else None)


def broadcast_to(b, shape):
    return [length if b.flag() else 1 for length in shape[b.between(0, len(shape) - 1) :]]


def binary(b):
    shape = b.shape()
    first, second = (shape, broadcast_to(b, shape))[:: 1 if b.flag() else -1]
    table = options(b.kind.title(), fusedActivationFunction=b.between(0, 3))
    if hasattr(table, "potScaleInt16"):
        table.potScaleInt16 = False
    # LiteRT's 8-bit DIV shifts by more than 31 bits for dividends near zero, and returns garbage.
    divides = b.kind == "DIV"
    dividend = b.input(first, positive=divides and b.dtype.itemsize == 1)
    return b.op([dividend, b.input(second, positive=divides)], table)


def prelu(b):
    shape = b.shape()
    return b.op([b.input(shape), b.input(broadcast_to(b, shape))])


def pool(b):
    height, width = b.between(1, 4, 2)
    table = options(
        "Pool2D",
        padding=b.between(0, 1),
        strideH=b.between(1, 3),
        strideW=b.between(1, 3),
        filterHeight=height,
        filterWidth=width,
        fusedActivationFunction=b.between(0, 3),
    )
    x = b.input([2, height + b.between(0, 8), width + b.between(0, 8), b.between(1, 19)])
    return b.op([x], table, same_scale=True)


def resize(b):
    corners, centers = [(False, False), (True, False), (False, True)][b.between(0, 2)]
    name = "ResizeBilinear" if b.kind == "RESIZE_BILINEAR" else "ResizeNearestNeighbor"
    table = options(name, alignCorners=corners, halfPixelCenters=centers)
    return b.op([b.input(b.shape(4)), b.integers(b.between(1, 20, 2))], table, same_scale=True)


def mean(b):
    shape = b.shape()
    axes = b.between(-len(shape), len(shape) - 1, b.between(1, 3))
    return b.op([b.input(shape), b.integers(axes)], options("Reducer", keepDims=b.flag()))


def pad(b):
    shape = b.shape()
    x = b.input(shape)
    operands = [x, b.integers(b.between(0, 2, (len(shape), 2)))]
    if b.kind == "PADV2":
        operands.append(b.input([1], b.graph[x].quantization))
    return b.op(operands, same_scale=True)


def concatenation(b):
    shape, shared = b.shape(), b.parameters()
    axis = b.between(-len(shape), len(shape) - 1)
    operands = []
    for length in b.between(1, 5, b.between(1, 4)):
        shape[axis] = length
        operands.append(b.input(shape, None if b.dtype == np.uint8 else shared))
    return b.op(operands, options("Concatenation", axis=axis), shared)


def reshape(b):
    shape = b.shape()
    wanted = b.rng.permutation(shape).tolist()
    wanted[b.between(0, len(shape) - 1)] = -1
    if b.flag():
        return b.op([b.input(shape)], options("Reshape", newShape=wanted), same_scale=True)
    return b.op([b.input(shape), b.integers(wanted)], same_scale=True)


# For each op: how to make a case, and for each quantized type, how many steps it may be from
# LiteRT's reference kernel. More than one is where that kernel interpolates in a table, or has
# only ten bits for a position, and we are exact.
EXACT = {"int8": 0, "uint8": 0, "int16": 0}
ONE_STEP = {"int8": 1, "uint8": 1, "int16": 1}
OPS = {
    "RELU": (unary, ONE_STEP),
    "RELU6": (unary, ONE_STEP),
    "RELU_N1_TO_1": (unary, {"int8": 1, "uint8": 1}),
    "RELU_0_TO_1": (unary, {"int8": 1, "uint8": 1}),
    "LEAKY_RELU": (unary, ONE_STEP),
    "ELU": (unary, {"int8": 1}),
    "GELU": (unary, ONE_STEP | {"int16": 2}),
    "HARD_SWISH": (unary, {"int8": 1, "uint8": 1}),
    "LOGISTIC": (unary, ONE_STEP),
    "TANH": (unary, ONE_STEP | {"int16": 4}),
    "SOFTMAX": (unary, ONE_STEP | {"int16": 64}),
    "LOG_SOFTMAX": (unary, {"int8": 1, "uint8": 1}),
    "PRELU": (prelu, {"int8": 1, "uint8": 1}),
    "ADD": (binary, ONE_STEP),
    "SUB": (binary, ONE_STEP),
    "MUL": (binary, ONE_STEP),
    "DIV": (binary, ONE_STEP),
    "AVERAGE_POOL_2D": (pool, ONE_STEP),
    "MAX_POOL_2D": (pool, EXACT),
    "L2_POOL_2D": (pool, {}),
    "RESIZE_BILINEAR": (resize, ONE_STEP | {"int16": 512}),
    "RESIZE_NEAREST_NEIGHBOR": (resize, EXACT),
    "MEAN": (mean, ONE_STEP),
    "PAD": (pad, EXACT),
    "PADV2": (pad, EXACT),
    "CONCATENATION": (concatenation, EXACT | {"uint8": 1}),
    "RESHAPE": (reshape, EXACT),
}
# The reference set lacks these ops, or their later versions.
KERNELS = {"ELU": "builtin", "GELU": "builtin", "RELU_0_TO_1": "builtin"}


def build(kind, dtype, folder):
    builder = Builder(kind, dtype)
    outputs = [OPS[kind][0](builder) for _ in range(CASES)]
    return builder.graph.finish(*outputs).save(folder / "m.tflite"), builder.samples


@pytest.mark.parametrize("kind", OPS)
def test_float(tmp_path, kind):
    interpreter.assert_agrees(*build(kind, np.float32, tmp_path), KERNELS.get(kind, "reference"))


@pytest.mark.parametrize(
    ("kind", "dtype"), [(kind, dtype) for kind in OPS for dtype in OPS[kind][1]]
)
def test_quantized(tmp_path, kind, dtype):
    path, samples = build(kind, dtype, tmp_path)
    interpreter.assert_within_steps(
        path, samples, OPS[kind][1][dtype], KERNELS.get(kind, "reference")
    )


@pytest.mark.parametrize("kind", ["ADD", "SUB", "MUL", "DIV", "MEAN", "PAD", "CONCATENATION"])
def test_plain_integers(tmp_path, kind):
    interpreter.assert_within_steps(*build(kind, np.int32, tmp_path), 0)


@pytest.mark.parametrize(
    ("first", "second"),
    [("int8", "uint8"), ("uint8", "int8"), ("int16", "int8"), ("int8", "int16")],
)
def test_quantize_requantize_and_dequantize(tmp_path, first, second):
    builder = Builder("QUANTIZE", np.float32)
    graph, tensors = builder.graph, [builder.input([5, 333])]
    for dtype in (first, second):
        builder.dtype = np.dtype(dtype)
        parameters = builder.parameters()
        tensors.append(
            graph.op("QUANTIZE", tensors[-1:], [5, 333], None, dtype, quantization=parameters)
        )
    outputs = [graph.op("DEQUANTIZE", [tensor], [5, 333]) for tensor in tensors[1:]]
    path = graph.finish(*outputs).save(tmp_path / "m.tflite")
    expected = interpreter.litert.run(path, builder.samples, "reference")
    actual = interpreter.run(path, builder.samples)
    np.testing.assert_allclose(actual[0], expected[0], rtol=1e-6)
    np.testing.assert_allclose(actual[1], expected[1], rtol=0, atol=1.001 * parameters.scale[0])
