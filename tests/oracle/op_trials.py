"""Packs op cases into one model, exports it under a scheme, and judges each case in a runtime."""

import copy
import json
import re
from dataclasses import dataclass, replace

import graphs
import litert
import numpy as np
from op_cases import Fed, Stored, Weights
from product import cli, cli_json

SAMPLES = 4
GRANULARITIES = {"tensor": "TENSORWISE", "channel": "CHANNELWISE", "block": "BLOCKWISE_32"}
MIN_MAX = "min_max_uniform_quantize"


@dataclass(frozen=True)
class Scheme:
    mode: str
    bits: int = 8
    granularity: str = "channel"
    activations: int = 0
    symmetric: bool = True
    algorithm: str = MIN_MAX

    def __str__(self):
        extras = [self.algorithm] * (self.algorithm != MIN_MAX) + ["asymmetric"] * (
            not self.symmetric
        )
        bits = f"w{self.bits}" + f"a{self.activations}" * bool(self.activations)
        return "-".join([self.mode, bits, self.granularity, *extras])

    @property
    def kernel(self):
        """Its name in the op table; None for weight-only schemes, which need no kernel."""
        if self.mode == "static":
            return "w4" * (self.bits == 4) + f"a{self.activations}"
        return (
            f"d{self.bits}" + "b" * (self.granularity == "block")
            if self.mode == "dynamic"
            else None
        )

    def rule(self, skip_checks=False, regex=".*"):
        weights = {"num_bits": self.bits, "symmetric": self.symmetric}
        weights["granularity"] = GRANULARITIES[self.granularity]
        weights["dtype"] = "FLOAT" if self.bits == 16 else "INT"
        widened = self.mode == "weight-only"
        config = {"weight_tensor_config": weights, "skip_checks": skip_checks}
        config |= {
            "compute_precision": "FLOAT" if widened else "INTEGER",
            "explicit_dequantize": widened,
        }
        if self.activations:
            config["activation_tensor_config"] = {
                "num_bits": self.activations,
                "symmetric": self.activations == 16,
            }
        return {
            "regex": regex,
            "operation": "*",
            "algorithm_key": self.algorithm,
            "op_config": config,
        }

    def least_db(self, case):
        if "HADAMARD" in self.algorithm:
            # Rotated weights are off the grid, so these hold the rounding noise of their width.
            return {8: 33, 4: 12, 2: 1}[self.bits]
        if self.mode == "weight-only":
            return 55
        if self.activations == 16 and not any(isinstance(o, Weights) for o in case.operands):
            return 40
        return 30 if self.activations != 8 else 25


def exact_weights(rng, spec, scheme):
    """Weights that the scheme can store without loss, so that 2 bits are judged as hard as 8.

    The scales of channels and blocks differ, so a kernel that reads only one is caught.
    """
    moved = (spec.shape[spec.axis], *np.delete(spec.shape, spec.axis))
    size = int(np.prod(moved))
    blocks = size // 32 if size % 32 == 0 else 1
    groups = {"tensor": 1, "channel": moved[0], "block": blocks}[scheme.granularity]
    top = 2 ** (min(scheme.bits, 8) - 1) - 1
    low, high = (-top, top) if scheme.symmetric else (-top - 1 + top // 2 + 1, top + top // 2 + 1)
    steps = rng.integers(low, high + 1, (groups, size // groups))
    steps[:, 0], steps[:, -1] = low, high
    scales = rng.permutation(np.geomspace(0.4, 1, groups))[:, None] / top / np.sqrt(size / moved[0])
    return np.moveaxis((steps * scales).reshape(moved), 0, spec.axis).astype(np.float32)


def draw(rng, spec):
    shape = (SAMPLES, *spec.shape)
    if spec.dtype == "distinct":
        levels = np.linspace(spec.low, spec.high, int(np.prod(spec.shape)))
        return np.float32([rng.permutation(levels) for _ in range(SAMPLES)]).reshape(shape)
    if spec.dtype == "ties":
        return rng.choice(np.linspace(spec.low, spec.high, 5), shape).astype(np.float32)
    values = rng.uniform(spec.low, spec.high, shape)
    return (values if spec.dtype == np.float32 else np.floor(values)).astype(spec.dtype)


def subset(model, outputs):
    """The part of a model that computes those of its outputs, and which inputs that keeps."""
    graph = copy.copy(model.subgraphs[0])
    graph.outputs = [graph.outputs[i] for i in outputs]
    needed, kept = set(graph.outputs), []
    for op in reversed(graph.operators):
        if needed.intersection(op.outputs):
            needed.update(op.inputs)
            kept.insert(0, copy.copy(op))
    inputs = [i for i, tensor in enumerate(graph.inputs) if tensor in needed]
    graph.operators, graph.inputs = kept, [graph.inputs[i] for i in inputs]
    codes = sorted({op.opcodeIndex for op in kept})
    for op in kept:
        op.opcodeIndex = codes.index(op.opcodeIndex)
    part = copy.copy(model)
    part.subgraphs, part.operatorCodes = [graph], [model.operatorCodes[i] for i in codes]
    return part, inputs


class Trial:
    """Op number i of the float model is case i. Ranges and expected values come from LiteRT."""

    def __init__(self, folder, cases, scheme):
        self.folder, self.cases, self.scheme = folder, cases, scheme
        self.graph, self.samples, self.outputs = graphs.Graph(), [], []
        results = []
        for case in cases:
            rng = np.random.default_rng(list(case.name.encode()))
            operands = [self._operand(rng, spec) for spec in case.operands]
            tensors = [self.graph.tensor([], dtype) for dtype in case.results]
            self.graph.add_op(
                case.op, operands, tensors, case.table, 1 + (case.op == "BROADCAST_TO")
            )
            self.outputs.append(range(len(results), len(results) + len(tensors)))
            results += tensors
        self.float_path = self.graph.finish(*results).save(folder / "float.tflite")
        self.expected = litert.run(self.float_path, self.samples, "builtin")
        for tensor, values in zip(results, self.expected, strict=True):
            self.graph[tensor].shape = list(values.shape[1:])
        self.graph.save(self.float_path)
        seen = zip(self.graph.subgraph.inputs + results, self.samples + self.expected, strict=True)
        ranges = {
            self.graph[tensor].name: {"min": [float(values.min())], "max": [float(values.max())]}
            for tensor, values in seen
            if values.dtype == np.float32
        }
        (folder / "ranges.json").write_text(json.dumps(ranges))

    def _operand(self, rng, spec):
        if spec is None:
            return -1
        if isinstance(spec, Fed):
            self.samples.append(draw(rng, spec))
            return self.graph.input(spec.shape, self.samples[-1].dtype)
        if isinstance(spec, Stored):
            return self.graph.constant(rng.uniform(spec.low, spec.high, spec.shape), np.float32)
        if isinstance(spec, Weights):
            return self.graph.constant(exact_weights(rng, spec, self.scheme))
        return self.graph.constant(spec, np.int32)

    def settings(self, target, io, skip_checks):
        recipe = self.folder / "recipe.json"
        rules = [self.scheme.rule(skip_checks)]
        if skip_checks and self.scheme.activations:
            # Unchecked, it would get the scales per channel that no static kernel of it reads.
            rules.append(replace(self.scheme, granularity="tensor").rule(True))
            rules[-1]["operation"] = "BATCH_MATMUL"
        recipe.write_text(json.dumps(rules))
        ranges = ["--stats", self.folder / "ranges.json"] if self.scheme.activations else []
        return [
            self.float_path,
            "--recipe",
            recipe,
            *ranges,
            "--io",
            io,
            "--target",
            target,
            "--no-refine",
        ]

    def declined(self, target="litert", skip_checks=False):
        """The planner's reason for each case that does not get the scheme, by name."""
        ops = cli_json("explain", *self.settings(target, "float", skip_checks))["ops"]
        return {
            case.name: op["reason"]
            for case, op in zip(self.cases, ops, strict=True)
            if op["scheme"] == "float" or op["repaired"]
        }

    def export(self, target="litert", io="float", skip_checks=False):
        self.path = self.folder / "export.tflite"
        cli("quantize", *self.settings(target, io, skip_checks), "-o", self.path)
        self.model = graphs.load(self.path)
        return self

    def exported_ops(self):
        """Each case's op in the export, with its index there."""
        graph = self.model.subgraphs[0]
        names = [self.graph[op.outputs[0]].name for op in self.graph.subgraph.operators]
        found = {}
        for index, op in enumerate(graph.operators):
            stem = re.match(r"t0_\d+|", graph.tensors[op.outputs[0]].name.decode())[0]
            found.setdefault((stem, graphs.op_name(self.model, op)), (index, op))
        return [found[name, case.op] for name, case in zip(names, self.cases, strict=True)]

    def each_part(self, work, chosen=None):
        """work(path, samples, cases) on all cases at once, or on halves while it is rejected.

        Returns what it returns, a dict by case name, with the rejections of single cases added.
        """
        whole = list(range(len(self.cases)))
        chosen = whole if chosen is None else chosen
        if not chosen:
            return {}
        path, samples = self.path, self.samples
        if chosen != whole:
            part, inputs = subset(self.model, [i for each in chosen for i in self.outputs[each]])
            path = graphs.save(part, self.folder / "part.tflite")
            samples = [samples[i] for i in inputs]
        try:
            return work(path, samples, chosen)
        except litert.Rejected as rejection:
            if len(chosen) == 1:
                return {self.cases[chosen[0]].name: str(rejection)}
        half = len(chosen) // 2
        return self.each_part(work, chosen[:half]) | self.each_part(work, chosen[half:])

    def faults(self, run, chosen=None):
        """What is wrong with each case that `run(path, samples)` gets wrong, by name."""

        def work(path, samples, part):
            results, faults = iter(run(path, samples)), {}
            for each in part:
                case = self.cases[each]
                for output in self.outputs[each]:
                    expected, actual = self.expected[output], next(results)
                    least = self.scheme.least_db(case) if expected.dtype == np.float32 else np.inf
                    if (snr := litert.snr_db(expected, actual)) < least:
                        faults[case.name] = f"{snr:.1f} dB"
            return faults

        return self.each_part(work, chosen)
