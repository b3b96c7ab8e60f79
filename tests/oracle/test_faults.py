"""Exports that are interrupted, and files past the limits that docs/files.md states."""

import json
import os
import resource
import signal
import subprocess
import zipfile

import graphs
import numpy as np
import pytest
from graphs import Graph, fb, filled, options
from parts import add, dense, normal, write_json
from product import CLI, EXAMPLE, EXAMPLE_DATA, attempt, cli, cli_json, findings_of, refusal
from test_samples import copying, refused, saved

OLD = b"the export of yesterday"
STATIC = ["--recipe", "static_wi8_ai8", "--data", EXAMPLE_DATA, "--no-refine"]


@pytest.fixture
def old(tmp_path):
    (tmp_path / "exports").mkdir()
    (tmp_path / "exports/out").write_bytes(OLD)
    return tmp_path / "exports/out"


@pytest.mark.parametrize(
    "command",
    [
        ["quantize", EXAMPLE, *STATIC],
        ["optimize", EXAMPLE],
        ["run", EXAMPLE, "--data", EXAMPLE_DATA],
        ["calibrate", EXAMPLE, "--data", EXAMPLE_DATA],
    ],
    ids=lambda command: command[0],
)
def test_a_write_that_fails_halfway_leaves_the_old_file(old, command):
    def little_room():
        """Writing then fails as on a full disk, which only root could set up."""
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    run = [CLI, *command, "-o", old]
    result = subprocess.run(run, preexec_fn=little_room, capture_output=True, text=True)
    assert (result.returncode, "cannot be written" in result.stderr) == (1, True), result.stderr
    assert (list(old.parent.iterdir()), old.read_bytes()) == ([old], OLD)


def is_writing_in(process, folder):
    try:
        links = [os.readlink(each) for each in os.scandir(f"/proc/{process.pid}/fd")]
    except FileNotFoundError:
        return False
    return any(link.startswith(str(folder)) for link in links)


@pytest.mark.parametrize(("stop", "status"), [("SIGINT", 130), ("SIGTERM", 130), ("SIGKILL", -9)])
def test_an_export_that_is_stopped_leaves_the_old_file(tmp_path, old, stop, status):
    g = Graph()
    x = g.input([1, 2048])
    layers = [dense(g, x, normal(seed, 1024, 2048)) for seed in range(8)]
    model = g.finish(*layers).save(tmp_path / "large.tflite")
    settings = ["--recipe", "dynamic_wi4c_hr_afp32", "--threads", "1"]
    process = subprocess.Popen([CLI, "quantize", model, *settings, "-o", old])
    # It is looked at only while it stands still, so that it cannot finish in between.
    while True:
        process.send_signal(signal.SIGSTOP)
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1]), "it never wrote"
        if is_writing_in(process, old.parent):
            break
        process.send_signal(signal.SIGCONT)
        os.sched_yield()
    process.send_signal(getattr(signal, stop))
    process.send_signal(signal.SIGCONT)
    assert (process.wait(), old.read_bytes()) == (status, OLD)
    assert stop == "SIGKILL" or list(old.parent.iterdir()) == [old]


def test_paths_may_have_spaces_and_any_script(tmp_path, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    folder = tmp_path / "мои модели 模型 #1 (نسخة)"
    folder.mkdir()
    model, data, out = folder / "é 1.tflite", folder / "données", folder / "出力 .tflite"
    model.write_bytes(EXAMPLE.read_bytes())
    data.mkdir()
    (data / "ü.NPZ").write_bytes(EXAMPLE_DATA.read_bytes())
    (folder / "σ.json").write_text(cli("recipe", "static_wi8_ai8"))
    cli("calibrate", model, "--data", data, "-o", folder / "統計")
    settings = ["--recipe", folder / "σ.json", "--stats", folder / "統計", "--no-refine"]
    cli("quantize", model, *settings, "-o", out)
    assert cli_json("compare", model, out, "--data", data)["agreement"] > 0.95


def test_odd_parameters_open_and_are_marked(tmp_path):
    g = Graph()
    odd = graphs.quantization([0.5, float("nan"), -1], [0, 999, 0], axis=7)
    x = g.input([1, 4], np.int8, "odd", quantization=odd)
    model = g.finish(g.op("DEQUANTIZE", [x], [1, 4])).save(tmp_path / "odd.tflite")
    assert "DEQUANTIZE" in cli("inspect", model)
    assert any("'odd'" in finding["text"] for finding in findings_of(model))


def test_a_file_that_a_model_names_is_never_opened(tmp_path):
    # Opening a pipe without a writer would wait, or fail.
    os.mkfifo(tmp_path / "outside")
    g = Graph()
    weights = g.tensor([4, 4], externalBuffer=1)
    g.finish(dense(g, g.input([1, 4]), weights))
    g.model.externalBufferGroups = [filled(fb.ExternalBufferGroupT(), name="../outside")]
    g.model.externalBuffers = [filled(fb.ExternalBufferT(), id=1, length=64)]
    (tmp_path / "inside").mkdir()
    model, out = g.save(tmp_path / "inside/m.tflite"), tmp_path / "inside/out.tflite"
    cli("quantize", model, "--recipe", "dynamic_wi8_afp32", "-o", out)
    assert graphs.load(out).subgraphs[0].tensors[weights].externalBuffer == 1
    assert "in another file" in refusal(
        "run", model, "--data", saved(tmp_path, np.ones((1, 4))), "-o", out
    )


@pytest.mark.parametrize(
    ("shape", "cause"), [([1] * 65, "more than 64 dimensions"), ([1 << 21] * 2, "2^40 elements")]
)
def test_limits_of_a_tensor(tmp_path, shape, cause):
    g = Graph()
    assert cause in refusal("inspect", g.finish(g.input(shape)).save(tmp_path / "m.tflite"))


@pytest.mark.parametrize(
    ("length", "count", "cause"), [(1 << 16, 1, "limit is 8.0 GiB"), (1 << 15, 40, "at once")]
)
def test_limits_of_activations(tmp_path, length, count, cause):
    g = Graph()
    x, shape = g.input([1]), g.constant([length, length], np.int32)
    wide = [g.op("BROADCAST_TO", [x, shape], [length, length]) for _ in range(count)]
    model = g.finish(*wide).save(tmp_path / "m.tflite")
    assert cause in refusal("run", model, "--data", saved(tmp_path, [[1]]), "-o", tmp_path / "o")


def test_limits_of_calls(tmp_path):
    g = Graph()
    condition, body = Graph(g), Graph(g)
    condition.input([1])
    condition.finish(condition.constant(True))
    body.finish(body.input([1]))
    table = options("While", condSubgraphIndex=1, bodySubgraphIndex=2)
    endless = g.finish(g.op("WHILE", [g.input([1])], [1], table)).save(tmp_path / "a.tflite")
    table.condSubgraphIndex = 0
    arguments = ["--data", saved(tmp_path, [[1]]), "-o", tmp_path / "o"]
    assert "2097152 times without an end" in refusal("run", endless, *arguments)
    assert "more than 64 deep" in refusal("run", g.save(tmp_path / "b.tflite"), *arguments)


def test_limits_of_a_recipe(tmp_path):
    g = Graph()
    x = g.input([1])
    model = g.finish(add(g, x, x, name="a" * 60 + "!")).save(tmp_path / "m.tflite")
    slow = [{"regex": "^(a|aa)+$", "operation": "*", "algorithm_key": "no_quantize"}]
    for content, cause in [
        (slow, "too many steps"),
        (json.loads("[" * 70 + "]" * 70), "more than 64 levels"),
        (dict.fromkeys(range(1001), 0), "more than 1000 keys"),
    ]:
        recipe = write_json(tmp_path / "recipe.json", content)
        assert cause in refusal("explain", model, "--recipe", recipe)


@pytest.mark.parametrize(("size", "cause"), [(1 << 31, "2000 times"), (1 << 40, "of 128 GiB")])
def test_limits_of_unpacking(tmp_path, size, cause):
    with zipfile.ZipFile(tmp_path / "data.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", bytes(1000))
        archive.getinfo("x.npy").file_size = size
    assert cause in refused(copying(tmp_path, [1]), tmp_path / "data.npz")


def test_a_rule_that_matches_nothing_is_reported(tmp_path):
    rule = '\ufeff[\r\n{"Regex": "absent", "OPERATION": "conv_2d", "algorithm_key": "No_Quantize"}]'
    (tmp_path / "recipe.json").write_bytes(rule.encode())
    result = attempt(
        "quantize", EXAMPLE, "--recipe", tmp_path / "recipe.json", "-o", tmp_path / "o"
    )
    assert (result.returncode, "warning: " in result.stderr) == (0, True), result.stderr
