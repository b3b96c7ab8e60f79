"""Loops, branches, composites, variables and fed-back state: one scale at both ends."""

import json

import graphs
import litert
import numpy as np
import pytest
from graphs import TYPE, Graph, options
from parts import (
    add,
    assert_close,
    dense,
    float_ops,
    normal,
    parameters,
    quantized,
    recipe,
    same_shape,
)
from product import cli, refusal

WIDTH = 8
X = [normal(1, 40, 1, WIDTH)]


def square(seed, deviation=0.3):
    return normal(seed, WIDTH, WIDTH, deviation=deviation)


def requantizes(path):
    model = graphs.load(path)
    return sum(
        graphs.op_name(model, op) == "QUANTIZE" and graph.tensors[op.inputs[0]].type != TYPE.FLOAT32
        for graph in model.subgraphs
        for op in graph.operators or []
    )


def loop(step):
    """Five turns of h = step(graph, h, x), from zeros."""
    g = Graph()
    condition, body = Graph(g), Graph(g)
    for each in (condition, body):
        turn, h, x = each.input([], np.int32), each.input([1, WIDTH]), each.input([1, WIDTH])
    condition.finish(condition.op("LESS", [turn, condition.constant(5, np.int32)], [], dtype=bool))
    body.finish(add(body, turn, body.constant(1, np.int32), dtype=np.int32), step(body, h, x), x)
    start = [g.constant(0, np.int32), g.constant(np.zeros((1, WIDTH), np.float32))]
    start.append(dense(g, g.input([1, WIDTH]), square(2)))
    results = [g.tensor([], np.int32), g.tensor([1, WIDTH]), g.tensor([1, WIDTH])]
    g.add_op("WHILE", start, results, options("While", condSubgraphIndex=1, bodySubgraphIndex=2))
    return g.finish(dense(g, results[1], square(3)))


STEPS = {
    "sum": lambda g, h, x: add(g, dense(g, h, square(4, 0.2)), x),
    "tanh": lambda g, h, x: same_shape(g, "TANH", [add(g, dense(g, h, square(4, 0.2)), x)]),
}


@pytest.mark.parametrize(("preset", "least_db"), [("static_wi8_ai8", 28), ("static_wi8_ai16", 38)])
@pytest.mark.parametrize("step", STEPS)
def test_a_loop_carries_integers(tmp_path, step, preset, least_db):
    path = loop(STEPS[step]).save(tmp_path / "model.tflite")
    out = quantized(path, X, recipe=preset)
    assert (float_ops(out), requantizes(out)) == ([], 0)
    assert_close(path, out, X, least_db, litert.KERNELS)


def test_a_value_that_a_float_op_writes_is_carried_as_float(tmp_path):
    path = loop(lambda g, h, x: same_shape(g, "SIN", [add(g, h, x)])).save(
        tmp_path / "model.tflite"
    )
    out = quantized(path, X)
    body = graphs.load(out).subgraphs[2]
    assert [body.tensors[i].type for i in body.inputs[1:]] == [TYPE.FLOAT32, TYPE.INT8]
    assert "SIN #2 computes with it in float" in cli("explain", path, "--recipe", "static_wi8_ai8")
    assert_close(path, out, X, 25)


def test_a_rule_can_keep_a_loop_float(tmp_path):
    path = loop(STEPS["sum"]).save(tmp_path / "model.tflite")
    rule = {"regex": ".*", "operation": "WHILE", "algorithm_key": "no_quantize"}
    out = quantized(path, X, recipe=recipe(tmp_path / "recipe.json", more_rules=[rule]))
    assert float_ops(out) == ["WHILE"]
    assert_close(path, out, X, 28)


def branches(path):
    g = Graph()
    for seed, deviation in [(5, 0.1), (6, 0.5)]:
        branch = Graph(g)
        branch.finish(dense(branch, branch.input([1, WIDTH]), square(seed, deviation)))
    x, table = g.input([1, WIDTH]), options("If", thenSubgraphIndex=1, elseSubgraphIndex=2)
    return g.finish(g.op("IF", [g.input([1], bool), x], [1, WIDTH], table)).save(path)


def test_both_branches_write_one_scale(tmp_path):
    path, inputs = branches(tmp_path / "model.tflite"), [*X, np.arange(40).reshape(-1, 1) % 2 == 0]
    out = quantized(path, inputs)
    assert (float_ops(out), requantizes(out)) == ([], 0)
    assert_close(path, out, inputs, 30, litert.KERNELS)


def test_a_branch_that_no_sample_took_stays_float_and_right(tmp_path):
    path = branches(tmp_path / "model.tflite")
    out = quantized(path, [*X, np.ones((40, 1), bool)], "--io", "float")
    assert float_ops(out) == ["IF", "FULLY_CONNECTED"]
    assert_close(path, out, [*X, np.zeros((40, 1), bool)], 100)


@pytest.mark.parametrize(
    ("name", "left"),
    [("odml.npu_call", []), ("vendor.block", ["STABLEHLO_COMPOSITE", "FULLY_CONNECTED"])],
)
def test_only_known_composites_are_quantized(tmp_path, name, left):
    g = Graph()
    inner = Graph(g)
    inner.finish(dense(inner, inner.input([1, WIDTH]), square(7)))
    table = options("StableHLOComposite", name=name, decompositionSubgraphIndex=1)
    table.compositeAttributes = [0, 0, 1, 0, 0, 36, 1]
    x = dense(g, g.input([1, WIDTH]), square(8))
    path = g.finish(same_shape(g, "STABLEHLO_COMPOSITE", [x], table)).save(
        tmp_path / "model.tflite"
    )
    out = quantized(path, X)
    assert float_ops(out) == left
    assert_close(path, out, X, 30)


def signature_steps(path, kernels, drive):
    """drive(call) in LiteRT, where call(key, **inputs) returns a signature's stored outputs."""

    def work():
        opened = litert.interpreter(path, kernels)
        runners = {key: opened.get_signature_runner(key) for key in opened.get_signature_list()}
        return drive(runners)

    return litert.isolated(work)


def test_a_variable_has_one_scale(tmp_path):
    g = Graph()
    start = Graph(g)

    def handle(graph):
        table = options("VarHandle", container="", sharedName="frames")
        return graph.op("VAR_HANDLE", [], [], table, TYPE.RESOURCE)

    start.add_op("ASSIGN_VARIABLE", [handle(start), start.constant(np.ones((3, WIDTH), "f"))], [])
    g.add_op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1))
    frames = handle(g)
    parts = [
        g.op("READ_VARIABLE", [frames], [3, WIDTH]),
        dense(g, g.input([1, WIDTH], name="x"), square(9)),
    ]
    window = g.op("CONCATENATION", parts, [4, WIDTH], options("Concatenation"))
    bounds = [g.constant(each, np.int32) for each in ([1, 0], [3, WIDTH])]
    g.add_op("ASSIGN_VARIABLE", [frames, g.op("SLICE", [window, *bounds], [3, WIDTH])], [])
    g.finish(dense(g, window, square(10), name="y"), signature="run")
    path = g.save(tmp_path / "model.tflite")
    out = quantized(path, X, "--sequences", "--io", "float")
    assert (float_ops(out), requantizes(out)) == ([], 0)

    def drive(runners):
        return np.stack([runners["run"](x=x)["y"] for x in X[0]])

    expected = signature_steps(path, "builtin", drive)
    for kernels in litert.KERNELS:
        assert litert.snr_db(expected, signature_steps(out, kernels, drive)) >= 30


def recurrence(path, state_in, state_out):
    g = Graph()
    x, h = g.input([1, WIDTH], name="x"), g.input([1, WIDTH], name=state_in)
    return g.finish(add(g, dense(g, h, square(11, 0.2)), x, name=state_out), signature="run").save(
        path
    )


def state_is_tied(path):
    inputs, outputs = litert.ports(path)
    return inputs[1]["quantization"] == outputs[0]["quantization"]


STATE = [*X, X[0] / 10]


@pytest.mark.parametrize(
    ("state_in", "state_out", "tied"),
    [
        ("state_in", "state_out", True),
        ("past_key.0", "present_key.0", True),
        ("input_1", "output_1", False),
    ],
)
def test_state_is_recognised_by_its_names(tmp_path, state_in, state_out, tied):
    path = recurrence(tmp_path / "model.tflite", state_in, state_out)
    assert state_is_tied(quantized(path, STATE)) == tied


def test_the_recipe_or_a_feed_ties_other_state(tmp_path):
    path = recurrence(tmp_path / "model.tflite", "a", "b")
    settings = recipe(tmp_path / "recipe.json", ties=[["a", {"index": 4}]])
    assert state_is_tied(quantized(path, STATE, recipe=settings))
    assert state_is_tied(quantized(path, [X[0][:3], X[0][:3] / 10], "--feed", "b=a"))


def test_a_pin_on_one_tied_tensor_sets_them_all(tmp_path):
    path = recurrence(tmp_path / "model.tflite", "state_in", "state_out")
    pin = {"tensor": "state_out", "scale": 0.05, "zero_point": 4}
    out = quantized(path, STATE, recipe=recipe(tmp_path / "recipe.json", pins=[pin]))
    assert litert.ports(out)[0][1]["quantization"] == (np.float32(0.05), 4)


def test_ties_survive_saving_a_recipe(tmp_path):
    fields = {"ties": [["a", {"subgraph": 1, "index": 4}]], "infer_ranges": False}
    saved = json.loads(cli("recipe", recipe(tmp_path / "recipe.json", **fields)))
    assert {key: saved[key] for key in fields} == fields


def test_a_tie_of_an_unknown_tensor_is_refused(tmp_path):
    path = recurrence(tmp_path / "model.tflite", "a", "b")
    settings = recipe(tmp_path / "recipe.json", ties=[["a", "c"]])
    assert "ties 'c'" in refusal("explain", path, "--recipe", settings)


DEPTH, PROMPT, LENGTH = 32, 4, 36
CACHES = ("kv_cache_k_0", "kv_cache_v_0")


def decoder(path):
    """An attention layer in two signatures that share their weights' buffers."""
    root = Graph()
    buffers = {}

    def layer(g, x, seed):
        weights = g.constant(normal(seed, DEPTH, DEPTH, deviation=DEPTH**-0.5))
        g[weights].buffer = buffers.setdefault(seed, g[weights].buffer)
        return dense(g, x, weights)

    for g, key, count in [(root, "prefill", PROMPT), (Graph(root), "decode", 1)]:
        x = g.input([1, count, DEPTH], name="x")
        start, mask = g.input([3], np.int32, "start"), g.input([1, count, LENGTH], name="mask")
        caches = [
            same_shape(
                g,
                "DYNAMIC_UPDATE_SLICE",
                [g.input([1, LENGTH, DEPTH], name=name), layer(g, x, seed), start],
            )
            for seed, name in enumerate(CACHES, 20)
        ]
        table = options("BatchMatMul", adjY=True)
        scores = g.op("BATCH_MATMUL", [layer(g, x, 22), caches[0]], [1, count, LENGTH], table)
        shares = same_shape(
            g, "SOFTMAX", [add(g, scores, mask)], options("Softmax", beta=DEPTH**-0.5)
        )
        mixed = g.op("BATCH_MATMUL", [shares, caches[1]], [1, count, DEPTH], options("BatchMatMul"))
        g.finish(add(g, layer(g, mixed, 23), x, name="y"), *caches, signature=key)
        for port, name in zip(g.model.signatureDefs[-1].outputs[1:], CACHES, strict=True):
            port.name = name
    used = {tensor.buffer for graph in root.model.subgraphs for tensor in graph.tensors}
    for index, buffer in enumerate(root.model.buffers):
        buffer.data = buffer.data if index in used else None
    return root.save(path)


def decoding(seed):
    """Prefills, then decodes 32 steps, passing the caches on as they are stored."""
    tokens = normal(seed, 1, LENGTH, DEPTH)
    masks = np.where(np.tri(LENGTH, dtype=bool), 0, -1e9).astype(np.float32)[None]

    def drive(runners):
        ports = runners["prefill"].get_input_details()
        caches = {
            name: litert.stored(ports[name], np.zeros(ports[name]["shape"])) for name in CACHES
        }
        calls, results = [], []
        for first, last in [(0, PROMPT), *((i, i + 1) for i in range(PROMPT, LENGTH))]:
            runner = runners["decode" if first else "prefill"]
            fresh = {"x": tokens[:, first:last], "mask": masks[:, first:last]}
            fresh["start"] = np.array([0, first, 0], np.int32)
            ports = runner.get_input_details()
            calls.append({name: litert.stored(ports[name], fresh[name]) for name in fresh} | caches)
            outputs = runner(**calls[-1])
            caches = {name: outputs[name] for name in CACHES}
            results.append(litert.real(runner.get_output_details()["y"], outputs["y"]))
        return calls, np.concatenate(results, axis=1)

    return drive


@pytest.mark.parametrize("io", ["int8", "float"])
def test_a_decoder_keeps_its_cache_over_32_steps_with_weights_stored_once(tmp_path, io):
    path = decoder(tmp_path / "model.tflite")
    runs = [signature_steps(path, "builtin", decoding(seed))[0] for seed in range(30, 34)]
    data = []
    for key, calls in [
        ("prefill", [run[0] for run in runs]),
        ("decode", [c for run in runs for c in run[1:]]),
    ]:
        np.savez(tmp_path / key, **{name: np.stack([c[name] for c in calls]) for name in calls[0]})
        data += ["--data", tmp_path / f"{key}.npz"]
    out = quantized(path, None, *data, "--io", io)

    model = graphs.load(out)
    assert float_ops(out) == []
    assert sum(len(each.data) == DEPTH**2 for each in model.buffers if each.data is not None) == 4
    for name in CACHES if io == "int8" else []:
        found = {
            parameters(model.subgraphs[signature.subgraphIndex].tensors[port.tensorIndex])
            for signature in model.signatureDefs
            for port in [*signature.inputs, *signature.outputs]
            if port.name.decode() == name
        }
        assert len(found) == 1
    expected = signature_steps(path, "builtin", decoding(40))[1]
    for kernels in ("xnnpack", "builtin"):
        actual = signature_steps(out, kernels, decoding(40))[1]
        assert min(litert.snr_db(expected[:, i], actual[:, i]) for i in range(LENGTH)) >= 22
        assert litert.snr_db(expected, actual) >= 27
