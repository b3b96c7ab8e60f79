"""The calibrate command, against the tensors that LiteRT computes and AEQ's saved ranges."""

import json

import litert
import numpy as np
import pytest
from graphs import Graph, options
from product import attempt, cli, cli_json, refusal


@pytest.fixture
def model(tmp_path):
    rng = np.random.default_rng(0)
    graph = Graph()
    x = graph.input([1, 8, 8, 3], name="x")
    layer = [graph.constant(rng.standard_normal(shape), np.float32) for shape in [(5, 3, 3, 3), 5]]
    table = options("Conv2D", strideH=1, strideW=1)
    features = graph.op("CONV_2D", [x, *layer], [1, 8, 8, 5], table, name="features")
    y = graph.op("RELU", [features], [1, 8, 8, 5], name="y")
    return graph.finish(features, y, signature="main").save(tmp_path / "m.tflite")


@pytest.fixture
def images():
    return np.random.default_rng(1).standard_normal((40, 8, 8, 3), np.float32)


def saved(folder, name, *arrays, **named):
    np.savez(folder / name, *arrays, **named)
    return folder / name


def tensors(*arguments):
    return {each["name"]: each for each in cli_json("calibrate", *arguments)["tensors"]}


def test_extremes_are_litert_s(tmp_path, model, images):
    data = saved(tmp_path, "d.npz", images)
    found = tensors(model, "--data", data, "--percentile", 99)
    for name, values in zip(
        ["x", "features", "y"], [images, *litert.run(model, [images])], strict=True
    ):
        values = values.reshape(len(images), -1)
        assert [found[name]["min"], found[name]["max"]] == pytest.approx(
            [values.min(), values.max()], 1e-5
        )
        assert found[name]["max_sample"] == f"{data}[{values.max(1).argmax()}]"
        assert found[name]["min_sample"] == f"{data}[{values.min(1).argmin()}]"
        assert found[name]["values"] == values.size
        assert found[name]["ranges"]["percentile"] == pytest.approx(
            np.percentile(values, [1, 99]), 0.02
        )


def test_parts_merge_to_the_file_of_one_run_on_any_number_of_threads(tmp_path, model, images):
    first, second = saved(tmp_path, "a.npz", images[:13]), saved(tmp_path, "b.npz", images[13:])
    cli("calibrate", model, "--data", first, "--data", second, "-o", tmp_path / "whole")
    for data in (first, second):
        cli("calibrate", model, "--data", data, "-o", data.with_suffix(".stats"), "--threads", 1)
    parts = ["--stats", tmp_path / "a.stats", "--stats", tmp_path / "b.stats"]
    cli("calibrate", model, *parts, "-o", tmp_path / "merged")
    assert (tmp_path / "merged").read_bytes() == (tmp_path / "whole").read_bytes()


def test_the_order_of_samples_does_not_matter(tmp_path, model, images):
    files = []
    for name, values in (("forward", images), ("backward", images[::-1])):
        cli("calibrate", model, "--data", saved(tmp_path, "d.npz", values), "-o", tmp_path / name)
        files.append(np.load(tmp_path / name))
    for name in ("ranges", "channel_ranges", "bin_keys", "bin_counts"):
        np.testing.assert_array_equal(files[0][name], files[1][name])
    per_channel = np.stack([images.min((0, 1, 2)), images.max((0, 1, 2))], 1)
    np.testing.assert_array_equal(files[0]["channel_ranges"][:3], per_channel)


def test_statistics_that_cannot_be_trusted_are_refused(tmp_path, model, images):
    data, path = saved(tmp_path, "d.npz", images), tmp_path / "stats.npz"
    cli("calibrate", model, "--data", data, "-o", path)
    sound, arrays = path.read_bytes(), dict(np.load(path))

    def cause(of=model, stats=path):
        message = refusal("calibrate", of, "--stats", stats, "--json")
        assert str(stats) in message
        return message

    (tmp_path / "other.tflite").write_bytes(model.read_bytes().replace(b"features", b"Features"))
    assert "another model" in cause(of=tmp_path / "other.tflite")
    assert "not a statistics file" in cause(stats=data)
    about = json.loads(arrays["about"].tobytes()) | {"quantloupe_statistics": 2}
    np.savez(path, **arrays | {"about": np.frombuffer(json.dumps(about).encode(), np.uint8)})
    assert "version 2" in cause()
    middle = sound.index(arrays["bin_counts"].tobytes()) + 800
    path.write_bytes(sound[:middle] + b"\x7f" + sound[middle + 1 :])
    assert "damaged" in cause()


def test_nan_is_refused_with_its_first_sample_and_tensor(tmp_path):
    graph = Graph()
    x = graph.input([1, 2], name="x")
    ratio = graph.op("DIV", [x, x], [1, 2], name="ratio")
    model = graph.finish(graph.op("RELU", [ratio], [1, 2])).save(tmp_path / "m.tflite")
    values = np.ones((50, 2))
    values[[7, 8, 30], 1] = 0
    data = saved(tmp_path, "d.npz", values)
    message = refusal("calibrate", model, "--data", data, "-o", tmp_path / "stats")
    assert f"{data}[7]" in message and "'ratio', the result of DIV #0" in message
    assert not (tmp_path / "stats").exists()


def test_what_does_not_depend_on_an_unknown_op_still_calibrates(tmp_path):
    graph = Graph()
    x = graph.input([1, 2], name="x")
    behind = graph.op("RELU", [graph.op("Mystery", [x], [1, 2])], [1, 2])
    model = graph.finish(behind, graph.op("TANH", [x], [1, 2], name="beside")).save(tmp_path / "m")
    data = saved(tmp_path, "d.npz", [[1, -2]])
    result = attempt("calibrate", model, "--data", data, "--json")
    assert "Mystery #0 cannot be run" in result.stderr and "2 tensors" in result.stderr
    assert [each["name"] for each in json.loads(result.stdout)["tensors"]] == ["x", "beside"]
    assert "Mystery #0" in refusal("run", model, "--data", data, "-o", tmp_path / "out.npz")


def test_each_signature_takes_the_files_that_name_its_inputs(tmp_path):
    first = Graph()
    second = Graph(first)
    for graph, name in ((first, "a"), (second, "b")):
        y = graph.op("RELU", [graph.input([1, 2], name=name)], [1, 2], name=f"{name}_out")
        graph.finish(y, signature=f"takes_{name}")
    model = first.save(tmp_path / "m.tflite")
    a, b = saved(tmp_path, "a.npz", a=[[1, 2]]), saved(tmp_path, "b.npz", b=[[3, 4]])
    found = tensors(model, "--data", b, "--data", a)
    assert (found["a_out"]["max"], found["b_out"]["max"]) == (2, 4)
    assert "signature 'takes_b'" in attempt("calibrate", model, "--data", a, "--json").stderr


def test_a_fed_output_carries_state_through_each_file(tmp_path):
    graph = Graph()
    operands = [graph.input([1, 1], name="x"), graph.input([1, 1], name="state")]
    model = graph.finish(graph.op("ADD", operands, [1, 1], name="sum")).save(tmp_path / "m.tflite")
    long, short = (
        saved(tmp_path, "a.npz", x=np.ones((5, 1))),
        saved(tmp_path, "b.npz", x=[[1], [2]]),
    )
    data = ["--data", long, "--data", short, "--feed", "sum=state"]
    assert tensors(model, *data)["state"]["max"] == 4
    cli("run", model, *data, "-o", tmp_path / "out.npz")
    assert np.load(tmp_path / "out.npz")["sum"].ravel().tolist() == [1, 2, 3, 4, 5, 1, 3]
    assert "'x', 'state'" in refusal("calibrate", model, *data[:4], "--feed", "sum=h", "--json")


def test_variables_start_afresh_unless_the_samples_are_a_sequence(tmp_path):
    graph = Graph()
    x, state = graph.input([1, 1], name="x"), graph.tensor([1, 1], name="state", isVariable=True)
    weights = [graph.constant(values, np.float32) for values in ([[1]], [[1]], [0])]
    y = graph.op("RNN", [x, *weights, state], [1, 1], options("RNN"), name="y")
    model = graph.finish(y).save(tmp_path / "m.tflite")
    data = ["--data", saved(tmp_path, "d.npz", np.ones((5, 1)))]
    assert tensors(model, *data)["y"]["max"] == 1
    assert tensors(model, *data, *data, "--sequences")["state"]["max"] == 5


def test_every_iteration_of_a_loop_is_recorded_and_compared(tmp_path):
    def doubling_until_100(factor):
        main = Graph()
        condition, body = Graph(main), Graph(main)
        operands = [condition.input([1]), condition.constant([100], np.float32)]
        condition.finish(condition.op("LESS", operands, [1], dtype=bool))
        operands = [body.input([1]), body.constant([factor], np.float32)]
        body.finish(body.op("MUL", operands, [1], options("Mul"), name="doubled"))
        table = options("While", condSubgraphIndex=1, bodySubgraphIndex=2)
        main.finish(main.op("WHILE", [main.input([1])], [1], table))
        return main.save(tmp_path / f"{factor}.tflite")

    data = ["--data", saved(tmp_path, "d.npz", [[1], [30]])]
    doubled = tensors(doubling_until_100(2), *data)["doubled"]
    assert (doubled["min"], doubled["max"], doubled["values"]) == (2, 128, 7 + 2)
    report = cli_json("compare", doubling_until_100(2), doubling_until_100(2.002), *data)
    (product,) = (op for op in report["ops"] if op["type"] == "MUL")
    assert product["own"]["snr_db"] == pytest.approx(60, abs=0.1)
    assert product["total"]["largest_error"] == pytest.approx(2.002**7 - 128, 1e-3)


def test_aeq_s_saved_results_import_as_moving_averages(tmp_path, model, images):
    path = tmp_path / "aeq.json"

    def calibrate_with_aeq():
        from ai_edge_quantizer import calibrator

        mode = calibrator.CalibrationMode.CALIBRATION_PRESERVE_ALL_TENSORS
        peer = calibrator.CalibrationInterpreter(str(model), mode=mode)
        runner = peer.get_signature_runner("main")
        for image in images:
            runner(x=image[None])
        peer.save_calibration_result(str(path))
        return peer.get_calibration_results()

    theirs = litert.isolated(calibrate_with_aeq)
    report = cli_json("calibrate", model, "--stats", path)
    assert report["moving_averages"]
    assert len(report["tensors"]) == 3
    for tensor in report["tensors"]:
        expected = [theirs[tensor["name"]][end].item() for end in ("min", "max")]
        assert [tensor["min"], tensor["max"]] == pytest.approx(expected)
    data = saved(tmp_path, "d.npz", images)
    assert "moving averages" in refusal(
        "calibrate", model, "--stats", path, "--data", data, "--json"
    )


def test_aeq_s_ranges_that_are_not_finite_are_left_out(tmp_path, model):
    ranges = {"x": {"min": [[-np.inf]], "max": [[np.nan]]}, "y": {"min": [[0]], "max": [[2]]}}
    (tmp_path / "aeq.json").write_text(json.dumps(ranges))
    assert list(tensors(model, "--stats", tmp_path / "aeq.json")) == ["y"]
    (tmp_path / "aeq.json").write_text(json.dumps({"NaN": ranges["y"]}))
    assert "'NaN', which is not" in refusal(
        "calibrate", model, "--stats", tmp_path / "aeq.json", "--json"
    )
