"""Dense layers, convolutions and matrix products in every form, on seeded shapes and options.

Each graph holds several random cases side by side, so that one pair of runs checks them all.
"""

import dataclasses
import struct

import interpreter
import litert
import numpy as np
import pytest
from graphs import TYPE, Graph, fb, filled, options, quantization

CASES = 12
SAMPLES = 3


@dataclasses.dataclass
class Case:
    kind: str
    input: tuple
    weights: tuple
    channel_axis: int
    table: object
    has_bias: bool = True
    output_shape: tuple | None = None

    @property
    def channels(self):
        return self.weights[self.channel_axis]

    @property
    def depth(self):
        matrix = self.weights[-2:] if self.kind == "BATCH_MATMUL" else self.weights
        return np.prod(matrix) // self.channels

    def add(self, graph, x, weights, bias, output):
        operands = [x, weights]
        if self.output_shape:
            operands = [graph.constant(self.output_shape, np.int32), weights, x]
        graph.add_op(self.kind, operands + ([bias] if self.has_bias else []), [output], self.table)
        return output


def between(rng, low, high, count=None):
    return rng.integers(low, high + 1, count).tolist()


def window(rng, axes="HW", dilated=True):
    """Options, filter lengths, and input lengths that the filter fits into."""
    fields = {"padding": between(rng, 0, 1), "fusedActivationFunction": between(rng, 0, 3)}
    filters, lengths = between(rng, 1, 4, len(axes)), []
    for axis, length in zip(axes, filters, strict=True):
        fields[f"stride{axis}"] = between(rng, 1, 3)
        dilation = between(rng, 1, 2) if dilated else 1
        if dilated:
            fields[f"dilation{axis}Factor"] = dilation
        lengths.append((length - 1) * dilation + between(rng, 1, 24 // len(axes)))
    return fields, filters, lengths


def spread(fields, axes, filters, lengths):
    """The output lengths of a transposed convolution."""
    for axis, size, length in zip(axes, filters, lengths, strict=True):
        stride, dilation = fields[f"stride{axis}"], fields.get(f"dilation{axis}Factor", 1)
        valid = fields["padding"] == fb.Padding.VALID
        yield (length - 1) * stride + (size - 1) * dilation + 1 if valid else length * stride


def dense(rng):
    depth = between(rng, 1, 600)
    table = options(
        "FullyConnected",
        fusedActivationFunction=between(rng, 0, 3),
        keepNumDims=bool(between(rng, 0, 1)),
        asymmetricQuantizeInputs=bool(between(rng, 0, 1)),
    )
    shape = (*between(rng, 1, 11, between(rng, 1, 2)), depth)
    return Case(
        "FULLY_CONNECTED", shape, (between(rng, 2, 70), depth), 0, table, rng.random() < 0.7
    )


def convolution(rng, groups=1):
    fields, filters, lengths = window(rng)
    channels = between(rng, 1, 19)
    shape = (between(rng, 1, 2), *lengths, channels * groups)
    weights = (between(rng, 2, 37) * groups, *filters, channels)
    return Case("CONV_2D", shape, weights, 0, options("Conv2D", **fields))


def grouped(rng):
    return convolution(rng, between(rng, 2, 4))


def depthwise(rng):
    fields, filters, lengths = window(rng)
    channels, multiplier = between(rng, 2, 21), int(rng.choice([1, 1, 2, 3]))
    table = options("DepthwiseConv2D", depthMultiplier=multiplier, **fields)
    shape = (between(rng, 1, 2), *lengths, channels)
    return Case("DEPTHWISE_CONV_2D", shape, (1, *filters, channels * multiplier), 3, table)


def transposed(rng):
    fields, filters, lengths = window(rng, dilated=False)
    batch, channels, units = between(rng, 1, 2), between(rng, 1, 19), between(rng, 2, 21)
    output = (batch, *spread(fields, "HW", filters, lengths), units)
    shape, weights = (batch, *lengths, channels), (units, *filters, channels)
    return Case(
        "TRANSPOSE_CONV", shape, weights, 0, options("TransposeConv", **fields), True, output
    )


def convolution_3d(rng):
    fields, filters, lengths = window(rng, "DHW")
    channels = between(rng, 1, 5)
    shape, weights = (2, *lengths, channels), (*filters, channels, between(rng, 1, 19))
    return Case("CONV_3D", shape, weights, 4, options("Conv3D", **fields), rng.random() < 0.7)


def transposed_3d(rng):
    fields, filters, lengths = window(rng, "DHW")
    channels, units = between(rng, 1, 5), between(rng, 1, 9)
    output = (2, *spread(fields, "DHW", filters, lengths), units)
    shape, weights = (2, *lengths, channels), (*filters, units, channels)
    return Case("CONV_3D_TRANSPOSE", shape, weights, 3, options("Conv3D", **fields), True, output)


def matmul(rng):
    rows, depth, columns = between(rng, 1, 20), between(rng, 1, 300), between(rng, 2, 40)
    adjoint_x, adjoint_y = (bool(flag) for flag in between(rng, 0, 1, 2))
    batches = between(rng, 2, 3, 2)

    def some_batches():
        return [length if rng.random() < 0.7 else 1 for length in batches[between(rng, 0, 2) :]]

    shape = (*some_batches(), *((depth, rows) if adjoint_x else (rows, depth)))
    weights = (*some_batches(), *((columns, depth) if adjoint_y else (depth, columns)))
    table = options("BatchMatMul", adjX=adjoint_x, adjY=adjoint_y)
    return Case("BATCH_MATMUL", shape, weights, len(weights) - 1 - adjoint_y, table, False)


def cases(make):
    rng = np.random.default_rng(list(make.__name__.encode()))
    return rng, [make(rng) for _ in range(CASES)]


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def packed(graph, levels, bits, **fields):
    """A constant of 4-bit or 2-bit integers."""
    each = 8 // bits
    flat = np.pad(levels.ravel(), (0, -levels.size % each)).astype(np.uint8) & (2**bits - 1)
    data = (flat.reshape(-1, each) << np.arange(0, 8, bits, dtype=np.uint8)).sum(1, np.uint8)
    index = graph.constant(data, **fields)
    graph[index].shape, graph[index].type = list(levels.shape), getattr(TYPE, f"INT{bits}")
    return index


def integer_weights(graph, rng, case, kind, per_channel):
    """The tensor and its scales, which keep the op's results about as large as its inputs."""
    bits = {"int2": 2, "int4": 4, "int16": 16}.get(kind, 8)
    limit = 2 ** (bits - 1) - 1
    scales = rng.uniform(1, 3, case.channels if per_channel else 1) / limit / np.sqrt(case.depth)
    zero_point = between(rng, 100, 150) if kind == "uint8" else 0
    parameters = quantization(scales, zero_point, case.channel_axis if per_channel else 0)
    levels = rng.integers(-limit, limit + 1, case.weights) + (128 if kind == "uint8" else 0)
    if bits < 8:
        return packed(graph, levels, bits, quantization=parameters), parameters.scale
    return graph.constant(levels, kind, quantization=parameters), parameters.scale


@pytest.mark.parametrize(
    "make",
    [dense, convolution, grouped, depthwise, transposed, convolution_3d, transposed_3d, matmul],
)
@pytest.mark.parametrize("weights_vary", [False, True])
def test_float(tmp_path, make, weights_vary):
    rng, all_cases = cases(make)
    graph, inputs, outputs = Graph(), [], []
    for case in all_cases:
        x = graph.input(case.input)
        inputs.append(normal(rng, SAMPLES, *case.input))
        values = normal(rng, SAMPLES, *case.weights) / np.float32(np.sqrt(case.depth))
        weights = graph.input(case.weights) if weights_vary else graph.constant(values[0])
        inputs += [values] if weights_vary else []
        bias = graph.constant(normal(rng, case.channels))
        outputs.append(case.add(graph, x, weights, bias, graph.tensor([1])))
    interpreter.assert_agrees(graph.finish(*outputs).save(tmp_path / "m.tflite"), inputs)


INTEGER_FORMS = [
    *(
        (make, "int8", "int8", "int32", True)
        for make in (dense, convolution, grouped, depthwise, transposed)
    ),
    *((make, "int8", "int8", "int32", False) for make in (dense, convolution, depthwise, matmul)),
    *(
        (make, "uint8", "uint8", "int32", False)
        for make in (dense, convolution, depthwise, transposed)
    ),
    *((make, "int8", "int4", "int32", True) for make in (dense, convolution, depthwise)),
    *(
        (make, "int16", "int8", "int64", True)
        for make in (dense, convolution, depthwise, transposed)
    ),
    *((make, "int16", "int8", "int32", True) for make in (dense, convolution, transposed)),
    *((make, "int16", "int4", "int64", True) for make in (dense, convolution)),
    (dense, "int8", "int2", "int32", True),
    (dense, "int16", "int8", "int64", False),
    (matmul, "int16", "int8", "int64", False),
    (matmul, "int16", "int16", "int64", False),
]


@pytest.mark.parametrize(("make", "activations", "kind", "bias_type", "per_channel"), INTEGER_FORMS)
def test_integer_is_bit_exact(tmp_path, make, activations, kind, bias_type, per_channel):
    rng, all_cases = cases(make)
    limits = np.iinfo(activations)
    graph, inputs, outputs = Graph(), [], []

    def parameters():
        middle = (limits.min + limits.max + 1) // 2
        zero_point = 0 if activations == "int16" else middle + between(rng, -40, 40)
        return quantization(rng.uniform(4, 12) / 2**limits.bits, zero_point)

    for case in all_cases:
        x = graph.input(case.input, activations, quantization=parameters())
        inputs.append(rng.integers(limits.min, limits.max + 1, (SAMPLES, *case.input), activations))
        weights, scales = integer_weights(graph, rng, case, kind, per_channel)
        scales = scales * graph[x].quantization.scale
        levels = np.rint(normal(rng, case.channels) / scales)
        bias = graph.constant(levels, bias_type, quantization=quantization(scales))
        if hasattr(case.table, "quantizedBiasType") and activations == "int16":
            case.table.quantizedBiasType = graph[bias].type
        output = graph.tensor([1], activations, quantization=parameters())
        outputs.append(case.add(graph, x, weights, bias, output))
    interpreter.assert_within_steps(graph.finish(*outputs).save(tmp_path / "m.tflite"), inputs, 0)


@pytest.mark.parametrize(
    ("make", "kind", "per_channel"),
    [
        (dense, "int8", False),
        (dense, "int8", True),
        (dense, "int4", True),
        (dense, "int8 labelled uint8", False),
        (convolution, "int8 labelled uint8", False),
        (convolution, "int8", False),
        (convolution, "int8", True),
        (depthwise, "int8", True),
        (transposed, "int8", True),
        (matmul, "int8", False),
    ],
)
def test_dynamic_range(tmp_path, make, kind, per_channel):
    """Without rounding the input as LiteRT does, the two would agree to about 45 dB."""
    rng, all_cases = cases(make)
    graph, inputs, outputs = Graph(), [], []
    for case in all_cases:
        x = graph.input(case.input)
        inputs.append(normal(rng, SAMPLES, *case.input) + np.float32(0.5))
        weights, _ = integer_weights(graph, rng, case, kind.split()[0], per_channel)
        if kind.endswith("labelled uint8"):
            graph[weights].type = TYPE.UINT8
        bias = graph.constant(normal(rng, case.channels))
        outputs.append(case.add(graph, x, weights, bias, graph.tensor([1])))
    path = graph.finish(*outputs).save(tmp_path / "m.tflite")
    interpreter.assert_agrees(path, inputs, "builtin", least_db=65)


@pytest.mark.parametrize("block", [32, 64])
def test_blockwise_dense(tmp_path, block):
    rng = np.random.default_rng(block)
    graph = Graph()
    scales = graph.constant(rng.uniform(0.01, 0.1, (24, 256 // block)), np.float16)
    blocks = filled(fb.BlockwiseQuantizationT(), scales=scales, zeroPoints=-1, blockSize=block)
    parameters = filled(
        fb.QuantizationParametersT(),
        details=blocks,
        detailsType=fb.QuantizationDetails.BlockwiseQuantization,
    )
    weights = packed(graph, rng.integers(-7, 8, (24, 256)), 4, quantization=parameters)
    operands = [graph.input([5, 256]), weights, graph.constant(normal(rng, 24))]
    y = graph.op("FULLY_CONNECTED", operands, [5, 24], options("FullyConnected"))
    path = graph.finish(y).save(tmp_path / "m.tflite")
    interpreter.assert_agrees(path, [normal(rng, SAMPLES, 5, 256)], "builtin", least_db=65)


@pytest.mark.parametrize(
    ("padding", "size", "stride"), [(1, 2, 2), (1, 4, 2), (2, 3, 2), (1, 3, 1)]
)
def test_mediapipes_transposed_convolution(tmp_path, padding, size, stride):
    rng = np.random.default_rng(size)
    graph = Graph()
    lengths = [n * stride if padding == 1 else (n - 1) * stride + size for n in (5, 7)]
    y = graph.tensor([1, *lengths, 3])
    constants = [graph.constant(normal(rng, *shape)) for shape in ((3, size, size, 6), (3,))]
    fields = struct.pack("<3i", padding, stride, stride)
    x = graph.input([1, 5, 7, 6])
    graph.add_op("Convolution2DTransposeBias", [x, *constants], [y], custom_options=fields)
    path = graph.finish(y).save(tmp_path / "m.tflite")
    samples = [normal(rng, SAMPLES, 1, 5, 7, 6)]
    assert litert.snr_db(litert.run(path, samples)[0], interpreter.run(path, samples)[0]) > 100
