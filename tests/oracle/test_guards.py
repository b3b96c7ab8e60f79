"""Small models on which plain min/max quantization loads and gives wrong numbers, or aborts.

Each is exported with default settings and must be right with every kernel set, while its
convolutions and dense layers still compute in integers.
"""

import json
from dataclasses import dataclass, field

import graphs
import litert
import numpy as np
import pytest
from graphs import TYPE, Graph, fb, options
from product import attempt, cli, cli_json, refusal


class Case(Graph):
    """A float graph whose inputs know how to draw their samples."""

    def __init__(self):
        super().__init__()
        self.rng, self.draws = np.random.default_rng(0), []

    def drawn(self, shape, draw):
        self.draws.append(lambda count: draw((count, *shape)).astype(np.float32))
        return self.input(shape)

    def uniform(self, shape, low, high):
        return self.drawn(shape, lambda size: self.rng.uniform(low, high, size))

    def floats(self, values):
        return self.constant(values, np.float32)

    def ints(self, values):
        return self.constant(values, np.int32)

    def unary(self, kind, x, table=None):
        return self.op(kind, [x], self[x].shape, table)

    def binary(self, kind, a, b, **fields):
        table = options(kind.title(), **fields) if kind in ("ADD", "SUB", "MUL", "DIV") else None
        return self.op(kind, [a, b], np.broadcast_shapes(self[a].shape, self[b].shape), table)

    def softmax(self, x):
        return self.unary("SOFTMAX", x, options("Softmax", beta=1.0))

    def reduce(self, kind, x):
        return self.op(
            kind, [x, self.ints([-1])], [*self[x].shape[:-1], 1], options("Reducer", keepDims=True)
        )

    def reshape(self, x, *shape):
        return self.op("RESHAPE", [x, self.ints(shape)], shape)

    def join(self, *parts, axis=1):
        shape = list(self[parts[0]].shape)
        shape[axis] = sum(self[part].shape[axis] for part in parts)
        return self.op("CONCATENATION", parts, shape, options("Concatenation", axis=axis))

    def columns(self, x, start, count):
        return self.op("SLICE", [x, self.ints([0, start]), self.ints([1, count])], (1, count))

    def dense(self, x, weights, bias=None, **fields):
        if isinstance(weights, int):
            depth = self[x].shape[-1]
            weights = self.rng.normal(0, depth**-0.5, (weights, depth))
        inputs = [x, self.floats(weights), -1 if bias is None else self.floats(bias)]
        return self.op(
            "FULLY_CONNECTED", inputs, (1, len(weights)), options("FullyConnected", **fields)
        )


@dataclass
class Goal:
    outputs: list
    recipe: str = "static_wi8_ai8"
    least_snr: float = 25
    # The part of each output that is judged.
    part: tuple = field(default_factory=lambda: (...,))


CASES = {}


def case(*variants):
    def register(build):
        for variant in variants or [None]:
            name = build.__name__ if variant is None else f"{build.__name__}-{variant}"
            CASES[name] = build if variant is None else lambda g, v=variant: build(g, v)
        return build

    return register


def causal(value, size=8):
    return np.triu(np.full((1, size, size), value), 1)


def padding_mask(g):
    """1 for the keys to keep; the first always is."""
    return g.drawn((1, 1, 8), lambda size: np.arange(8) <= g.rng.integers(0, 8, (*size[:-1], 1)))


@case(-1e9, -1e4, -100.0, -3.4e38, -np.inf)
def constant_mask(g, value):
    return Goal([g.softmax(g.binary("ADD", g.uniform((1, 8, 8), -4, 4), g.floats(causal(value))))])


@case(-1e9, -3.4e38)
def constant_mask_at_16_bits(g, value):
    return Goal(constant_mask(g, value).outputs, "static_wi8_ai16", 40)


@case(-1e4, -3.4e38)
def computed_mask(g, value):
    dropped = g.binary("SUB", g.floats([1]), padding_mask(g))
    mask = g.binary("MUL", g.reshape(dropped, 1, 1, 8), g.floats([value]))
    return Goal([g.softmax(g.binary("ADD", g.uniform((1, 8, 8), -4, 4), mask))])


@case(-1e9, -np.inf)
def mask_as_an_input(g, value):
    mask = g.drawn((1, 8, 8), lambda size: np.broadcast_to(causal(value), size))
    return Goal([g.softmax(g.binary("ADD", g.uniform((1, 8, 8), 0, 12), mask))])


@case()
def subtracted_mask_then_temperature(g):
    masked = g.binary("SUB", g.uniform((1, 8, 8), -30, 30), g.floats(causal(1e9)))
    return Goal([g.softmax(g.reshape(g.binary("MUL", masked, g.floats([0.125])), 8, 8))])


@case("static", "float")
def selected_mask(g, scores):
    x = g.uniform((1, 8, 8), 0, 12)
    x = x if scores == "static" else g.unary("NEG", g.unary("NEG", x))
    keep = g.constant(causal(1) == 0)
    return Goal([g.softmax(g.op("SELECT_V2", [keep, x, g.floats([-1e30])], (1, 8, 8)))])


@case()
def two_masks(g):
    once = g.binary("ADD", g.uniform((1, 8, 8), -4, 4), g.floats(causal(-1e9)))
    return Goal([g.softmax(g.binary("ADD", once, g.floats([0] * 6 + [-1e9] * 2)))])


@case()
def mask_before_a_spelled_out_softmax(g):
    masked = g.binary("ADD", g.uniform((1, 8, 8), -4, 4), g.floats(causal(-1e9)))
    powers = g.unary("EXP", g.binary("SUB", masked, g.reduce("REDUCE_MAX", masked)))
    return Goal([g.binary("DIV", powers, g.reduce("SUM", powers))])


@case()
def mask_before_a_sigmoid(g):
    return Goal(
        [g.unary("LOGISTIC", g.binary("ADD", g.uniform((1, 8, 8), -4, 4), g.floats(causal(-1e9))))]
    )


@case()
def rows_at_distant_levels_are_not_a_mask(g):
    levels = g.floats(np.repeat([0, -300], 4).reshape(1, 8, 1))
    return Goal([g.softmax(g.binary("ADD", g.uniform((1, 8, 8), -4, 4), levels))])


@case("REDUCE_MAX", "REDUCE_MIN")
def sentinel_padding(g, kind):
    fill = g.floats([-np.inf if kind == "REDUCE_MAX" else 1e30])
    padded = g.op(
        "PADV2", [g.uniform((1, 4, 3), -1, 1), g.ints([[0, 0], [0, 0], [1, 1]]), fill], (1, 4, 5)
    )
    return Goal([g.reduce(kind, padded)])


@case("static_wi8_ai8", "static_wi8_ai16")
def huge_bias_beside_tiny_weights(g, recipe):
    weights = g.rng.normal(0, 0.3, (4, 8)) * [[1e-12], [0], [1], [1]]
    return Goal([g.dense(g.uniform((1, 8), 0, 1), weights, [-1.2, 0.7, 0.1, 0.2])], recipe)


@case()
def huge_bias_beside_a_tiny_input(g):
    return Goal([g.dense(g.uniform((1, 8), 0, 1e-7), 4, [3, -2, 1, 0.5])])


@case("static_wi8_ai8", "static_wi8_ai16")
def sum_beyond_32_bits(g, recipe):
    depth = 90_000 if recipe.endswith("ai8") else 3000
    return Goal(
        [g.dense(g.uniform((1, depth), 0.9, 1), g.rng.uniform(0.9, 1, (2, depth)))], recipe, 35
    )


@case("RELU", "RELU6")
def dead_branch(g, activation):
    x = g.uniform((1, 8), 0, 1)
    dead = g.dense(
        x, 8, [-900] * 8, fusedActivationFunction=getattr(fb.ActivationFunctionType, activation)
    )
    return Goal(
        [g.binary("ADD", x, g.dense(dead, 8)), g.join(x, dead), g.binary("ADD", g.softmax(dead), x)]
    )


@case("static_wi8_ai8", "static_wi8_ai16")
def nearly_cancelling_sum(g, recipe):
    x = g.uniform((1, 16), -100, 100)
    rest = g.binary("ADD", x, g.binary("MUL", x, g.floats([-0.9999999])))
    return Goal([g.binary("ADD", x, rest)], recipe)


@case("ADD", "MUL")
def results_far_below_a_fused_relu(g, kind):
    """Eight results are small and exact; the others are far below zero before the ReLU."""
    small, large = np.repeat([1.0, 0], 8), np.repeat([0, 1.0], 8)
    a = g.drawn((1, 16), lambda size: np.broadcast_to(small - 254 * large, size))
    b = g.floats(small + large * (-254 if kind == "ADD" else 255))
    return Goal([g.binary(kind, a, b, fusedActivationFunction=fb.ActivationFunctionType.RELU)])


@case()
def softmax_of_tiny_values(g):
    return Goal([g.softmax(g.uniform((1, 4), 0, 1e-9))])


@case()
def softmax_over_many_classes(g):
    return Goal([g.softmax(g.uniform((1, 2000), -1, 1))])


@case()
def divisor_near_zero(g):
    divisor = g.drawn((1, 16), lambda size: 10 ** g.rng.uniform(-3, 1, size))
    return Goal(
        [g.binary("MUL", g.binary("DIV", g.uniform((1, 16), -1, 1), divisor), divisor)],
        least_snr=20,
    )


@case()
def constant_divisors_of_many_sizes(g):
    sizes = np.logspace(-2, 2, 16)
    return Goal(
        [
            g.binary(
                "DIV",
                g.drawn((1, 16), lambda size: g.rng.uniform(0.5, 1, size) * sizes),
                g.floats(sizes),
            )
        ]
    )


@case("RSQRT", "DIV")
def normalising_quiet_and_loud_rows(g, kind):
    loudness = np.logspace(-0.7, 0, 4)[:, None]
    x = g.drawn((1, 4, 32), lambda size: g.rng.uniform(-1, 1, size) * loudness)
    power = g.binary("ADD", g.reduce("MEAN", g.binary("MUL", x, x)), g.floats([1e-6]))
    if kind == "RSQRT":
        return Goal([g.binary("MUL", x, g.unary("RSQRT", power))])
    return Goal([g.binary("DIV", x, g.unary("SQRT", power))])


def boxes_and_scores(g):
    return g.uniform((1, 8), 0, 640), g.unary("LOGISTIC", g.uniform((1, 8), -4, 4))


@case()
def scores_joined_twice_and_reshaped(g):
    boxes, scores = boxes_and_scores(g)
    return Goal(
        [g.reshape(g.join(boxes, g.join(scores, scores)), 1, 3, 8)],
        part=(..., slice(1, 3), slice(None)),
    )


@case()
def scores_packed_with_boxes(g):
    packed = g.op("PACK", boxes_and_scores(g), (1, 2, 8), options("Pack", valuesCount=2, axis=1))
    return Goal([packed], part=(..., 1, slice(None)))


@case()
def scores_sliced_out_again(g):
    return Goal([g.columns(g.join(*boxes_and_scores(g)), 8, 8)])


@case()
def scores_sliced_out_of_one_dense_layer(g):
    weights = g.rng.normal(0, 0.3, (16, 8)) * np.repeat([300, 1], 8)[:, None]
    both = g.dense(g.uniform((1, 8), -1, 1), weights)
    return Goal([g.columns(both, 0, 8), g.unary("LOGISTIC", g.columns(both, 8, 8))])


@case()
def scores_joined_then_scaled(g):
    return Goal(
        [g.binary("MUL", g.join(*boxes_and_scores(g)), g.floats([0.5]))], part=(..., slice(8, 16))
    )


@case()
def scores_joined_then_weighted_alike(g):
    weights = g.rng.normal(0, 0.3, (4, 16)) * np.repeat([0, 1], 8)
    return Goal([g.dense(g.join(*boxes_and_scores(g)), weights)])


@case()
def offset_added_then_removed(g):
    raised = g.binary("ADD", g.uniform((1, 16), -1, 1), g.floats([500]))
    return Goal([g.dense(g.binary("SUB", raised, g.floats([500])), 8)])


def write(g, goal, folder):
    model = g.finish(*goal.outputs).save(folder / "model.tflite")
    np.savez(folder / "data.npz", *[draw(128) for draw in g.draws])
    return [model, "--recipe", goal.recipe, "--data", folder / "data.npz"]


def least_snr(g, goal, folder, kernels):
    unseen = [draw(64) for draw in g.draws]
    expected = litert.run(folder / "model.tflite", unseen, "builtin")
    actual = litert.run(folder / "out.tflite", unseen, kernels)
    return min(
        litert.snr_db(e[goal.part], a[goal.part]) for e, a in zip(expected, actual, strict=True)
    )


@pytest.mark.parametrize("name", CASES)
def test_the_export_is_right(tmp_path, name):
    g = Case()
    goal = CASES[name](g)
    cli("quantize", *write(g, goal, tmp_path), "--io", "float", "-o", tmp_path / "out.tflite")
    exported = graphs.load(tmp_path / "out.tflite")
    # LiteRT's reference SUM is wrong for any negative int8 value, whatever the scales.
    has_sum = "SUM" in graphs.op_names(exported)
    for kernels in ["xnnpack", "builtin"] if has_sum else litert.KERNELS:
        assert least_snr(g, goal, tmp_path, kernels) >= goal.least_snr, kernels
    for op in exported.subgraphs[0].operators:
        if graphs.op_name(exported, op) == "FULLY_CONNECTED":
            assert exported.subgraphs[0].tensors[op.inputs[0]].type in (TYPE.INT8, TYPE.INT16)


def test_an_int8_output_for_boxes_and_scores_is_refused_and_int16_works(tmp_path):
    g = Case()
    goal = scores_joined_twice_and_reshaped(g)
    arguments = [*write(g, goal, tmp_path), "-o", tmp_path / "out.tflite"]
    message = refusal("quantize", *arguments)
    assert "would lose 9.3 bits" in message and "make inputs and outputs float or int16" in message
    assert not (tmp_path / "out.tflite").exists()
    cli("quantize", *arguments, "--io", "int16")
    assert least_snr(g, goal, tmp_path, "xnnpack") > 25


def test_damage_that_the_target_cannot_repair_is_refused(tmp_path):
    g = Case()
    arguments = write(g, offset_added_then_removed(g), tmp_path)
    message = refusal("quantize", *arguments, "--target", "edgetpu", "-o", tmp_path / "out.tflite")
    assert "these settings allow no repair" in message


def repaired(*arguments):
    return [op for op in cli_json("explain", *arguments, "--io", "float")["ops"] if op["repaired"]]


def with_recipe(arguments, folder, rule=None, **more):
    rules = json.loads(cli("recipe", arguments[2]))
    for key, value in (rule or {}).items():
        rules[0]["op_config"]["weight_tensor_config"][key] = value
    (folder / "recipe.json").write_text(json.dumps({"rules": rules, **more}))
    return [*arguments[:2], folder / "recipe.json", *arguments[3:]]


def test_a_repair_is_the_least_that_helps_has_a_reason_and_can_be_overruled(tmp_path):
    g = Case()
    arguments = write(g, offset_added_then_removed(g), tmp_path)
    repairs = repaired(*arguments)
    assert [(op["type"], op["scheme"]) for op in repairs] == [
        ("ADD", "static a16"),
        ("SUB", "static a16"),
    ]
    assert (
        "SUB #1 kept only" in repairs[1]["reason"] and "take an output from" in repairs[1]["reason"]
    )
    assert not repaired(*with_recipe(arguments, tmp_path, overruled=[{"index": 0}, {"index": 1}]))


def test_a_limit_on_memory_binds_the_repairs(tmp_path):
    g, out = Case(), tmp_path / "out.tflite"
    arguments = [*write(g, offset_added_then_removed(g), tmp_path), "--io", "int8"]
    cli("quantize", *arguments, "-o", out)
    peak = cli_json("inspect", out)["memory"]["bytes"]
    repaired_bytes = out.read_bytes()
    cli("quantize", *arguments, "--max-ram", peak, "-o", out)
    assert out.read_bytes() == repaired_bytes
    out.unlink()
    plan = cli_json("explain", *arguments, "--max-ram", peak - 1)
    assert not any(op["repaired"] for op in plan["ops"])
    assert "limit on memory" in refusal("quantize", *arguments, "--max-ram", peak - 1, "-o", out)
    assert not out.exists()


def test_damage_that_does_not_reach_an_output_is_left_alone(tmp_path):
    g = Case()
    weights = g.rng.normal(0, 0.3, (4, 16))
    assert not repaired(*write(g, Goal([g.dense(g.join(*boxes_and_scores(g)), weights)]), tmp_path))


def test_damage_before_an_op_that_cannot_be_run_is_repaired(tmp_path):
    g = Case()
    goal = offset_added_then_removed(g)
    arguments = write(g, Goal([g.unary("SomeCustomOp", goal.outputs[0])]), tmp_path)
    assert [op["type"] for op in repaired(*arguments)] == ["ADD", "SUB"]
    assert "It stays float" in attempt("quantize", *arguments, "-o", tmp_path / "out.tflite").stderr
    assert "SomeCustomOp #3 cannot be run" in refusal(
        "quantize", *arguments, "--io", "int8", "-o", tmp_path / "out.tflite"
    )


def test_clipping_by_a_pin_is_shown_but_not_repaired(tmp_path):
    g = Case()
    hidden = g.dense(g.uniform((1, 16), -1, 1), 16)
    arguments = write(g, Goal([g.dense(hidden, 8)]), tmp_path)
    arguments = with_recipe(
        arguments, tmp_path, pins=[{"tensor": g[hidden].name, "min": -0.01, "max": 0.01}]
    )
    assert not repaired(*arguments)
    assert "clips values that reach" in cli("explain", *arguments, "--tensor", g[hidden].name)


def test_the_noise_of_narrow_weights_is_not_damage(tmp_path):
    g = Case()
    weights = g.rng.standard_t(2, (16, 256))
    arguments = write(g, Goal([g.dense(g.uniform((1, 256), -1, 1), weights)]), tmp_path)
    arguments = with_recipe(arguments, tmp_path, {"num_bits": 4, "granularity": "TENSORWISE"})
    assert not repaired(*arguments, "--no-refine")
