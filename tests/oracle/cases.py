"""Seeded random cases of one op, packed into one model and held against LiteRT."""

import interpreter
import litert
import numpy as np
import pytest
from test_network_ops import Builder

CASES = 8
QUANTIZED = ("int8", "uint8", "int16")


class Cases(Builder):
    """Has one sample, so that an output's shape may depend on the data."""

    def given(self, values, dtype=None, parameters=None):
        """An input with these values; floats are quantized if it has parameters."""
        values, dtype = np.asarray(values), dtype or self.dtype
        if parameters:
            limits = np.iinfo(dtype)
            values = np.rint(values / parameters.scale[0]) + parameters.zeroPoint[0]
            values = values.clip(limits.min, limits.max)
        self.samples.append(np.asarray(values).astype(dtype)[None])
        return self.graph.input(values.shape, dtype, quantization=parameters)

    def data(self, shape, like=None, positive=False):
        """A random input of the type under test, with the scale of `like` if there is one."""
        values = np.asarray(self.rng.standard_normal(shape)) * 2
        if self.dtype == np.bool_:
            values = values > 0
        elif self.dtype == np.complex64:
            values = values + 1j * self.rng.standard_normal(shape)
        elif self.dtype.kind in "iu" and self.dtype.name not in QUANTIZED:
            values = np.rint(values * 4)
        if positive or self.dtype == np.uint32:
            values = np.abs(values) + 1
        scaled = self.parameters() if like is None else self.graph[like].quantization
        return self.given(values, parameters=scaled)

    def operand(self, values, dtype=np.int32):
        """Axes, lengths or indices: a constant, or known only at run time."""
        if self.flag() and np.size(values):
            return self.given(values, dtype)
        return self.graph.constant(values, dtype)

    def index_type(self):
        return [np.int32, np.int64][self.flag()]

    def axis(self, rank):
        return self.between(-rank, rank - 1)

    def broadcastable(self, shape):
        rest = shape[self.between(0, len(shape)) if self.flag() else 0 :]
        return [length if self.between(0, 3) else 1 for length in rest]

    def like(self, tensor):
        """A new tensor with the type and scale of another."""
        source = self.graph[tensor]
        return self.graph.tensor([1], source.type, quantization=source.quantization)

    def plain(self, dtype):
        return self.graph.tensor([1], dtype)

    def emit(self, inputs, outputs, table=None, **more):
        self.graph.add_op(self.kind, inputs, outputs, table, **more)
        return outputs

    def moved(self, inputs, table=None, data=0):
        """The op, with one output that has the type and scale of input number `data`."""
        return self.emit(inputs, [self.like(inputs[data])], table)

    def computed(self, inputs, table=None, span=12):
        """The op, with one output that has a scale of its own."""
        return [self.op(inputs, table, self.parameters(span))]


class Family:
    """The ops of one test file: how to make a case of each, and in which types."""

    def __init__(self):
        self.kinds, self.entries = set(), []

    def cases(self, kinds, dtypes, steps=0, kernels="builtin", least_db=100):
        """Registers a function that adds one case and returns its outputs."""

        def register(make):
            for kind in kinds.split():
                self.kinds.add(kind)
                for dtype in dtypes.split():
                    entry = (make, kind, dtype, steps, kernels, least_db)
                    self.entries.append(pytest.param(entry, id=f"{kind}-{dtype}-{make.__name__}"))
            return make

        return register


def build(entry, count=CASES):
    make, kind, dtype = entry[:3]
    b = Cases(kind, dtype)
    b.graph.finish(*(output for _ in range(count) for output in make(b)))
    return b


def check(entry, folder):
    """Integers and booleans are equal, and quantized values at most `steps` apart."""
    steps, kernels, least_db = entry[3:]
    b = build(entry)
    path, outputs = b.graph.save(folder / "model.tflite"), b.graph.subgraph.outputs
    stored = any(b.graph[index].quantization for index in b.graph.subgraph.inputs)
    expected = litert.run(path, b.samples, kernels, dequantize=not stored)
    for index, theirs, ours in zip(
        outputs, expected, interpreter.run(path, b.samples), strict=True
    ):
        assert ours.shape == theirs.shape, f"tensor {index}: {ours.shape}, not {theirs.shape}"
        if theirs.dtype.kind in "fc":
            for part in (np.real, np.imag):
                snr = litert.snr_db(part(theirs), part(ours))
                assert snr >= least_db, f"tensor {index}: {snr:.1f} dB"
        elif b.graph[index].quantization:
            apart = np.abs(ours.astype(np.int64) - theirs).max(initial=0)
            assert apart <= steps, f"tensor {index}: {apart} steps"
        else:
            assert ours.dtype == theirs.dtype
            np.testing.assert_array_equal(ours, theirs)
