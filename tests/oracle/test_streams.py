"""Models that pass their state out and back in, judged on their own state."""

import graphs
import litert
import numpy as np
import parts
import pytest
import speech
from product import attempt, cli, cli_json, corpus_model, needs_corpus, refusal

STATIC = ["--recipe", "static_wi8_ai8"]
FEED = ["--feed", "carried=kept"]
WIDTH = 16


class Stream:
    """A leaky integrator under a TANH, whose first cell gains 1 at every step."""

    def __init__(self, folder, growth=1):
        self.model, self.out, self.data = folder / "m.tflite", folder / "q.tflite", folder / "seen"
        g = graphs.Graph()
        x, state = g.input((1, WIDTH), name="x"), g.input((1, WIDTH), name="kept")
        first = np.arange(WIDTH) == 0
        leak = g.constant(np.where(first & bool(growth), 1, 0.75), np.float32)
        weights = parts.normal(0, WIDTH, WIDTH, deviation=0.1) * ~first[:, None]
        drive = parts.dense(g, x, weights, g.constant(first * growth, np.float32))
        leaked = parts.same_shape(g, "MUL", [state, leak], graphs.options("Mul"))
        cell = parts.add(g, leaked, drive, name="carried")
        y = parts.dense(
            g, parts.same_shape(g, "TANH", [cell]), parts.normal(1, WIDTH, WIDTH), name="y"
        )
        g.finish(y, cell).save(self.model)
        self.data.mkdir()
        for seed in range(5):
            np.save(self.data / f"{seed}.npy", parts.normal(10 + seed, 200, 1, WIDTH))
        self.unseen = parts.normal(99, 1000, 1, WIDTH)

    def quantize(self, *more):
        result = attempt("quantize", self.model, "--data", self.data, *more, "-o", self.out)
        assert result.returncode == 0, result.stderr
        return result.stderr

    def snr_db(self, kernels="xnnpack"):
        expected = litert.stream(self.model, self.unseen)
        return litert.snr_db(expected, litert.stream(self.out, self.unseen, kernels))

    def state_step(self):
        return litert.ports(self.out)[0][1]["quantization"][0]


@pytest.mark.parametrize("kernels", ["xnnpack", "builtin"])
def test_growing_state_is_reported_and_limited_by_the_other_output(tmp_path, kernels):
    stream = Stream(tmp_path)
    assert "'carried' grows with time" in stream.quantize(*STATIC, *FEED)
    assert stream.state_step() < 8 / 255
    assert stream.snr_db(kernels) > 25
    types = {tensor.type for tensor in graphs.load(stream.out).subgraphs[0].tensors}
    assert graphs.TYPE.INT16 not in types and not parts.float_ops(stream.out)


def test_steady_state_is_neither(tmp_path):
    stream = Stream(tmp_path, growth=0)
    assert "grows" not in stream.quantize(*STATIC, *FEED)
    assert "limits" not in cli(
        "explain", stream.model, *STATIC, "--data", stream.data, *FEED, "--tensor", "kept"
    )
    assert stream.snr_db() > 25


def test_a_pin_on_the_state_is_kept_and_bounds_what_follows(tmp_path):
    stream = Stream(tmp_path)
    recipe = parts.recipe(tmp_path / "r.json", pins=[{"tensor": "kept", "min": -5, "max": 5}])
    stream.quantize("--recipe", recipe, *FEED)
    assert stream.state_step() == pytest.approx(10 / 255)
    assert stream.snr_db() > 20


def test_a_feed_is_suggested_when_the_state_is_missing_or_constant(tmp_path):
    stream = Stream(tmp_path, growth=0)
    arguments = ["quantize", stream.model, *STATIC, "--data", stream.data, "-o", stream.out]
    assert "add --feed carried=kept" in refusal(*arguments)
    stream.data = tmp_path / "zeros.npz"
    np.savez(stream.data, x=stream.unseen, kept=np.zeros_like(stream.unseen))
    warning = stream.quantize(*STATIC)
    assert "'kept' looks like state" in warning and "--feed carried=kept" in warning


def test_compare_follows_the_error_through_time(tmp_path):
    stream = Stream(tmp_path)
    stream.quantize(*STATIC, *FEED)
    unseen = np.concatenate([stream.unseen[:100], 30 * stream.unseen[100:200]])
    np.save(tmp_path / "unseen.npy", unseen)
    arguments = ["compare", stream.model, stream.out, "--data", tmp_path / "unseen.npy", *FEED]
    report = cli_json(*arguments)
    y, state = report["outputs"]
    assert state["role"] == "state" and state["snr_db"] < y["snr_db"] == report["snr_db"]
    expected, actual = (litert.stream(path, unseen) for path in (stream.model, stream.out))
    judged = [litert.snr_db(expected[i : i + 2], actual[i : i + 2]) for i in range(0, 200, 2)]
    ours = [period["snr_db"] for period in y["over_time"]]
    assert np.median(np.abs(np.subtract(ours, judged))) < 1
    assert min(ours[:50]) > max(ours[55:])
    assert "SNR of y against time" in cli(*arguments)


def test_tune_counts_an_error_that_only_the_state_carries_on(tmp_path):
    g = graphs.Graph()
    x, state = g.input((1, WIDTH), name="x"), g.input((1, WIDTH), name="kept")
    y = parts.add(g, x, state, name="y")
    cell = parts.dense(g, x, parts.normal(0, WIDTH, WIDTH), name="carried")
    model = g.finish(y, cell).save(tmp_path / "m.tflite")
    np.save(tmp_path / "x.npy", parts.normal(1, 200, 1, WIDTH))
    arguments = [model, *STATIC, "--data", tmp_path / "x.npy", *FEED, "--min-snr", 30]
    report = cli_json("tune", *arguments, "-o", tmp_path / "q.tflite")
    unseen = parts.normal(2, 200, 1, WIDTH)
    expected, actual = (litert.stream(path, unseen) for path in (model, tmp_path / "q.tflite"))
    assert litert.snr_db(expected, actual) > 27
    (row,) = (each for each in report["ops"] if each["type"] == "FULLY_CONNECTED")
    assert (
        10 < min(option["snr_db"] for option in row["options"] if option["scheme"] != "float") < 30
    )


def test_gates_behind_a_split_and_a_bias_get_only_what_they_tell_apart(tmp_path):
    g = graphs.Graph()
    x = g.input((1, WIDTH))
    wide = parts.normal(0, 2 * WIDTH, WIDTH) * np.float32([[100]] + [[0.3]] * (2 * WIDTH - 1))
    gates = parts.add(g, parts.dense(g, x, wide), g.constant(parts.normal(1, 2 * WIDTH)))
    halves = [g.tensor((1, WIDTH)), g.tensor((1, WIDTH))]
    g.add_op(
        "SPLIT", [g.constant(1, np.int32), gates], halves, graphs.options("Split", numSplits=2)
    )
    ends = [
        parts.same_shape(g, op, [y]) for op, y in zip(("LOGISTIC", "TANH"), halves, strict=True)
    ]
    model = g.finish(*ends).save(tmp_path / "m.tflite")
    out = parts.quantized(model, [parts.normal(2, 200, 1, WIDTH)])
    assert (
        max(
            parts.parameters(each)[0]
            for each in graphs.load(out).subgraphs[0].tensors
            if each.type == graphs.TYPE.INT8
        )
        < 4
    )
    assert graphs.op_names(graphs.load(out)) == graphs.op_names(graphs.load(model))
    parts.assert_close(model, out, [parts.normal(3, 200, 1, WIDTH)], 25)
    report = cli_json("compare", model, out, "--data", model.with_suffix(".npz"))
    assert min(op["own"]["snr_db"] for op in report["ops"]) > 15


@needs_corpus
def test_dtln_cleans_speech_as_well_in_int8(tmp_path):
    model, out = corpus_model("dtln_1"), tmp_path / "int8.tflite"
    for seed in range(6):
        _, noisy = speech.recording(seed, 5, speech.SENTENCES[:6], 5 * (seed % 3))
        np.save(tmp_path / f"{seed}.npy", speech.frames(noisy))
    arguments = ["quantize", model, *STATIC, "--data", tmp_path, "-o", out]
    assert "--feed Identity_1=input_3" in refusal(*arguments)
    assert "43 integer" in cli(*arguments, "--feed", "Identity_1=input_3")
    assert graphs.TYPE.INT16 not in {each.type for each in graphs.load(out).subgraphs[0].tensors}
    for seed, snr_db in enumerate((5, 10, 0), 100):
        clean, noisy = speech.recording(seed, 30, speech.SENTENCES[6:], snr_db)
        in_float, in_int8 = (
            speech.sdr_db(clean, noisy, litert.stream(path, speech.frames(noisy)))
            for path in (model, out)
        )
        print(snr_db, in_float, in_int8)
        assert in_float > snr_db + 1 and in_int8 > in_float - 0.5
