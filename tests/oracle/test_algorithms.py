"""Each of AI Edge Quantizer's algorithms, under its key, against AI Edge Quantizer."""

import json

import aeq
import graphs
import litert
import numpy as np
import pytest
from product import cli, cli_json, refusal

ROWS, DEPTH, UNITS = 8, 128, 48


class Dense:
    """One dense layer whose inputs are correlated and of very different sizes."""

    def __init__(self, folder, weights=None):
        rng = np.random.default_rng(1)
        drawn = rng.standard_t(6, (UNITS, DEPTH)) / 10
        self.weights = (drawn if weights is None else weights).astype(np.float32)
        graph = graphs.Graph()
        operands = [
            # Of a model's own inputs, AEQ keeps nothing but the range.
            graph.op("ADD", [graph.input((ROWS, DEPTH), name="x")] * 2, (ROWS, DEPTH), name="fed"),
            graph.constant(self.weights, name="weights"),
            graph.constant(rng.normal(0, 0.1, UNITS), np.float32),
        ]
        result = graph.op(
            "FULLY_CONNECTED", operands, (ROWS, UNITS), graphs.options("FullyConnected"), name="y"
        )
        self.folder = folder
        self.model = graph.finish(result, signature="main").save(folder / "dense.tflite")
        inputs = rng.normal(size=(192, ROWS, 24)) @ rng.normal(size=(24, DEPTH)) / 5
        inputs = (inputs + rng.normal(0, 0.3, inputs.shape)) * rng.lognormal(0, 0.8, DEPTH)
        self.seen, self.unseen = np.split(inputs.astype(np.float32), [128])
        np.savez(folder / "data.npz", x=self.seen)
        self.data = ["--data", folder / "data.npz"]

    def recipe(self, rule):
        return aeq.write_recipe(self.folder / "recipe.json", rule)

    def ours(self, rule, *arguments, name="ours"):
        out = self.folder / f"{name}.tflite"
        cli("quantize", self.model, "--recipe", self.recipe(rule), *arguments, "-o", out)
        return out

    def theirs(self, rule, calibrated=False):
        samples = {"x": self.seen} if calibrated else None
        return aeq.quantize(self.model, self.recipe(rule), self.folder / "theirs.tflite", samples)

    def snr(self, path):
        return litert.snr_db(*(litert.run(each, [self.unseen])[0] for each in (self.model, path)))


@pytest.fixture
def dense(tmp_path):
    return Dense(tmp_path)


def stored_weights(path):
    """The integers and the scales of the tensor called `weights`."""
    model = graphs.load(path)
    tensors = model.subgraphs[0].tensors
    (tensor,) = [each for each in tensors if each.name == b"weights"]
    integers = np.frombuffer(graphs.buffer_bytes(model, tensor.buffer, path), np.int8)
    if tensor.type == graphs.TYPE.INT4:
        integers = np.stack([(integers << 4) >> 4, integers >> 4], -1)
    scales = tensor.quantization.scale
    if tensor.quantization.details is not None:
        buffer = tensors[tensor.quantization.details.scales].buffer
        scales = np.frombuffer(graphs.buffer_bytes(model, buffer, path), np.float16)
    return integers.reshape(UNITS, DEPTH), np.asarray(scales, np.float32)


def assert_same_weights(ours, theirs):
    """Sums in another order may move a scale's last bits, and with them a rare integer."""
    (integers, scales), (their_integers, their_scales) = map(stored_weights, (ours, theirs))
    np.testing.assert_allclose(scales, their_scales, rtol=1e-4)
    # AEQ also uses -8, which LiteRT's built-in kernel misreads unless there are blocks.
    if their_integers.min() == -8 and their_scales.size <= UNITS:
        their_integers = their_integers.clip(-7)
    assert np.mean(integers != their_integers) < 0.002


@pytest.mark.parametrize(
    ("algorithm", "bits", "granularity"),
    [
        ("min_max_uniform_quantize", 8, "CHANNELWISE"),
        ("min_max_uniform_quantize", 4, "TENSORWISE"),
        ("min_max_uniform_quantize", 4, "BLOCKWISE_32"),
        ("OCTAV", 8, "CHANNELWISE"),
        ("OCTAV", 4, "CHANNELWISE"),
        ("OCTAV", 4, "BLOCKWISE_32"),
        ("MSE", 8, "CHANNELWISE"),
        ("MSE", 4, "CHANNELWISE"),
        ("HADAMARD_ROTATION", 4, "CHANNELWISE"),
        ("DECOMPOSED_HADAMARD_ROTATION", 4, "CHANNELWISE"),
    ],
)
def test_an_algorithm_without_data_gives_aeqs_weights(dense, algorithm, bits, granularity):
    rule = aeq.rule(algorithm, bits, granularity)
    ours, theirs = dense.ours(rule), dense.theirs(rule)
    assert_same_weights(ours, theirs)
    assert graphs.op_names(graphs.load(ours)) == graphs.op_names(graphs.load(theirs))
    # Only LiteRT's runtime for language models has the custom op.
    if algorithm != "HADAMARD_ROTATION":
        # Doing without -8 costs the algorithms that clip up to 0.6 dB here.
        cost = 0.6 if stored_weights(ours)[0].min() != stored_weights(theirs)[0].min() else 0
        assert -0.1 - cost <= dense.snr(ours) - dense.snr(theirs) <= 0.1


def test_float_casting_gives_aeqs_results(dense):
    rule = aeq.rule("float_casting", 16, mode="weight_only")
    rule["op_config"]["weight_tensor_config"]["dtype"] = "FLOAT"
    results = [litert.run(path, [dense.unseen]) for path in (dense.ours(rule), dense.theirs(rule))]
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("granularity", ["CHANNELWISE", "BLOCKWISE_32"])
def test_oscar_gives_aeqs_weights_behind_a_multiply(dense, granularity):
    rule = aeq.rule("OSCAR", 4, granularity)
    ours, theirs = dense.ours(rule, *dense.data, "--no-refine"), dense.theirs(rule, True)
    assert graphs.op_names(graphs.load(ours)) == ["ADD", "MUL", "FULLY_CONNECTED"]
    assert_same_weights(ours, theirs)
    assert dense.snr(ours) == pytest.approx(dense.snr(theirs), abs=0.1)
    plain = dense.ours(aeq.rule("min_max_uniform_quantize", 4, granularity), name="plain")
    assert dense.snr(ours) > dense.snr(plain) + 2


def test_oscar_explains_its_multiply_and_needs_data_for_it(dense):
    recipe = dense.recipe(aeq.rule("OSCAR", 4))

    def steps(*arguments):
        plan = cli_json("explain", dense.model, "--recipe", recipe, *arguments, "--tensor", "fed")
        return json.dumps(plan["tensors"])

    assert "INSERT_MULTIPLY" in steps(*dense.data)
    assert "INSERT_MULTIPLY" not in steps()


@pytest.mark.parametrize("bits", [4, 8])
def test_recovery_finds_the_integers_again_and_refinement_leaves_them(tmp_path, bits):
    rng = np.random.default_rng(2)
    top = 2 ** (bits - 1) - 1
    integers = rng.integers(-top + 1, top - 1, (UNITS, DEPTH))
    scales = rng.uniform(0.001, 0.003, (UNITS, 1)).astype(np.float32)
    dense = Dense(tmp_path, integers * scales)
    rule = aeq.rule("dequantized_weight_recovery", bits)
    ours = dense.ours(rule, *dense.data)
    np.testing.assert_array_equal(stored_weights(ours)[0], integers)
    assert_same_weights(ours, dense.theirs(rule))


def test_recovery_refuses_weights_that_never_were_integers(dense):
    rule = aeq.rule("dequantized_weight_recovery", 4)
    out = dense.folder / "out.tflite"
    message = refusal("quantize", dense.model, "--recipe", dense.recipe(rule), "-o", out)
    assert "'weights'" in message and "no integers to recover" in message
    rule["op_config"]["skip_checks"] = True
    assert dense.snr(dense.ours(rule)) > 12


@pytest.mark.parametrize("granularity", ["CHANNELWISE", "BLOCKWISE_32"])
def test_gptq_has_aeqs_scales_and_no_more_error(dense, granularity):
    rule = aeq.rule("GPTQ", 4, granularity)
    ours, theirs = dense.ours(rule, *dense.data, "--no-refine"), dense.theirs(rule, True)
    np.testing.assert_array_equal(stored_weights(ours)[1], stored_weights(theirs)[1])
    nearest = dense.ours(rule, name="nearest")
    assert dense.snr(ours) > max(dense.snr(theirs), dense.snr(nearest) + 3)


@pytest.mark.parametrize("algorithm", ["OCTAV", "MSE", "OSCAR", "DECOMPOSED_HADAMARD_ROTATION"])
def test_refinement_keeps_an_algorithms_scales_and_rounds_better(dense, algorithm):
    rule = aeq.rule(algorithm, 4)
    plain = dense.ours(rule, *dense.data, "--no-refine", name="plain")
    refined = dense.ours(rule, *dense.data)
    np.testing.assert_array_equal(stored_weights(refined)[1], stored_weights(plain)[1])
    assert dense.snr(refined) > dense.snr(plain) + 1.5
