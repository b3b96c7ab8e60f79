"""Models that bring their own parameters become integer ones without data."""

import graphs
import litert
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from graphs import TYPE, Graph, filled, options, quantization
from parts import (
    add,
    assert_close,
    dense,
    dequantizer,
    float_ops,
    normal,
    parameters,
    quantized,
    quantizer,
    recipe,
    same_shape,
)
from product import attempt, cli, refusal

X = [normal(1, 32, 1, 8)]
LEVELS = np.random.default_rng(2).integers(-100, 101, (8, 8))
SCALES = np.linspace(0.003, 0.006, 8, dtype=np.float32)


def pair(g, x, scale, zero_point=0, **fields):
    return dequantizer(g, quantizer(g, x, scale, zero_point), **fields)


def unsigned_pair(g, x, scale, zero_point=0, **fields):
    return dequantizer(g, quantizer(g, x, scale, zero_point + 128, np.uint8), **fields)


def fake_quant(g, x, scale, zero_point=0, bits=8, **fields):
    low = -(2 ** (bits - 1)) - zero_point
    table = options("FakeQuant", min=scale * low, max=scale * (low + 2**bits - 1), numBits=bits)
    return same_shape(g, "FAKE_QUANT", [x], table, **fields)


def trained_weights(g):
    return dequantizer(g, g.constant(LEVELS, np.int8, quantization=quantization(SCALES)))


def two_layers(g, mark):
    """The first layer's range is its only RELU6."""
    x = mark(g, g.input([1, 8], name="x"), 0.03, 5)
    hidden = dense(g, x, trained_weights(g), g.constant(normal(3, 8)))
    hidden = mark(g, hidden, 6 / 255, -128)
    y = dense(g, hidden, mark(g, g.constant(normal(4, 4, 8, deviation=0.3)), 0.01))
    return g.finish(mark(g, y, 0.04, -10, name="y"), signature="run")


@pytest.mark.parametrize("io", ["int8", "float"])
@pytest.mark.parametrize("mark", [pair, unsigned_pair, fake_quant])
def test_trained_parameters_are_kept_and_no_data_is_needed(tmp_path, mark, io):
    path = two_layers(Graph(), mark).save(tmp_path / "model.tflite")
    out = quantized(path, None, "--io", io)
    model = graphs.load(out)
    layers = ["FULLY_CONNECTED"] * 2
    assert graphs.op_names(model) == (
        layers if io == "int8" else ["QUANTIZE", *layers, "DEQUANTIZE"]
    )
    graph = model.subgraphs[0]
    first, second = [op for op in graph.operators if len(op.inputs) == 3]
    found = [parameters(graph.tensors[i]) for i in (first.inputs[0], *second.inputs[:2])]
    found.append(parameters(graph.tensors[second.outputs[0]]))
    expected = [(0.03, 5), (6 / 255, -128), (0.01, 0), (0.04, -10)]
    np.testing.assert_allclose(found, expected, rtol=1e-6)
    weights = graph.tensors[first.inputs[1]]
    assert np.array_equal(weights.quantization.scale, SCALES)
    assert graphs.buffer_bytes(model, weights.buffer, out) == LEVELS.astype(np.int8).tobytes()
    assert [side[0]["name"] for side in litert.ports(out)] == ["x", "y"]
    assert_close(path, out, X, 38, litert.KERNELS)


def test_weights_whose_quantizers_have_no_shape_are_found(tmp_path):
    g = two_layers(Graph(), unsigned_pair)
    for tensor in g.subgraph.tensors:
        if list(tensor.shape) == [4, 8] and not tensor.buffer:
            tensor.shape = []
    path = g.save(tmp_path / "model.tflite")
    out = quantized(path)
    assert float_ops(out) == []
    assert_close(path, out, X, 38)


def test_data_does_not_change_trained_parameters(tmp_path):
    path = two_layers(Graph(), pair).save(tmp_path / "model.tflite")

    def scales(out):
        return [list(each.quantization.scale) for each in graphs.load(out).subgraphs[0].tensors]

    assert scales(quantized(path)) == scales(quantized(path, [X[0] / 10]))


def test_a_recipe_without_integer_activations_leaves_the_quantizers(tmp_path):
    path = two_layers(Graph(), pair).save(tmp_path / "model.tflite")
    out = quantized(path, recipe="weight_only_wi8_afp32")
    assert graphs.op_names(graphs.load(out)).count("QUANTIZE") == 3
    assert_close(path, out, X, 60)


def test_an_output_with_one_quantized_twin_returns_the_twin(tmp_path):
    g = Graph()
    y = dense(g, pair(g, g.input([1, 8]), 0.03), trained_weights(g), name="y")
    g.finish(y, pair(g, same_shape(g, "ABS", [pair(g, y, 0.05, 7)]), 0.03, -128))
    path = g.save(tmp_path / "model.tflite")
    out = quantized(path)
    assert litert.ports(out)[1][0]["quantization"] == (np.float32(0.05), 7)
    assert graphs.op_names(graphs.load(out)) == ["FULLY_CONNECTED", "ABS"]
    assert_close(path, out, X, 30)


def test_a_tensor_and_its_twin_stay_two_outputs(tmp_path):
    g = Graph()
    y = dense(g, pair(g, g.input([1, 8]), 0.03), trained_weights(g), name="y")
    path = g.finish(y, pair(g, y, 0.05, name="twin")).save(tmp_path / "model.tflite")
    out = quantized(path)
    assert [port["name"] for port in litert.ports(out)[1]] == ["y", "twin"]
    assert_close(path, out, X, 30)


def with_gaps(path):
    """Neither the sum nor the concatenation has parameters."""
    g = Graph()
    x = pair(g, g.input([1, 8]), 0.03)
    y = pair(g, dense(g, x, trained_weights(g)), 0.04)
    table = options("Concatenation", axis=1)
    joined = g.op("CONCATENATION", [add(g, x, y), y], [1, 16], table)
    return g.finish(same_shape(g, "LOGISTIC", [joined])).save(path)


def test_missing_ranges_are_inferred_and_a_bare_concatenation_is_reported(tmp_path):
    path, out = with_gaps(tmp_path / "model.tflite"), tmp_path / "out.tflite"
    result = attempt("quantize", path, "--recipe", "static_wi8_ai8", "-o", out)
    assert "CONCATENATION #7 has trained parameters on its operands and none" in result.stderr
    assert float_ops(out) == []
    assert_close(path, out, X, 35)


def test_without_inference_those_ops_stay_float(tmp_path):
    path = with_gaps(tmp_path / "model.tflite")
    out = quantized(path, recipe=recipe(tmp_path / "recipe.json", infer_ranges=False))
    assert float_ops(out) == ["ADD", "CONCATENATION", "LOGISTIC"]
    assert_close(path, out, X, 45)


@pytest.mark.parametrize("mark", [pair, fake_quant])
def test_a_quantizer_that_only_feeds_another_is_reported_and_obeyed(tmp_path, mark):
    g = Graph()
    y = dense(g, mark(g, mark(g, g.input([1, 8]), 0.005), 0.03), trained_weights(g))
    path, out = g.finish(mark(g, y, 0.01)).save(tmp_path / "model.tflite"), tmp_path / "out.tflite"
    result = attempt("quantize", path, "--recipe", "static_wi8_ai8", "-o", out)
    assert result.stderr.count("is another one") == 1
    assert_close(path, out, X, 28)


def test_a_four_bit_activation_quantizer_stays(tmp_path):
    g = Graph()
    y = dense(g, fake_quant(g, g.input([1, 8]), 0.3, bits=4), trained_weights(g))
    path = g.finish(pair(g, y, 0.04)).save(tmp_path / "model.tflite")
    out = quantized(path, None, "--io", "float")
    assert float_ops(out) == ["FAKE_QUANT"]
    assert_close(path, out, X, 28)


def test_a_trained_input_quantizer_beats_the_recipe(tmp_path):
    path = two_layers(Graph(), pair).save(tmp_path / "model.tflite")
    settings = recipe(tmp_path / "recipe.json", input_ranges=[{"min": -1, "max": 1}])
    assert litert.ports(quantized(path, recipe=settings))[0][0]["quantization"][1] == 5
    assert "holds a trained one" in cli("explain", path, "--recipe", settings)


@pytest.mark.parametrize("complete", [True, False])
def test_stored_ranges_replace_data_if_they_are_complete(tmp_path, complete):
    def stored(low, high):
        return filled(fb.QuantizationParametersT(), min=[low], max=[high])

    g = Graph()
    y = dense(g, g.input([1, 8], quantization=stored(-4, 4)), normal(5, 8, 8, deviation=0.3))
    g[y].quantization = stored(-5.1, 5.1) if complete else None
    path = g.finish(y).save(tmp_path / "model.tflite")
    if not complete:
        arguments = ["--recipe", "static_wi8_ai8", "-o", tmp_path / "out.tflite"]
        assert "calibration data" in refusal("quantize", path, *arguments)
        return
    out = quantized(path)
    assert litert.ports(out)[1][0]["quantization"][0] == pytest.approx(0.04)
    assert_close(path, out, X, 30)


def test_integer_ops_keep_their_parameters_around_a_float_one(tmp_path):
    g = Graph()

    def integer(kind, x, scale, zero_point):
        return same_shape(g, kind, [x], dtype=np.int8, quantization=quantization(scale, zero_point))

    x = integer("TANH", g.input([1, 8], np.int8, quantization=quantization(0.03)), 1 / 128, 0)
    y = quantizer(g, dense(g, dequantizer(g, x), normal(6, 8, 8, deviation=0.3)), 0.02, 3)
    path = g.finish(integer("LOGISTIC", y, 1 / 256, -128)).save(tmp_path / "model.tflite")
    out = quantized(path)
    model = graphs.load(out)
    assert graphs.op_names(model) == ["TANH", "FULLY_CONNECTED", "LOGISTIC"]
    last = model.subgraphs[0].tensors[model.subgraphs[0].operators[2].inputs[0]]
    assert (last.type, parameters(last)) == (TYPE.INT8, (np.float32(0.02), 3))
    assert_close(path, out, X, 40)
