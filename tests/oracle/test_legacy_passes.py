"""The passes uint8-to-int8 and dequantize, before and after in LiteRT."""

import zipfile

import aeq
import graphs
import litert
import numpy as np
import pytest
from graphs import TYPE, Graph, options, quantization
from parts import (
    assert_close,
    float_ops,
    normal,
    optimized,
    photos,
    quantized,
    same_shape,
)
from product import EXAMPLE, EXAMPLE_DATA, cli, corpus_model, needs_corpus, refusal

X = [normal(1, 16, 1, 6)]
BIAS = np.random.default_rng(2).integers(-8, 8, (5, 6))[:, 0] * 300


def legacy_model(path, tail=None):
    """A uint8 dense layer whose range is its RELU6, joined to its input at another scale."""
    g = Graph()

    def unsigned(scale, zero_point):
        return {"dtype": np.uint8, "quantization": quantization(scale, zero_point)}

    x = g.input([1, 6], name="x", **unsigned(0.02, 120))
    levels = np.random.default_rng(11).integers(0, 256, (5, 6))
    weights = g.constant(levels, **unsigned(0.01, 100))
    bias = g.constant(BIAS, np.int32, quantization=quantization(0.0002))
    table = options("FullyConnected")
    y = g.op("FULLY_CONNECTED", [x, weights, bias], [1, 5], table, **unsigned(6 / 255, 0))
    table = options("Concatenation", axis=1)
    joined = g.op("CONCATENATION", [x, y], [1, 11], table, name="y", **unsigned(0.035, 75))
    if tail:
        joined = same_shape(g, tail, [joined], **unsigned(0.035, 75))
    return g.finish(joined, signature="run").save(path)


def arithmetic_types(path):
    model = graphs.load(path)
    graph = model.subgraphs[0]
    computing = [op for op in graph.operators if "QUANTIZE" not in graphs.op_name(model, op)]
    return {graph.tensors[op.outputs[0]].type for op in computing}


def port_types(path):
    return {port["dtype"] for side in litert.ports(path) for port in side}


@pytest.mark.parametrize(
    ("io", "dtype"),
    [(None, np.uint8), ("int8", np.int8), ("float", np.float32), ("int16", np.int16)],
)
@pytest.mark.parametrize("command", ["optimize", "quantize"])
def test_uint8_becomes_int8_with_the_ports_that_were_asked_for(tmp_path, command, io, dtype):
    path, more = legacy_model(tmp_path / "model.tflite"), ["--io", io] if io else []
    if command == "optimize":
        out, _ = optimized(path, "uint8-to-int8", more=more)
    else:
        out = quantized(path, None, *more)
    assert (arithmetic_types(out), port_types(out)) == ({TYPE.INT8}, {dtype})
    assert [side[0]["name"] for side in litert.ports(out)] == ["x", "y"]
    # On the old input's grid, which a wider input no longer rounds and clips to.
    inputs = np.clip(np.rint(X[0] / 0.02), -120, 135).astype(np.float32) * np.float32(0.02)
    assert_close(path, out, [inputs], 38, litert.KERNELS)


def test_uint8_to_int8_leaves_an_op_without_an_int8_kernel(tmp_path):
    out, report = optimized(legacy_model(tmp_path / "model.tflite", "Vendor"), "uint8-to-int8")
    assert "2 changes, 1 left alone" in report
    graph = graphs.load(out).subgraphs[0]
    assert graph.tensors[graph.operators[-1].inputs[0]].type == TYPE.UINT8


@pytest.mark.parametrize("recipe", ["dynamic_wi8_afp32", "static_wi8_ai16"])
def test_other_recipes_leave_uint8_ops_their_parameters(tmp_path, recipe):
    path = legacy_model(tmp_path / "model.tflite")
    out = quantized(path, recipe=recipe)
    assert arithmetic_types(out) == {TYPE.UINT8}
    assert_close(path, out, X, np.inf, ["builtin"])


def test_dequantize_restores_the_activation_that_a_range_implied(tmp_path):
    path = legacy_model(tmp_path / "model.tflite")
    out, _ = optimized(path, "dequantize")
    assert (arithmetic_types(out), port_types(out)) == ({TYPE.FLOAT32}, {np.float32})
    assert_close(path, out, [np.clip(X[0], -2.4, 2.7)], 33)


def test_a_dequantized_model_can_be_quantized_anew(tmp_path):
    first = tmp_path / "first.tflite"
    settings = ["--recipe", "static_wi8_ai8", "--data", EXAMPLE_DATA, "--io", "float"]
    cli("quantize", EXAMPLE, *settings, "-o", first)
    images = [np.load(EXAMPLE_DATA)["image"]]
    again = quantized(optimized(first, "dequantize")[0], images, recipe="static_wi8_ai16")
    assert (port_types(again), float_ops(again)) == ({np.int16}, [])
    assert_close(EXAMPLE, again, images, 30)


def test_one_op_can_be_redone_while_the_others_keep_their_parameters(tmp_path):
    first, opened = tmp_path / "first.tflite", tmp_path / "opened.tflite"
    cli("quantize", EXAMPLE, "--recipe", "static_wi8_ai8", "--data", EXAMPLE_DATA, "-o", first)
    index = graphs.op_names(graphs.load(first)).index("FULLY_CONNECTED")
    cli("optimize", first, "--pass", "dequantize", "--op", index, "-o", opened)
    images = [np.load(EXAMPLE_DATA)["image"]]
    assert float_ops(opened) == ["FULLY_CONNECTED"]
    assert_close(first, opened, images, 35)

    narrow = aeq.rule("min_max_uniform_quantize", 4, mode="static")
    again = quantized(opened, recipe=aeq.write_recipe(tmp_path / "narrow.json", narrow))
    assert graphs.op_names(graphs.load(again)) == graphs.op_names(graphs.load(first))
    before, after = (operands_by_op(path) for path in (first, again))
    assert after.pop(index)[1][0] == TYPE.INT4
    assert after == before[:index] + before[index + 1 :]
    assert_close(first, again, images, 15)
    assert "no op 99" in refusal(
        "optimize", first, "--pass", "dequantize", "--op", "0:99", "-o", opened
    )


def operands_by_op(path):
    model = graphs.load(path)
    graph = model.subgraphs[0]

    def described(tensor):
        scales = tensor.quantization and tensor.quantization.scale
        return (
            tensor.type,
            np.array(scales).tolist(),
            graphs.buffer_bytes(model, tensor.buffer, path),
        )

    return [[described(graph.tensors[i]) for i in op.inputs if i >= 0] for op in graph.operators]


def test_dequantize_leaves_a_model_with_an_unknown_integer_op(tmp_path):
    out, report = optimized(legacy_model(tmp_path / "model.tflite", "Vendor"), "dequantize")
    assert arithmetic_types(out) == {TYPE.UINT8}
    assert "Vendor #2 stays" in report


@needs_corpus
def test_a_legacy_mobilenet_stays_within_16_steps_and_keeps_its_labels(tmp_path):
    model, out = corpus_model("mobilenet_v1_025_224_uint8"), tmp_path / "out.tflite"
    cli("optimize", model, "--pass", "uint8-to-int8", "-o", out)
    assert arithmetic_types(out) == {TYPE.INT8}
    with zipfile.ZipFile(model) as before, zipfile.ZipFile(out) as after:
        assert [after.read(name) for name in before.namelist()] == [
            before.read(name) for name in before.namelist()
        ]
    images = [photos(224)]
    for kernels in ("xnnpack", "builtin"):
        theirs, ours = (litert.run(each, images, kernels, False)[0] for each in (model, out))
        assert np.abs(theirs.astype(int) - ours).max() <= 16


@needs_corpus
def test_a_legacy_detector_finds_the_same_objects(tmp_path):
    model, out = corpus_model("ssd_mobilenet_v1_uint8"), tmp_path / "out.tflite"
    assert "TFLite_Detection_PostProcess" in cli(
        "optimize", model, "--pass", "uint8-to-int8", "-o", out
    )
    theirs, ours = (
        [result[:, 0, 0] for result in litert.run(each, [photos(300, 8)])[:3]]
        for each in (model, out)
    )
    assert np.array_equal(theirs[1], ours[1])
    np.testing.assert_allclose(ours[0], theirs[0], atol=0.05)
    np.testing.assert_allclose(ours[2], theirs[2], atol=0.05)
