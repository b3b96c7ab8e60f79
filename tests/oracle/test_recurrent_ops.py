"""RNN, LSTM and SVDF with float, dynamic-range and integer weights.

Each case runs its op several times on the same variables, so that the state is tested too.
"""

import numpy as np
import pytest
from cases import Family, check
from graphs import fb, options, quantization

FAMILY = Family()
ACTIVATION = fb.ActivationFunctionType


def weights(b, shape, dtype=np.float32, spread=0.4):
    values = b.rng.standard_normal(shape) * spread
    if dtype == np.float32:
        return b.graph.constant(values, dtype)
    scale = np.abs(values).max() / np.iinfo(dtype).max
    return b.graph.constant(np.rint(values / scale), dtype, quantization=quantization(scale))


def variable(b, shape, dtype=np.float32, parameters=None):
    return b.graph.tensor(shape, dtype, isVariable=True, quantization=parameters)


class Setting:
    """What the cells of one case share."""

    def __init__(self, b, plain_layout=False, **fields):
        self.b, self.both_ways = b, b.kind.startswith("BI")
        self.batch, self.width = b.between(1, 3), b.between(1, 20)
        self.fields, self.leading = fields, [self.batch]
        if "SEQUENCE" in b.kind:
            fields["timeMajor"] = b.flag() and not plain_layout
            self.leading.insert(0 if fields["timeMajor"] else 1, b.between(1, 4))
        self.extra = b.rng.choice(["none", "weighted", "backward"][: 2 if plain_layout else 3])
        if self.both_ways:
            # LiteRT's LSTM reads past its state if it merges a batch that is not time-major.
            sound = "RNN" in b.kind or fields["timeMajor"] or self.batch == 1
            fields["mergeOutputs"] = b.flag() and sound

    def run(self, table, operands, extra_weights=(), output=None, intermediates=None, times=2):
        b, outputs, shape = self.b, [], [*self.leading, self.width]
        count = 2 if self.both_ways and not self.fields["mergeOutputs"] else 1
        for _ in range(times):
            inputs = [b.data(shape), *operands]
            if self.both_ways:
                inputs.append(-1 if self.extra == "none" else b.data(shape))
                inputs += [each if self.extra == "weighted" else -1 for each in extra_weights]
            results = [b.graph.tensor([1], b.dtype, quantization=output) for _ in range(count)]
            outputs += b.emit(inputs, results, options(table, **self.fields))
            b.graph.subgraph.operators[-1].intermediates = intermediates
        return outputs


def float_setting(b, plain_layout=False):
    # Without an activation, LiteRT's LSTM reads a scratch buffer that it has not written.
    last = ACTIVATION.RELU if "LSTM" in b.kind else ACTIVATION.NONE
    choices = [ACTIVATION.TANH, ACTIVATION.TANH, ACTIVATION.RELU6, last]
    return Setting(
        b,
        plain_layout,
        fusedActivationFunction=b.rng.choice(choices),
        asymmetricQuantizeInputs=b.flag(),
    )


RNN_TABLES = {
    "RNN": "RNN",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "SequenceRNN",
    "BIDIRECTIONAL_SEQUENCE_RNN": "BidirectionalSequenceRNN",
}
LSTM_TABLES = {
    "LSTM": "LSTM",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "UnidirectionalSequenceLSTM",
    "BIDIRECTIONAL_SEQUENCE_LSTM": "BidirectionalSequenceLSTM",
}


@FAMILY.cases(" ".join(RNN_TABLES), "float32")
def rnn(b, dtype=np.float32):
    # LiteRT's dynamic-range bidirectional RNN repeats a time-major sequence, and gives its backward
    # cell the wrong input in a batch-major one.
    s, operands, extra = float_setting(b, dtype == np.int8 and b.kind.startswith("BI")), [], []
    for _ in range(1 + s.both_ways):
        units = b.between(1, 20)
        operands += [weights(b, [units, s.width], dtype), weights(b, [units, units], dtype)]
        operands += [weights(b, [units]), variable(b, [s.batch, units])]
        extra.append(weights(b, [units, s.width], dtype))
    return s.run(RNN_TABLES[b.kind], operands, extra)


@FAMILY.cases(" ".join(RNN_TABLES), "float32", least_db=80)
def dynamic_range_rnn(b):
    return rnn(b, np.int8)


@FAMILY.cases("SVDF", "float32")
def svdf(b, dtype=np.float32):
    s, units, memory = float_setting(b), b.between(1, 9), b.between(1, 4)
    s.fields["rank"] = b.between(1, 3)
    filters = units * s.fields["rank"]
    operands = [weights(b, [filters, s.width], dtype), weights(b, [filters, memory], dtype)]
    operands += [weights(b, [units]) if b.flag() else -1, variable(b, [s.batch, filters * memory])]
    return s.run("SVDF", operands, times=5)


@FAMILY.cases("SVDF", "float32", least_db=80)
def dynamic_range_svdf(b):
    return svdf(b, np.int8)


@FAMILY.cases("SVDF", "int8")
def integer_svdf(b):
    units, memory, rank = b.between(1, 9), b.between(1, 4), b.between(1, 2)
    s = Setting(b, rank=rank, fusedActivationFunction=ACTIVATION.RELU)
    operands = [
        weights(b, [units * rank, s.width], np.int8),
        weights(b, [units * rank, memory], np.int16),
        b.integers(b.between(-(10**6), 10**6, units)),
        variable(b, [s.batch, units * rank * memory], np.int16, quantization(1e-3)),
    ]
    return s.run("SVDF", operands, output=b.parameters(), times=5)


class LstmForm:
    """Which of the optional parts an LSTM has."""

    def __init__(self, b, setting):
        self.b, self.setting, self.cells = b, setting, b.between(4, 20)
        self.coupled, self.peepholes, self.projects = b.flag(), b.flag(), b.flag()
        self.normalizes = b.flag() and not setting.both_ways
        self.outputs = b.between(1, 12) if self.projects else self.cells

    def gates(self, make, wanted=True, count=4):
        """An operand for each gate; the first is the input gate's."""
        return [make() if wanted and (i or not self.coupled) else -1 for i in range(count)]

    def input_weights(self, dtype):
        return self.gates(lambda: weights(self.b, [self.cells, self.setting.width], dtype))

    def operands(self, dtype, peephole_type, bias):
        b, cells, outputs = self.b, self.cells, self.outputs
        return [
            *self.input_weights(dtype),
            *self.gates(lambda: weights(b, [cells, outputs], dtype)),
            *self.gates(lambda: weights(b, [cells], peephole_type), self.peepholes, 3),
            *self.gates(lambda: bias(cells)),
            weights(b, [outputs, cells], dtype) if self.projects else -1,
            bias(outputs) if self.projects and b.flag() else -1,
        ]

    def gains(self, dtype):
        return self.gates(lambda: weights(self.b, [self.cells], dtype, 1), self.normalizes)


def clips(b):
    return {"cellClip": b.rng.choice([0, 0.7]), "projClip": b.rng.choice([0, 0.4])}


@FAMILY.cases(" ".join(LSTM_TABLES), "float32")
def lstm(b, dtype=np.float32):
    s, operands, states, extra = float_setting(b), [], [], []
    s.fields |= clips(b)
    form = LstmForm(b, s)
    for _ in range(1 + s.both_ways):
        operands += form.operands(dtype, dtype, lambda length: weights(b, [length]))
        states += [variable(b, [s.batch, form.outputs]), variable(b, [s.batch, form.cells])]
        extra += form.input_weights(dtype)
    gains = [] if s.both_ways else form.gains(np.float32)
    return s.run(LSTM_TABLES[b.kind], operands + states + gains, extra)


@FAMILY.cases(" ".join(LSTM_TABLES), "float32", least_db=80)
def dynamic_range_lstm(b):
    return lstm(b, np.int8)


@FAMILY.cases("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", "int8")
def integer_lstm(b):
    s = Setting(b, fusedActivationFunction=ACTIVATION.TANH, **clips(b))
    form = LstmForm(b, s)
    if form.peepholes:
        # LiteRT takes the number of outputs for the length of the peephole weights.
        form.outputs = form.cells
    output = b.parameters(2)
    operands = form.operands(np.int8, np.int16, lambda n: b.integers(b.between(-999, 999, n)))
    cell = quantization(2.0 ** b.between(-14, -10))
    operands += [
        variable(b, [s.batch, form.outputs], np.int8, output),
        variable(b, [s.batch, form.cells], np.int16, cell),
    ]
    inner = [b.graph.tensor([0], np.int16, quantization=quantization(5e-4)) for _ in range(4)]
    hidden = b.parameters(2) if form.projects else output
    inner.append(b.graph.tensor([0], np.int8, quantization=hidden))
    operands += form.gains(np.int16)
    return s.run(LSTM_TABLES[b.kind], operands, output=output, intermediates=inner)


@FAMILY.cases("UNIDIRECTIONAL_SEQUENCE_LSTM", "float32")
def diagonal_lstm(b):
    s = Setting(b, fusedActivationFunction=ACTIVATION.TANH, diagonalRecurrentTensors=True)
    form = LstmForm(b, s)
    form.outputs = form.cells
    operands = form.operands(np.float32, np.float32, lambda length: weights(b, [length]))
    operands[4:8] = form.gates(lambda: weights(b, [form.cells]))
    operands += [variable(b, [s.batch, form.cells]) for _ in range(2)]
    return s.run(LSTM_TABLES[b.kind], operands)


@FAMILY.cases("LSTM", "float32")
def basic_lstm(b):
    batch, width, cells = b.between(1, 3), b.between(1, 9), b.between(1, 9)
    matrix, bias = weights(b, [4 * cells, width + cells]), weights(b, [4 * cells])
    inputs = [b.data([batch, width]), b.data([batch, cells]), matrix, bias, b.data([batch, cells])]
    table = options("LSTM", kernelType=1, fusedActivationFunction=ACTIVATION.TANH)
    return b.emit(inputs, [b.plain(np.float32) for _ in range(4)], table, version=2)


@pytest.mark.parametrize("entry", FAMILY.entries)
def test_agrees_with_litert(entry, tmp_path):
    check(entry, tmp_path)
