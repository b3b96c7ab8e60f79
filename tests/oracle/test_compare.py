"""The compare command on a pair made by AI Edge Quantizer, against NumPy on LiteRT's outputs."""

import csv
import io

import graphs
import litert
import numpy as np
import pytest
from graphs import Graph, options
from product import cli, cli_json, refusal


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """x feeds the sibling layers `left` and `right`; `scores` reads their sum."""
    folder = tmp_path_factory.mktemp("pair")
    rng = np.random.default_rng(0)
    graph = Graph()

    def dense(x, name, units):
        weights = graph.constant(rng.standard_normal((units, 32)) / 6, np.float32)
        return graph.op(
            "FULLY_CONNECTED", [x, weights, -1], [1, units], options("FullyConnected"), name=name
        )

    x = graph.input([1, 32], name="x")
    total = graph.op(
        "ADD", [dense(x, "left", 32), dense(x, "right", 32)], [1, 32], options("Add"), name="sum"
    )
    original = graph.finish(dense(total, "scores", 10), signature="main").save(
        folder / "float.tflite"
    )
    inputs = rng.standard_normal((200, 1, 32), np.float32)
    labels = litert.run(original, [inputs + rng.standard_normal(inputs.shape) / 2])[0].argmax(2)[
        :, 0
    ]
    np.savez(folder / "data.npz", x=inputs, labels=labels)

    def quantize():
        from ai_edge_quantizer import quantizer, recipe

        peer = quantizer.Quantizer(str(original), recipe.static_wi8_ai8())
        return bytes(
            peer.quantize(
                peer.calibrate({"main": [{"x": 2 * each} for each in inputs]})
            ).quantized_model
        )

    (folder / "int8.tflite").write_bytes(litert.isolated(quantize))
    return original, folder / "int8.tflite", "--data", folder / "data.npz"


def test_output_figures(pair):
    original, quantized, _, data = pair
    inputs, labels = np.load(data).values()
    expected, actual = (
        litert.run(path, [inputs], "reference")[0][:, 0] for path in (original, quantized)
    )
    report = cli_json("compare", *pair)
    (output,) = report["outputs"]
    error = expected - actual
    each = [litert.snr_db(a, b) for a, b in zip(expected, actual, strict=True)]
    scale = litert.ports(quantized)[1][0]["quantization"][0]
    assert report["snr_db"] == pytest.approx(litert.snr_db(expected, actual), abs=0.01)
    assert output["mse"] == pytest.approx(np.mean(error**2), 1e-3)
    assert output["largest_error"] == pytest.approx(np.abs(error).max(), 1e-3)
    assert output["rmse_over_scale"] == pytest.approx(np.sqrt(np.mean(error**2)) / scale, 1e-3)
    cosine = np.vdot(expected, actual) / np.linalg.norm(expected) / np.linalg.norm(actual)
    assert output["cosine"] == pytest.approx(cosine, abs=1e-6)
    assert output["median_snr_db"] == pytest.approx(np.median(each), abs=0.1)
    assert output["worst_sample"] == f"{data}[{np.argmin(each)}]"
    assert report["float_top1"] == np.mean(expected.argmax(1) == labels)
    assert report["top1"] == np.mean(actual.argmax(1) == labels)
    assert report["agreement"] == np.mean(actual.argmax(1) == expected.argmax(1))
    assert cli_json("compare", *pair, "--outputs-only") == report | {"tensors": [], "ops": []}
    assert cli_json("compare", *pair, "--threads", 1) == report


def test_an_op_s_own_error_is_told_from_what_it_inherits(pair, tmp_path):
    model = graphs.load(pair[1])
    weights = model.subgraphs[0].tensors[model.subgraphs[0].operators[1].inputs[1]]
    weights.quantization.scale = weights.quantization.scale * 1.5
    damaged = graphs.save(model, tmp_path / "damaged.tflite")
    ops = cli_json("compare", pair[0], damaged, *pair[2:])["ops"]
    assert [op["own"]["snr_db"] < 15 for op in ops] == [False, True, False, False]
    assert [op["total"]["snr_db"] < 15 for op in ops] == [False, True, True, True]


def test_ops_are_matched_without_names_and_in_another_order(pair, tmp_path):
    model = graphs.load(pair[1])
    for tensor in model.subgraphs[0].tensors:
        tensor.name = ""
    model.signatureDefs = []
    model.subgraphs[0].operators[:2] = model.subgraphs[0].operators[1::-1]
    report = cli_json("compare", pair[0], graphs.save(model, tmp_path / "bare.tflite"), *pair[2:])
    assert [op["reference_index"] for op in report["ops"]] == [1, 0, 2, 3]
    snr_db = [
        [each["snr_db"] for each in r["tensors"]] for r in (report, cli_json("compare", *pair))
    ]
    assert snr_db[0] == snr_db[1]


def test_csv_has_the_figures_of_json(pair):
    rows = list(csv.DictReader(io.StringIO(cli("compare", *pair, "--csv"))))
    tensors = {row["name"]: float(row["mse"]) for row in rows if row["kind"] == "tensor"}
    assert tensors == {each["name"]: each["mse"] for each in cli_json("compare", *pair)["tensors"]}
    assert set(tensors) == {"x", "left", "right", "sum", "scores"}


def test_an_unrelated_model_is_refused(pair, tmp_path):
    graph = Graph()
    other = graph.finish(graph.op("RELU", [graph.input([1, 32])], [1, 32])).save(tmp_path / "other")
    message = refusal("compare", pair[0], other, *pair[2:])
    assert str(other) in message and "1x32" in message and "1x10" in message
