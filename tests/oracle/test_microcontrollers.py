"""Sizes, memory and what an export for a microcontroller needs, judged by LiteRT Micro."""

import json
import subprocess

import embedded
import graphs
import litert
import numpy as np
import pytest
from dead_channels import Net
from graphs import Graph, options
from parts import assert_close, normal, quantized, recipe, write_json
from product import (
    EXAMPLE,
    EXAMPLE_DATA,
    attempt,
    cli,
    cli_json,
    corpus_model,
    needs_corpus,
    refusal,
)

IMAGES = [normal(1, 16, 12, 12, 3)]
DIGITS = [EXAMPLE, "--recipe", "static_wi8_ai8", "--data", EXAMPLE_DATA, "--no-refine"]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.tflite"


@pytest.fixture
def bulging(tmp_path):
    """A network whose op 2 reads the largest tensor while op 0's result still waits."""
    g = Net()
    skip = g.conv(g.input([1, 12, 12, 3], name="image"), 4)
    y = g.concatenate(g.conv(g.conv(skip, 64), 8), skip)
    return g.finish(g.dense(g.mean(y), 10), signature="main").save(tmp_path / "model.tflite")


def memory_of(path):
    return cli_json("inspect", path)["memory"]


def assert_near_micro(path):
    assert memory_of(path)["arena_bytes"] == pytest.approx(embedded.arena_bytes(path), rel=0.15)


def test_the_peak_names_its_op_and_tensors(bulging):
    memory = memory_of(bulging)
    assert memory["op"] == {"subgraph": 0, "index": 2, "type": "CONV_2D"}
    tensors = graphs.load(bulging).subgraphs[0].tensors
    assert [tensors[each["index"]].shape[-1] for each in memory["tensors"]] == [64, 8, 4]
    assert memory["bytes"] == embedded.arena_bytes(bulging) == 12 * 12 * (64 + 8 + 4) * 4
    assert "at their peak in CONV_2D #2" in cli("inspect", bulging)


@pytest.mark.parametrize("preset", ["static_wi8_ai8", "static_wi8_ai16"])
def test_the_arena_of_an_export_is_micros(bulging, preset):
    assert_near_micro(quantized(bulging, IMAGES, "--target", "micro", recipe=preset))


def test_the_arena_has_room_to_unpack_4_bit_weights(tmp_path):
    g = Net()
    path = g.finish(g.dense(g.input([1, 12, 12, 3]), 64)).save(tmp_path / "model.tflite")
    rules = json.loads(cli("recipe", "static_wi8_ai8"))
    narrow = json.loads(json.dumps(rules[0])) | {"operation": "FULLY_CONNECTED"}
    narrow["op_config"]["weight_tensor_config"] |= {"num_bits": 4, "granularity": "TENSORWISE"}
    rules = recipe(tmp_path / "recipe.json", more_rules=[narrow])
    out = quantized(path, IMAGES, "--target", "micro", recipe=rules)
    assert memory_of(out)["arena_bytes"] > 64 * 432
    assert_near_micro(out)


@needs_corpus
@pytest.mark.parametrize(
    "name",
    [
        "cifar10_resnet8",
        "mnist_conv_fc",
        "toycar_autoencoder",
        "keyword_scrambled_svdf",
        "mnist_lstm",
        "deeplabv3_257",
    ],
)
def test_the_arena_of_a_published_model_is_micros(name):
    assert_near_micro(corpus_model(name))


def test_a_limit_on_memory_refuses_an_export_and_names_the_op(bulging, out):
    peak = memory_of(quantized(bulging, IMAGES))["bytes"]
    settings = [bulging, "--recipe", "static_wi8_ai8", "--data", bulging.with_suffix(".npz")]
    message = refusal("quantize", *settings, "--max-ram", peak - 1, "-o", out)
    assert f"take {peak} bytes" in message and "CONV_2D #2" in message and not out.exists()
    assert cli_json("explain", *settings, "--max-ram", peak - 1)["refusals"]
    assert attempt("quantize", *settings, "--max-ram", 0, "-o", out).returncode == 2
    cli("quantize", *settings, "--max-ram", peak, "-o", out)


def test_the_shares_are_what_the_file_holds(out):
    cli("quantize", *DIGITS, "-o", out)
    model, size = graphs.load(out), cli_json("inspect", out)["size"]
    tensors = model.subgraphs[0].tensors
    assert sum(size.values()) == out.stat().st_size
    stored = {tensor.buffer for tensor in tensors}
    assert size["weights"] == sum(len(graphs.buffer_bytes(model, i, out)) for i in stored)
    scales = [tensor.quantization.scale for tensor in tensors if tensor.quantization]
    assert size["parameters"] == sum(12 * len(each) + 8 for each in scales if each is not None)
    letters = sum(len(tensor.name) for tensor in tensors)
    assert letters < size["names"] <= letters + 8 * len(tensors)


def test_stripped_names_leave_ports_and_signatures(bulging, tmp_path):
    named = quantized(bulging, IMAGES, "--target", "ethos-u").rename(tmp_path / "named.tflite")
    out = quantized(bulging, IMAGES, "--target", "ethos-u", "--strip-names")
    graph = graphs.load(out).subgraphs[0]
    assert {i for i, tensor in enumerate(graph.tensors) if tensor.name not in (b"", b"_eq")} == {
        *graph.inputs,
        *graph.outputs,
    }
    assert out.stat().st_size < named.stat().st_size
    assert_close(named, out, IMAGES, np.inf, ["builtin"])
    image = np.ones((1, 12, 12, 3), np.int8)

    def by_signature(path):
        run = litert.interpreter(path).get_signature_runner("main")
        return {name: value.tolist() for name, value in run(image=image).items()}

    assert litert.isolated(lambda: by_signature(out) == by_signature(named))
    assert np.array_equal(*(embedded.run_micro(path, [image]) for path in (named, out)))
    assert embedded.vela_cpu_ops(out) == embedded.vela_cpu_ops(named) == []


def test_compare_finds_the_same_errors_without_names(tmp_path):
    g, factors = Net(), np.geomspace(0.01, 1, 8)
    x, table = g.input([1, 12, 12, 3]), options("Conv2D", strideW=1, strideH=1)
    for weights in (normal(2, 8, 3) * factors[:, None], normal(3, 8, 8) / factors):
        operands = g.operands(x, weights[:, None, None], np.zeros(8))
        x = g.op("CONV_2D", operands, [1, 12, 12, 8], table)
    path = g.finish(x).save(tmp_path / "model.tflite")
    errors = []
    for arguments in ([], ["--strip-names"]):
        out = quantized(path, IMAGES, *arguments)
        report = cli_json("compare", path, out, "--data", path.with_suffix(".npz"))
        errors.append([op["own"] for op in report["ops"]])
    assert any(tensor.name == b"_eq" for tensor in graphs.load(out).subgraphs[0].tensors)
    assert len(errors[0]) == 2 and errors[0] == errors[1]


def test_tune_counts_the_file_that_it_writes(tmp_path, out):
    cli("quantize", *DIGITS, "--strip-names", "-o", out)
    limit, saved, again = out.stat().st_size - 100, tmp_path / "r.json", tmp_path / "again.tflite"
    goal = ["--max-bytes", limit, "--max-ram", memory_of(out)["bytes"], "--save-recipe", saved]
    report = cli_json("tune", *DIGITS, "--strip-names", *goal, "-o", out)
    assert report["bytes"] == out.stat().st_size <= limit
    assert report["ram_bytes"] == memory_of(out)["bytes"]
    # So few bytes are better had from scales than from bits.
    schemes = " ".join(op["scheme"] for op in report["ops"])
    assert "per-tensor" in schemes and "w4" not in schemes
    cli("quantize", EXAMPLE, "--recipe", saved, *DIGITS[3:], "--strip-names", "-o", again)
    assert again.read_bytes() == out.read_bytes()


def port_types(path):
    return [port["dtype"] for side in litert.ports(path) for port in side]


@pytest.mark.parametrize(
    ("arguments", "preset", "dtype"),
    [
        (["--target", "micro"], "static_wi8_ai8", np.int8),
        (["--target", "micro"], "static_wi8_ai16", np.int16),
        (["--target", "ethos-u"], "static_wi8_ai8", np.int8),
        (["--target", "edgetpu"], "static_wi8_ai8", np.int8),
        (["--target", "micro", "--io", "float"], "static_wi8_ai8", np.float32),
        (["--target", "litert"], "static_wi8_ai8", np.float32),
    ],
)
def test_ports_without_a_rule_follow_the_target(tmp_path, arguments, preset, dtype):
    g = Net()
    path = g.finish(g.conv(g.input([1, 12, 12, 3]), 4)).save(tmp_path / "model.tflite")
    rule = json.loads(cli("recipe", preset))[0] | {"operation": "CONV_2D"}
    out = quantized(path, IMAGES, *arguments, recipe=write_json(tmp_path / "r.json", [rule]))
    assert port_types(out) == [dtype, dtype]
    assert_close(path, out, IMAGES, 30)


def test_a_rule_keeps_a_port_float_on_a_microcontroller(bulging, tmp_path):
    rule = {"regex": ".*", "operation": "OUTPUT", "algorithm_key": "no_quantize"}
    rules = recipe(tmp_path / "r.json", more_rules=[rule])
    out = quantized(bulging, IMAGES, "--target", "micro", recipe=rules)
    assert port_types(out) == [np.int8, np.float32]


DUMP = """
#include <stdint.h>
#include <stdio.h>
extern const unsigned char NAME[];
extern const size_t NAME_size;
int main(void) { return (uintptr_t)NAME % 16 || !fwrite(NAME, NAME_size, 1, stdout); }
"""


@pytest.mark.parametrize(
    ("file", "name", "compiler"),
    [
        ("wake-word.cc", "g_wake_word_data", ["c++", "-std=c++11"]),
        ("int.c", "g_int_data", ["cc", "-std=c11"]),
        ('1 ü__"*.v2.c', "g_1_v2_data", ["cc", "-std=c11"]),
    ],
)
def test_a_c_array_compiles_to_the_same_bytes(tmp_path, out, file, name, compiler):
    source, main = tmp_path / file, tmp_path / "main.c"
    cli("quantize", *DIGITS, "--strip-names", "--c-array", source, "-o", out)
    main.write_text(DUMP.replace("NAME", name))
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-Os"]
    subprocess.run([*compiler, *strict, source, main, "-o", tmp_path / "dump"], check=True)
    dumped = subprocess.run([tmp_path / "dump"], capture_output=True, check=True).stdout
    assert dumped == out.read_bytes()


def test_a_c_array_replaces_no_other_file(tmp_path, out):
    g = Graph()
    x = g.input([1, 4])
    model = g.finish(g.op("ADD", [x, x], [1, 4], options("Add"))).save(tmp_path / "model.tflite")
    before = model.read_bytes()
    for source in (model, out, tmp_path / "missing/model.c"):
        refusal("optimize", model, "--c-array", source, "-o", out)
        assert model.read_bytes() == before and not out.exists()
