"""`tune`, with what it writes judged in LiteRT."""

import json

import aeq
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
    needs_corpus,
    refusal,
)

MIN_MAX = "min_max_uniform_quantize"
SETTINGS = [EXAMPLE, "--recipe", "static_wi8_ai8", "--data", EXAMPLE_DATA, "--io", "float"]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.tflite"


def snr(path, model=EXAMPLE, images=None):
    images = np.load(EXAMPLE_DATA)["image"] if images is None else images
    return litert.snr_db(litert.run(model, [images])[0], litert.run(path, [images])[0])


def test_a_size_limit_is_kept_and_the_recipe_gives_the_same_file(tmp_path, out):
    again, recipe = tmp_path / "again.tflite", tmp_path / "recipe.json"
    cli("quantize", *SETTINGS, "-o", again)
    limit = again.stat().st_size * 9 // 10
    report = cli_json("tune", *SETTINGS, "--max-bytes", limit, "-o", out, "--save-recipe", recipe)
    assert limit * 0.8 < report["bytes"] == out.stat().st_size <= limit
    assert snr(out) >= report["snr_db"] - 1

    sizes = [point["bytes"] for point in report["front"]]
    foretold = [point["foretold_snr_db"] or np.inf for point in report["front"]]
    assert len(sizes) > 5 and sizes == sorted(sizes) and foretold == sorted(foretold)
    cli("quantize", EXAMPLE, "--recipe", recipe, *SETTINGS[3:], "-o", again)
    assert again.read_bytes() == out.read_bytes()


def test_a_higher_least_snr_takes_a_larger_file(out):
    sizes = []
    for least in (25, 50):
        cli("tune", *SETTINGS, "--min-snr", least, "-o", out)
        assert snr(out) > least - 0.5
        sizes.append(out.stat().st_size)
    assert sizes[0] < sizes[1] < EXAMPLE.stat().st_size


def test_the_layer_that_matters_keeps_its_bits(tmp_path, out):
    rng, graph = np.random.default_rng(0), graphs.Graph()
    x, table = graph.input((4, 64)), graphs.options("FullyConnected")
    faint, loud = (
        graph.op(
            "FULLY_CONNECTED",
            [x, graph.constant(rng.normal(0, size, (64, 64)), np.float32), -1],
            (4, 64),
            table,
        )
        for size in (0.01, 1)
    )
    total = graph.op("ADD", [faint, loud], (4, 64), graphs.options("Add"))
    model, data = graph.finish(total).save(tmp_path / "model.tflite"), tmp_path / "data.npy"
    np.save(data, rng.normal(size=(64, 4, 64)).astype(np.float32))
    settings = [model, "--recipe", "dynamic_wi8_afp32", "--data", data]
    cli("quantize", *settings, "-o", out)
    ops = cli_json("tune", *settings, "--max-bytes", out.stat().st_size - 1000, "-o", out)["ops"]
    assert [op["scheme"] for op in ops] == ["dynamic w4", "dynamic w8"]
    # A hundredth of the size is 40 dB less noise.
    assert ops[0]["options"][0]["snr_db"] - ops[1]["options"][0]["snr_db"] == pytest.approx(
        40, abs=1
    )


def test_limits_on_ram_and_top1_are_kept(out):
    free = cli_json("tune", *SETTINGS, "--max-top1-drop", 0.5, "-o", out)
    data = np.load(EXAMPLE_DATA)
    float_hits, hits = (
        np.mean(litert.run(path, [data["image"]])[0].argmax(-1).ravel() == data["labels"])
        for path in (EXAMPLE, out)
    )
    assert hits >= float_hits - 0.01
    limit = min(point["ram_bytes"] for point in free["front"])
    held = cli_json("tune", *SETTINGS, "--max-bytes", 10**6, "--max-ram", limit, "-o", out)
    assert max(point["ram_bytes"] for point in held["front"]) <= limit
    assert limit < free["front"][-1]["ram_bytes"]


def test_an_integer_only_target_gets_no_float_op(out):
    settings = [*SETTINGS[:-2], "--target", "edgetpu"]
    report = cli_json("tune", *settings, "--max-bytes", 10**6, "-o", out)
    schemes = {op["scheme"].removesuffix(" per-tensor") for op in report["ops"]}
    assert schemes <= {"static w8a8", "static a8"}
    cli("check", out, "--target", "edgetpu")


@pytest.mark.parametrize(
    ("goal", "cause"),
    [
        (["--max-bytes", 1000], "no model fits into 1000 bytes"),
        (["--max-bytes", 10**6, "--max-ram", 10], "within 10 bytes"),
        (["--min-snr", 90, "--target", "edgetpu", "--io", "int8"], "no model reaches 90 dB"),
    ],
)
def test_an_unreachable_goal_is_refused_with_the_nearest_result(out, goal, cause):
    message = refusal("tune", *SETTINGS[:-2], *goal, "-o", out)
    assert cause in message and "the nearest has" in message and not out.exists()


def test_it_needs_one_goal_and_samples(out):
    for goal in ([], ["--max-bytes", 9000, "--min-snr", 20], ["--max-bytes", 0]):
        assert attempt("tune", *SETTINGS, *goal, "-o", out).returncode == 2
    assert "needs samples" in refusal("tune", *SETTINGS[:3], "--min-snr", 20, "-o", out)


@pytest.mark.full
@needs_corpus
def test_it_beats_twenty_random_assignments_of_its_size(tmp_path, out):
    model, data = corpus_model("cifar10_resnet8"), tmp_path / "data.npy"
    seen, unseen = np.split(np.float32(np.load(CORPUS / "data/cifar10.npz")["images"]), [256])
    np.save(data, seen)
    settings = [model, "--data", data, "--io", "float", "--recipe"]
    ops = cli_json("explain", *settings, "static_wi8_ai8", "--no-refine")["ops"]
    layers = [op["index"] for op in ops if op["type"] in ("CONV_2D", "FULLY_CONNECTED")]

    def size_with(narrow, *arguments):
        rules = [aeq.rule(MIN_MAX, 8, mode="static", operation="*")]
        for index in narrow:
            rule = aeq.rule(MIN_MAX, 4, mode="static", operation=ops[index]["type"])
            rules.append(rule | {"op": {"subgraph": 0, "index": int(index)}})
        (tmp_path / "recipe.json").write_text(json.dumps({"rules": rules}))
        cli("quantize", *settings, tmp_path / "recipe.json", *arguments, "-o", out)
        return out.stat().st_size

    limit = (size_with([], "--no-refine") + size_with(layers, "--no-refine")) // 2
    rng, drawn = np.random.default_rng(0), []
    while len(drawn) < 20:
        narrow = [index for index in layers if rng.random() < 0.5]
        if 0.9 * limit < size_with(narrow, "--no-refine") <= limit:
            size_with(narrow)
            drawn.append(snr(out, model, unseen))
    cli("tune", *settings, "static_wi8_ai8", "--max-bytes", limit, "-o", out)
    print(f"{limit} bytes: {snr(out, model, unseen):.2f} dB, random at best {max(drawn):.2f} dB")
    assert out.stat().st_size <= limit and snr(out, model, unseen) > max(drawn)
