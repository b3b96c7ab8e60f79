"""Whole models through `quantize` and `explain`, judged in LiteRT."""

import json

import graphs
import litert
import numpy as np
import pytest
from product import (
    CORPUS,
    EXAMPLE,
    EXAMPLE_DATA,
    attempt,
    cli,
    cli_json,
    corpus_model,
    each_corpus_model,
    needs_corpus,
    refusal,
)

STATIC = ["--recipe", "static_wi8_ai8", "--data", EXAMPLE_DATA]


def top1(path, images, labels, kernels="xnnpack"):
    return 100 * np.mean(
        litert.run(path, [images], kernels)[0].reshape(len(labels), -1).argmax(1) == labels
    )


@needs_corpus
@pytest.mark.parametrize(
    ("name", "data", "scale"),
    [("cifar10_resnet8", "cifar10", 1), ("mnist_conv_fc", "mnist", 1 / 255)],
)
def test_static_int8_keeps_top1_at_a_third_of_the_size(tmp_path, name, data, scale):
    model, out = corpus_model(name), tmp_path / "out.tflite"
    archive = np.load(CORPUS / "data" / f"{data}.npz")
    images = archive["images"].astype(np.float32) * np.float32(scale)
    images = images.reshape(-1, *litert.ports(model)[0][0]["shape"][1:])
    np.save(tmp_path / "calibration.npy", images[:256])
    cli(
        "quantize",
        model,
        "--recipe",
        "static_wi8_ai8",
        "--data",
        tmp_path / "calibration.npy",
        "-o",
        out,
    )

    unseen = images[256:], archive["labels"][256:]
    assert top1(out, *unseen) >= top1(model, *unseen) - 0.7
    assert out.stat().st_size <= model.stat().st_size / 3


@pytest.mark.parametrize(
    ("recipe", "least_snr"),
    [
        ("static_wi8_ai8", 30),
        ("static_wi8_ai16", 40),
        ("dynamic_wi8_afp32", 35),
        ("weight_only_wi8_afp32", 40),
    ],
)
def test_the_example_runs_with_every_kernel_set(tmp_path, recipe, least_snr):
    out = tmp_path / "out.tflite"
    cli("quantize", EXAMPLE, "--recipe", recipe, "--data", EXAMPLE_DATA, "-o", out)
    images = np.load(EXAMPLE_DATA)["image"]
    expected = litert.run(EXAMPLE, [images])[0]
    for kernels in litert.KERNELS:
        assert litert.snr_db(expected, litert.run(out, [images], kernels)[0]) > least_snr, kernels


@each_corpus_model
@pytest.mark.parametrize("recipe", ["static_wi8_ai8", "dynamic_wi8_afp32", "weight_only_wi8_afp32"])
def test_every_corpus_model_quantizes_and_runs(tmp_path, model, recipe):
    rng = np.random.default_rng(0)
    ports = litert.ports(model)[0]
    inputs = [
        rng.uniform(0, 1 if port["dtype"] == np.float32 else 100, (4, *port["shape"])).astype(
            port["dtype"]
        )
        for port in ports
    ]
    # As real values, since --io float also changes inputs that came quantized.
    inputs = [
        litert.real(port, each).astype(np.float32) if port["quantization"][0] else each
        for port, each in zip(ports, inputs, strict=True)
    ]
    np.savez(tmp_path / "data.npz", *inputs)
    out = tmp_path / "out.tflite"
    settings = ["--recipe", recipe, "--data", tmp_path / "data.npz", "--io", "float"]
    cli("quantize", model, *settings, "-o", out)
    results = list(zip(litert.run(model, inputs), litert.run(out, inputs), strict=True))
    if model.stem.startswith("ssd_"):
        # On noise its scores nearly tie, so boxes and classes come in any order. test_passes.py
        # holds those on photos.
        results = results[2:]
    for expected, actual in results:
        # Shown noise, a segmenter answers with zeros, against which any error is large.
        assert litert.snr_db(expected, actual) > 8 or np.abs(expected - actual).max() < 0.01


def test_the_example_shows_a_requantize_and_a_copy():
    plan = cli_json("explain", EXAMPLE, *STATIC)
    steps = {tensor["name"]: tensor["instructions"] for tensor in plan["tensors"]}
    requantize = steps["mix/pool"][-1]
    assert requantize["transformation"] == "ADD_QUANTIZE"
    assert requantize["consumers"] == [{"op": 4, "operand": 2}]
    assert "CONCATENATION #4" in requantize["reason"] and "MAX_POOL_2D #2" in requantize["reason"]
    assert steps["mix/shared_bias"][0]["transformation"] == "DUPLICATE_TENSOR"
    assert [(op["rule"], op["scheme"]) for op in plan["ops"][1:3]] == [
        (0, "static w8a8"),
        (0, "static a8"),
    ]
    assert requantize["reason"] in cli("explain", EXAMPLE, *STATIC, "--tensor", "mix/pool")


@pytest.mark.parametrize("recipe", ["static_wi8_ai8", "static_wi8_ai16", "dynamic_wi8_afp32"])
@pytest.mark.parametrize("io", ["float", "int8", "uint8", "int16"])
def test_names_order_and_signatures_survive_every_io_type(tmp_path, recipe, io):
    rng, graph = np.random.default_rng(0), graphs.Graph()
    b, a = graph.input((1, 8), name="b"), graph.input((1, 8), name="a")
    weights = graph.constant(rng.normal(0, 0.3, (8, 8)), np.float32)
    z = graph.op(
        "FULLY_CONNECTED", [a, weights], (1, 8), graphs.options("FullyConnected"), name="z"
    )
    y = graph.op("ADD", [z, b], (1, 8), graphs.options("Add"), name="y")
    model = graph.finish(y, z, b, signature="main").save(tmp_path / "model.tflite")
    inputs = list(rng.uniform(-1, 1, (2, 64, 1, 8)).astype(np.float32))
    np.savez(tmp_path / "data.npz", b=inputs[0], a=inputs[1])
    out = tmp_path / "out.tflite"
    settings = ["--recipe", recipe, "--data", tmp_path / "data.npz", "--io", io]
    cli("quantize", model, *settings, "-o", out)

    sources, sinks = litert.ports(out)
    assert [port["name"] for port in sources + sinks] == ["b", "a", "y", "z", "b"]
    assert {port["dtype"] for port in sources + sinks} == {
        np.dtype(io.replace("float", "float32")).type
    }
    signature = graphs.load(out).signatureDefs[0]
    assert [(p.name, p.tensorIndex) for p in signature.inputs + signature.outputs] == [
        (port["name"].encode(), port["index"]) for port in sources + sinks
    ]
    for kernels in litert.KERNELS:
        for expected, actual in zip(
            litert.run(model, inputs), litert.run(out, inputs, kernels), strict=True
        ):
            assert litert.snr_db(expected, actual) > 33


@pytest.mark.parametrize("first", [[], ["--no-refine"]], ids=["refined", "plain"])
def test_the_fix_of_a_requantize_holds_after_refinement(tmp_path, first):
    step = cli_json("explain", EXAMPLE, *STATIC, *first, "--tensor", "mix/pool")["tensors"][0][
        "instructions"
    ][-1]
    assert step["fixes"][0].startswith("Pin 'stem/conv'")
    pin = {"tensor": "stem/conv", "scale": step["scale"], "zero_point": step["zero_point"]}
    recipe = tmp_path / "recipe.json"
    recipe.write_text(
        json.dumps({"rules": json.loads(cli("recipe", "static_wi8_ai8")), "pins": [pin]})
    )
    assert "0 requantizes" in cli(
        "quantize",
        EXAMPLE,
        "--recipe",
        recipe,
        "--data",
        EXAMPLE_DATA,
        "-o",
        tmp_path / "out.tflite",
    )


def test_the_bytes_do_not_depend_on_the_threads(tmp_path):
    for threads in (1, 2):
        cli(
            "quantize", EXAMPLE, *STATIC, "--threads", threads, "-o", tmp_path / f"{threads}.tflite"
        )
    assert (tmp_path / "1.tflite").read_bytes() == (tmp_path / "2.tflite").read_bytes()


def test_saved_statistics_give_the_same_file_and_other_ranges_without_a_run(tmp_path):
    cli("calibrate", EXAMPLE, "--data", EXAMPLE_DATA, "-o", tmp_path / "stats")
    saved = ["--recipe", "static_wi8_ai8", "--stats", tmp_path / "stats", "--no-refine"]
    cli("quantize", EXAMPLE, *saved, "-o", tmp_path / "saved.tflite")
    cli("quantize", EXAMPLE, *STATIC, "--no-refine", "-o", tmp_path / "run.tflite")
    assert (tmp_path / "saved.tflite").read_bytes() == (tmp_path / "run.tflite").read_bytes()

    def top(method):
        return cli_json("explain", EXAMPLE, *saved, "--ranges", method, "--tensor", "head/conv")[
            "tensors"
        ][0]["range"][1]

    assert 0.5 * top("minmax") < top("percentile") < top("minmax")


def test_bad_input_names_the_file_and_writes_nothing(tmp_path):
    out = tmp_path / "out.tflite"
    cut, recipe, data = tmp_path / "cut.tflite", tmp_path / "recipe.json", tmp_path / "data.npy"
    cut.write_bytes(EXAMPLE.read_bytes()[:5000])
    recipe.write_text('[{"regex": ".*"}]')
    np.save(data, np.zeros((4, 9, 9, 1), np.float32))
    for arguments, message in [
        ([tmp_path / "none.tflite", *STATIC], "none.tflite: cannot be read"),
        ([cut, *STATIC], "cut.tflite: is damaged or cut short"),
        ([EXAMPLE_DATA, *STATIC], "digits.npz: is a zip archive"),
        ([EXAMPLE, "--recipe", recipe], 'recipe.json: line 1: "operation" is missing'),
        ([EXAMPLE, "--recipe", "static_wi8_ai8"], "digits.tflite: integer activations need ranges"),
        ([EXAMPLE, "--recipe", "static_wi8_ai8", "--data", data], "data.npy: "),
    ]:
        assert message in refusal("quantize", *arguments, "-o", out)
    assert sorted(tmp_path.iterdir()) == [cut, data, recipe]
    assert "out.tflite: cannot be written" in refusal(
        "quantize", EXAMPLE, *STATIC, "-o", tmp_path / "no" / "out.tflite"
    )
    assert attempt("quantize", EXAMPLE, *STATIC).returncode == 2


def test_an_input_is_never_overwritten(tmp_path):
    model = tmp_path / "model.tflite"
    model.write_bytes(EXAMPLE.read_bytes())
    (tmp_path / "link.tflite").symlink_to(model)
    assert "is one of the inputs" in refusal(
        "quantize", model, *STATIC, "-o", tmp_path / "link.tflite"
    )
    assert model.read_bytes() == EXAMPLE.read_bytes()
