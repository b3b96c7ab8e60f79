"""Random graphs under random mixed recipes, calibrated and exported as a user would, in LiteRT.

tests/core/analysis/verify_plans_test.cpp holds many more, and wilder ones, against the verifier.
"""

import json

import litert
import numpy as np
import pytest
from graphs import Graph, options
from op_cases import Weights
from op_trials import Scheme, exact_weights
from product import cli

SHAPE = (2, 32)
SCHEMES = [
    *[Scheme("static", 8, "channel", 8)] * 3,
    Scheme("static", 8, "tensor", 16),
    Scheme("static", 4, "channel", 8),
    Scheme("static", 4, "channel", 16),
    Scheme("dynamic", 8),
    Scheme("dynamic", 4, "tensor"),
    Scheme("dynamic", 2),
    Scheme("dynamic", 8, algorithm="DECOMPOSED_HADAMARD_ROTATION"),
    Scheme("weight-only", 4),
    Scheme("weight-only", 16, algorithm="float_casting"),
    Scheme("float", algorithm="no_quantize"),
]


class RandomGraph(Graph):
    """Tensors differ in size by up to 10^6, but each op joins operands of about one size."""

    def __init__(self, seed):
        super().__init__()
        self.rng, self.matrices = np.random.default_rng(seed), {}
        self.sizes = {self.input(SHAPE): 10 ** self.rng.uniform(-3, 3) for _ in range(2)}
        self.samples = [
            self.rng.uniform(-size, size, (24, *SHAPE)).astype(np.float32)
            for size in self.sizes.values()
        ]
        for _ in range(self.rng.integers(4, 9)):
            result, size = self.add_random_op(self.pick(self.sizes))
            self.sizes[result] = size
        others = self.rng.choice(list(self.sizes)[:-1], 2, replace=False)
        self.finish(result, *others.tolist())

    def pick(self, items):
        return list(items)[self.rng.integers(len(items))]

    def like(self, x):
        """Itself, another tensor of its size, or a new constant."""
        size = self.sizes[x]
        if self.rng.random() < 0.25:
            return self.constant(self.rng.uniform(-size, size, SHAPE), np.float32)
        return self.pick([each for each in self.sizes if 0.5 <= self.sizes[each] / size <= 2])

    def dense(self, x, size):
        """Ops of one depth share their weights, which are ternary and so exact at every width."""
        depth = self[x].shape[1]
        if depth not in self.matrices:
            values = exact_weights(
                self.rng, Weights((32, depth), 0), Scheme("dynamic", 2, "tensor")
            )
            self.matrices[depth] = self.constant(values * 3)
        bias = self.constant(self.rng.uniform(-size, size, 32) / 4, np.float32)
        inputs = [x, self.matrices[depth], self.pick([bias, -1])]
        return self.op("FULLY_CONNECTED", inputs, SHAPE, options("FullyConnected")), size

    def add_random_op(self, x):
        size = self.sizes[x]
        kind = self.pick(["dense", "dense", "join", "ADD", "MUL", "MAXIMUM", "RELU", "TANH", "PAD"])
        if kind == "dense":
            return self.dense(x, size)
        if kind == "join":
            table = options("Concatenation", axis=1)
            return self.dense(self.op("CONCATENATION", [x, self.like(x)], (2, 64), table), size)
        if kind == "PAD":
            return self.dense(
                self.op(kind, [x, self.constant([[0, 0], [16, 16]], np.int32)], (2, 64)), size
            )
        if kind == "MUL":
            y = self.pick(self.sizes)
            return self.op(kind, [x, y], SHAPE, options("Mul")), size * self.sizes[y] / 2
        if kind == "TANH":
            scaled = self.op(
                "MUL", [x, self.constant([2 / size], np.float32)], SHAPE, options("Mul")
            )
            return self.op(kind, [scaled], SHAPE), 1
        if kind == "RELU":
            return self.op(kind, [x], SHAPE), size
        return self.op(
            kind, [x, self.like(x)], SHAPE, options("Add") if kind == "ADD" else None
        ), size

    def recipe(self):
        names = [self[op.outputs[0]].name for op in self.subgraph.operators]
        return [SCHEMES[0].rule()] + [self.pick(SCHEMES).rule(regex=f"^{name};") for name in names]


@pytest.mark.parametrize("seed", range(40))
def test_a_random_graph_under_a_random_recipe_runs_right(tmp_path, seed):
    g = RandomGraph(seed)
    model, out = g.save(tmp_path / "model.tflite"), tmp_path / "out.tflite"
    np.savez(tmp_path / "data.npz", *g.samples)
    (tmp_path / "recipe.json").write_text(json.dumps(g.recipe()))
    settings = ["--recipe", tmp_path / "recipe.json", "--data", tmp_path / "data.npz"]
    cli(
        "quantize", model, *settings, "--io", g.pick(["float", "int8", "uint8", "int16"]), "-o", out
    )
    expected = litert.run(model, g.samples, "builtin")
    for kernels in ("xnnpack", "builtin"):
        for theirs, ours in zip(expected, litert.run(out, g.samples, kernels), strict=True):
            assert litert.snr_db(theirs, ours) > 20, kernels
