"""Small pieces for the graphs that the tests of passes and of special models build."""

import json

import graphs
import litert
import numpy as np
from graphs import TYPE, options
from PIL import Image
from product import CORPUS, cli

CONVERSIONS = {"QUANTIZE", "DEQUANTIZE"}


def normal(seed, *shape, deviation=1.0):
    return (deviation * np.random.default_rng(seed).standard_normal(shape)).astype(np.float32)


def photos(size, count=None):
    """The corpus's portraits as uint8 squares."""
    paths = sorted((CORPUS / "data/faces").glob("*.jpg"))[:count]
    images = (Image.open(path).convert("RGB") for path in paths)
    return np.stack([image.resize((size, size), Image.BILINEAR) for image in images])


def dense(g, x, weights, bias=-1, activation=0, name=None):
    """`weights` is a tensor, or the values for a new one."""
    weights = weights if isinstance(weights, int) else g.constant(weights)
    shape = [*g[x].shape[:-1], g[weights].shape[0]]
    table = options("FullyConnected", fusedActivationFunction=activation, keepNumDims=True)
    return g.op("FULLY_CONNECTED", [x, weights, bias], shape, table, name=name)


def same_shape(g, kind, inputs, table=None, **fields):
    return g.op(kind, inputs, g[inputs[0]].shape, table, **fields)


def add(g, a, b, **fields):
    return same_shape(g, "ADD", [a, b], options("Add"), **fields)


def quantizer(g, x, scale, zero_point=0, dtype=np.int8, **fields):
    parameters = graphs.quantization(scale, zero_point)
    return same_shape(g, "QUANTIZE", [x], dtype=dtype, quantization=parameters, **fields)


def dequantizer(g, x, **fields):
    return same_shape(g, "DEQUANTIZE", [x], **fields)


def int4_constant(g, values, **fields):
    flat = np.append(values.ravel(), [0] * (values.size % 2)).astype(np.uint8) & 15
    index = g.constant(flat[::2] | flat[1::2] << 4, **fields)
    g[index].shape, g[index].type = list(values.shape), TYPE.INT4
    return index


def write_json(path, content):
    path.write_text(json.dumps(content))
    return path


def recipe(path, preset="static_wi8_ai8", more_rules=(), **fields):
    """A recipe file: the rules of a preset, then others, and fields of the extended form."""
    rules = json.loads(cli("recipe", preset))
    return write_json(path, {"rules": [*rules, *more_rules], **fields})


def quantized(path, inputs=None, *arguments, recipe="static_wi8_ai8"):
    """The file that `quantize` writes, calibrated on one array per input if there are any."""
    out = path.with_name(f"{path.stem}_quantized.tflite")
    if inputs is not None:
        np.savez(path.with_suffix(".npz"), *inputs)
        arguments = ("--data", path.with_suffix(".npz"), *arguments)
    cli("quantize", path, "--recipe", recipe, *arguments, "-o", out)
    return out


def optimized(path, *passes, more=()):
    out = path.with_name(f"{path.stem}_out.tflite")
    arguments = [word for name in passes for word in ("--pass", name)]
    return out, cli("optimize", path, *arguments, *more, "--all", "-o", out)


def float_ops(path):
    """The ops other than conversions that touch a float tensor, in all subgraphs."""
    model = graphs.load(path)
    return [
        graphs.op_name(model, op)
        for graph in model.subgraphs
        for op in graph.operators or []
        if graphs.op_name(model, op) not in CONVERSIONS
        and any(i >= 0 and graph.tensors[i].type == TYPE.FLOAT32 for i in _tensors_of(op))
    ]


def _tensors_of(op):
    return [i for side in (op.inputs, op.outputs) if side is not None for i in side]


def parameters(tensor):
    return tensor.quantization.scale[0], tensor.quantization.zeroPoint[0]


def assert_close(original, changed, inputs, least_db, kernel_sets=("xnnpack", "builtin")):
    expected = litert.run(original, inputs, "builtin")
    for kernels in kernel_sets:
        for theirs, ours in zip(expected, litert.run(changed, inputs, kernels), strict=True):
            assert litert.snr_db(theirs, ours) >= least_db, kernels
