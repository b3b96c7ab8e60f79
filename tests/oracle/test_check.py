"""`check` against LiteRT: what it calls an error fails there, and what it passes does not."""

import graphs
import litert
import numpy as np
import pytest
from graphs import Graph, options, quantization
from product import EXAMPLE, attempt, cli, each_corpus_model, findings_of, needs_corpus

# Every int8 value, in two orders.
STEPS = np.arange(-128, 128).reshape(8, 32)
SHUFFLED = np.random.default_rng(0).permutation(256).reshape(8, 32) - 128


def errors(path):
    return {finding["rule"] for finding in findings_of(path) if finding["severity"] == "error"}


class Sample(Graph):
    """A quantized op whose operands' real values are at hand."""

    def __init__(self):
        super().__init__()
        self.reals = []

    def fed(self, integers, scale, zero_point=0, dtype=np.int8):
        self.reals.append((integers[None] - zero_point) * float(np.float32(scale)))
        return self.input(integers.shape, dtype, quantization=quantization(scale, zero_point))

    def result(self, kind, inputs, expected, scale, zero_point=0, table=None, dtype=np.int8):
        parameters = quantization(scale, zero_point) if scale else None
        self.finish(
            self.op(kind, inputs, expected.shape[1:], table, dtype, quantization=parameters)
        )
        if not scale:
            return expected
        limits = np.iinfo(dtype)
        return expected.clip((limits.min - zero_point) * scale, (limits.max - zero_point) * scale)


def reshape(g, scale):
    x = g.fed(STEPS, 0.1)
    return g.result("RESHAPE", [x, g.constant([8, 32], np.int32)], g.reals[0], scale)


def maximum(g, scale):
    inputs = [g.fed(STEPS, 0.1), g.fed(SHUFFLED, scale)]
    return g.result("MAXIMUM", inputs, np.maximum(*g.reals), 0.1)


def logistic(g, scale):
    x = g.fed(STEPS, 0.05)
    return g.result("LOGISTIC", [x], 1 / (1 + np.exp(-g.reals[0])), scale, -128)


def add(g, scale):
    """The operands cancel, as they must for so fine a result."""
    inputs = [g.fed(STEPS // 2, 1), g.fed(-(STEPS // 2), 1)]
    return g.result("ADD", inputs, sum(g.reals), scale, table=options("Add"))


def add_int16(g, scale):
    inputs = [g.fed(steps * 100, 1, dtype=np.int16) for steps in (STEPS, SHUFFLED)]
    return g.result("ADD", inputs, sum(g.reals), scale, table=options("Add"), dtype=np.int16)


def squared_difference(g, scale):
    inputs = [g.fed(STEPS, 1), g.fed(SHUFFLED, 1)]
    return g.result("SQUARED_DIFFERENCE", inputs, np.subtract(*g.reals) ** 2, scale)


def divide(g, scale, dtype=np.int8):
    top = np.iinfo(dtype).max
    inputs = [g.fed(STEPS % 7 - 3, 1, dtype=dtype), g.fed(top - SHUFFLED % 64, 1, dtype=dtype)]
    expected = np.divide(*g.reals)
    return g.result("DIV", inputs, expected, scale, table=options("Div"), dtype=dtype)


def divide_int16(g, scale):
    return divide(g, scale, np.int16)


def less(g, scale):
    inputs = [g.fed(STEPS, scale), g.fed(SHUFFLED, scale)]
    return g.result("LESS", inputs, np.less(*g.reals), None, dtype=np.bool_)


def dense(g, bias_scale=0.01, bias=20_000, zero_point=0, scale=4):
    x = g.fed(STEPS, 0.1)
    scales = np.float32([0.1, 0.05, 0.02, 0.1])
    integers = SHUFFLED[:4].clip(-127)
    weights = g.constant(integers, np.int8, quantization=quantization(scales, zero_point))
    bias_scales = scales * bias_scale * 10
    added = g.constant([bias] * 4, np.int32, quantization=quantization(bias_scales))
    expected = g.reals[0] @ ((integers - zero_point).T * scales) + bias * bias_scales
    return g.result(
        "FULLY_CONNECTED", [x, weights, added], expected, scale, table=options("FullyConnected")
    )


def product(g, scales):
    x = g.fed(STEPS, 0.1)
    integers = SHUFFLED[:2].T.clip(-127)
    weights = g.constant(integers.copy(), np.int8, quantization=quantization(scales, axis=1))
    expected = g.reals[0] @ (integers * np.float32(scales))
    return g.result("BATCH_MATMUL", [x, weights], expected, 8, table=options("BatchMatMul"))


def dynamic_int4(g, lowest):
    g.reals.append(SHUFFLED[None] / 64.0)
    x = g.input((8, 32))
    integers = (STEPS % 16 - 8).clip(lowest)
    nibbles = integers.reshape(-1, 2) & 15
    weights = g.constant(nibbles[:, 0] | nibbles[:, 1] << 4, np.uint8, quantization=quantization(1))
    g[weights].type, g[weights].shape = graphs.TYPE.INT4, [8, 32]
    expected, table = g.reals[0] @ integers.T, options("FullyConnected")
    return g.result("FULLY_CONNECTED", [x, weights, -1], expected, None, 0, table, np.float32)


def requantize(g, dtype):
    x = g.fed(STEPS * 100, 0.01, dtype=np.int16)
    return g.result("QUANTIZE", [x], g.reals[0], 1, 128 * (dtype == np.uint8), dtype=dtype)


def negate(g, kind):
    x = g.fed(STEPS, 0.1, 40)
    expected = -g.reals[0] if kind == "NEG" else np.abs(g.reals[0])
    return g.result(kind, [x], expected, 0.2, -10)


def loop(g, scale):
    """One turn of a loop whose body takes the absolute value."""
    x, go = g.fed(STEPS, 0.1), g.constant([True])
    condition, body = Graph(g), Graph(g)
    condition.input((8, 32), np.int8, quantization=quantization(0.1))
    condition.finish(condition.input([1], np.bool_))
    inner = body.input((8, 32), np.int8, quantization=quantization(0.1))
    stop = body.op("LOGICAL_NOT", [body.input([1], np.bool_)], [1], dtype=np.bool_)
    body.finish(
        body.op("ABS", [inner], (8, 32), None, np.int8, quantization=quantization(scale)), stop
    )
    results = [g.tensor((8, 32), np.int8, quantization=quantization(0.1)), g.tensor([1], np.bool_)]
    g.add_op("WHILE", [x, go], results, options("While", condSubgraphIndex=1, bodySubgraphIndex=2))
    g.finish(results[0])
    return np.abs(g.reals[0])


# The rule, the model, a setting that is sound and one that breaks the rule.
FAULTS = [
    ("same-scale", reshape, 0.1, 0.2),
    ("same-scale", maximum, 0.1, 0.05),
    ("same-scale", loop, 0.1, 0.2),
    ("fixed-scale", logistic, 1 / 256, 1 / 200),
    ("multiplier", add, 2.1e-6, 1.8e-6),
    ("multiplier", squared_difference, 2.5e-4, 2.4e-4),
    ("multiplier", lambda g, scale: dense(g, scale=scale), 4.1e-5, 3.8e-5),
    ("power-of-two", add_int16, 1, 2),
    ("division", divide, 1 / 2048, 1 / 32),
    ("division", divide_int16, 2.0**-20, 2.0**-13),
    ("comparison", less, 0.01, 1e-5),
    ("comparison", less, 0.9, 3),
    ("bias-scale", dense, 0.01, 0.02),
    ("accumulator", lambda g, bias: dense(g, bias=bias, scale=2e5), 2**30, 2**31 - 1),
    ("weight-zero-point", lambda g, zero: dense(g, zero_point=zero), 0, 30),
    ("weight-range", dynamic_int4, -7, -8),
    ("per-channel", product, [0.1], [0.1, 0.02]),
    ("conversion", requantize, np.int8, np.uint8),
    ("no-kernel", negate, "ABS", "NEG"),
]


def is_right_in_litert(path, inputs, expected):
    try:
        results = [litert.run(path, inputs, kernels)[0] for kernels in ("xnnpack", "builtin")]
    except litert.Rejected:
        return False
    return all(litert.snr_db(expected, result) > 25 for result in results)


@pytest.mark.parametrize(("rule", "build", "sound", "broken"), FAULTS)
def test_an_error_is_found_exactly_where_litert_fails(tmp_path, rule, build, sound, broken):
    for setting, found in [(sound, set()), (broken, {rule})]:
        g = Sample()
        expected = build(g, setting)
        path = g.save(tmp_path / "model.tflite")
        assert errors(path) == found
        assert is_right_in_litert(path, g.reals, expected) == (not found)


def multiply(g, scale):
    inputs = [g.fed(STEPS, 1), g.fed(SHUFFLED, 1)]
    return g.result("MUL", inputs, np.multiply(*g.reals), scale, table=options("Mul"))


def leaky(g, scale):
    x, table = g.fed(STEPS, 1), options("LeakyRelu", alpha=0.5)
    return g.result("LEAKY_RELU", [x], g.reals[0], scale, table=table)


def rescale(g, scale):
    x = g.fed(STEPS, 1)
    return g.result("QUANTIZE", [x], g.reals[0], scale)


@pytest.mark.parametrize("build", [add, multiply, leaky, rescale])
def test_xnnpack_takes_an_op_unless_we_warn(tmp_path, build):
    path = tmp_path / "model.tflite"

    def delegated():
        opened = litert.interpreter(path)
        opened.allocate_tensors()
        return any(op["op_name"] == "DELEGATE" for op in opened._get_ops_details())

    for scale in [1 / 300, 1 / 200, 1 / 100, 1, 200, 300, 2000, 1e5]:
        g = Sample()
        build(g, scale)
        warned = "xnnpack" in {finding["rule"] for finding in findings_of(g.save(path))}
        assert litert.isolated(delegated) != warned, scale


def test_we_know_the_ops_and_versions_that_litert_has(tmp_path):
    codes = [
        (name, v) for name in graphs.OP_NAMES.values() if name != "CUSTOM" for v in range(1, 16)
    ]
    g = Graph()
    x, entries = g.input([1]), []
    for name, version in codes:
        g.add_op(name, [x], [x], version=version).opcodeIndex = len(entries)
        entries.append(g.model.operatorCodes.pop())
    g.model.operatorCodes = entries
    findings = findings_of(g.finish(x).save(tmp_path / "all.tflite"))
    refused = {codes[each["op"]] for each in findings if each["rule"] in ("version", "no-kernel")}
    assert set(codes) - refused == litert.has_ops(codes, tmp_path, "builtin")


@needs_corpus
@each_corpus_model
def test_published_models_have_no_errors(model):
    assert errors(model) == set()


def test_the_command_lists_findings_and_fails_only_on_errors(tmp_path):
    assert cli("check", EXAMPLE).endswith("0 errors and 0 warnings for LiteRT\n")
    g = Sample()
    reshape(g, 0.2)
    result = attempt("check", g.save(tmp_path / "model.tflite"))
    assert result.returncode == 1
    assert result.stdout.startswith("error: RESHAPE #0 does not rescale")
    assert "1 error and 0 warnings" in result.stderr
    assert attempt("check", EXAMPLE, "--target", "abacus").returncode == 2


@pytest.mark.parametrize(
    ("kind", "scale", "wraps"),
    [("ADD", 1 / 120, False), ("ADD", 1 / 200, True), ("MUL", 0.6, False), ("MUL", 0.3, True)],
)
def test_a_warning_foretells_that_a_result_wraps_around(tmp_path, kind, scale, wraps):
    g = Sample()
    inputs = [g.fed(STEPS, 1), g.fed(STEPS, 1)]
    exact = (np.add if kind == "ADD" else np.multiply)(*g.reals)
    expected = g.result(kind, inputs, exact, scale, 5, table=options(kind.title()))
    path = g.save(tmp_path / "model.tflite")
    error = np.abs(litert.run(path, g.reals, "builtin")[0] - expected).max()
    assert (error > 100 * scale) == wraps
    assert ("wrap-around" in {finding["rule"] for finding in findings_of(path)}) == wraps
