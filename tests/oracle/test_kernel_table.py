"""What holds for all kernels: each has a case against LiteRT, and refuses a malformed op."""

import os
import re

import interpreter
import numpy as np
import pytest
import test_math_ops
import test_movement_ops
import test_network_ops
import test_program_ops
import test_recurrent_ops
from cases import Cases, build
from graphs import OP_NAMES, TYPE, Graph, fb, filled, options
from product import PROJECT, attempt, refusal

DAMAGES = int(os.environ.get("QUANTLOUPE_DAMAGES", 3))
FAMILIES = [
    module.FAMILY
    for module in (test_math_ops, test_movement_ops, test_program_ops, test_recurrent_ops)
]
# Ops whose cases are not in a table, and the file that has them.
ELSEWHERE = {
    "test_layers.py": "CONV_2D DEPTHWISE_CONV_2D CONV_3D TRANSPOSE_CONV CONV_3D_TRANSPOSE "
    "FULLY_CONNECTED BATCH_MATMUL Convolution2DTransposeBias",
    "test_network_ops.py": "QUANTIZE DEQUANTIZE",
    "test_kernel_table.py": "DENSIFY",
}


def run_arguments(folder, graph, samples):
    np.savez(folder / "inputs.npz", *samples)
    model = graph.save(folder / "model.tflite")
    return "run", model, "--data", folder / "inputs.npz", "-o", folder / "outputs.npz"


def has_kernel(kind, folder):
    graph = Graph()
    graph.finish(graph.op(kind, [graph.input([1])], [1]))
    return "no kernel" not in attempt(*run_arguments(folder, graph, [np.ones((1, 1))])).stderr


def test_every_kernel_has_a_case(tmp_path):
    tested = set(test_network_ops.OPS).union(*(family.kinds for family in FAMILIES))
    for name, kinds in ELSEWHERE.items():
        text = (PROJECT / "tests/oracle" / name).read_text()
        tested |= {kind for kind in kinds.split() if f'"{kind}", ' in text}
    sources = "".join(path.read_text() for path in PROJECT.glob("core/runtime/kernels/*.cpp"))
    untested = {*OP_NAMES.values(), *re.findall(r'add_custom\(\s*"(.+?)"', sources)} - tested
    assert has_kernel("ADD", tmp_path)
    assert [kind for kind in sorted(untested) if has_kernel(kind, tmp_path)] == []


def test_densify(tmp_path):
    b = Cases("DENSIFY", "float32")
    dense = b.rng.standard_normal((6, 9)) * (b.rng.random((6, 9)) < 0.3)
    rows, columns = np.nonzero(dense)

    def vector(values):
        return filled(fb.Int32VectorT(), values=np.asarray(values, np.int32))

    compressed = filled(
        fb.DimensionMetadataT(),
        format=fb.DimensionType.SPARSE_CSR,
        arraySegmentsType=fb.SparseIndexVector.Int32Vector,
        arraySegments=vector(np.searchsorted(rows, range(7))),
        arrayIndicesType=fb.SparseIndexVector.Int32Vector,
        arrayIndices=vector(columns),
    )
    axes = [filled(fb.DimensionMetadataT(), denseSize=6), compressed]
    sparsity = filled(fb.SparsityParametersT(), traversalOrder=[0, 1], dimMetadata=axes)
    sparse = b.graph.constant(dense[rows, columns], np.float32, sparsity=sparsity)
    b.graph[sparse].shape = [6, 9]
    total = b.graph.op("ADD", [b.data([6, 9]), b.graph.op("DENSIFY", [sparse], [6, 9])], [6, 9])
    path = b.graph.finish(total).save(tmp_path / "model.tflite")
    interpreter.assert_agrees(path, b.samples, "builtin")


def damage(b, rng):
    """Changes one thing about the last op: an operand, a shape, some indices or an option."""
    op = b.graph.subgraph.operators[-1]
    table = op.builtinOptions or op.builtinOptions2
    odd = [-(2**31), -7, -1, 0, 1, 2, 5, 1000, 2**31 - 1]
    slot, choice = rng.integers(len(op.inputs)), rng.integers(6)
    if choice == 0:
        op.inputs[slot] = rng.choice([-1, *op.inputs])
    elif choice == 1:
        op.inputs[slot] = b.given(rng.random(rng.integers(1, 4, rng.integers(4))), np.float32)
    elif choice == 2:
        op.inputs[slot] = b.graph.tensor(rng.permutation([0, 2, 3])[: rng.integers(1, 4)], b.dtype)
    elif choice < 5 or not table or not vars(table):
        indices = [i for i, each in enumerate(op.inputs) if b.graph[each].type == TYPE.INT32]
        slot = rng.choice(indices or [slot])
        values = rng.choice(odd[:-2], b.graph[op.inputs[slot]].shape)
        op.inputs[slot] = b.graph.constant(values, np.int32)
    else:
        name, old = list(vars(table).items())[rng.integers(len(vars(table)))]
        if isinstance(old, list):
            setattr(table, name, rng.choice(odd[:-1], rng.integers(5)).tolist())
        elif type(old) is int and not re.search("Type|Format|Activation|mode|algorithm", name):
            setattr(table, name, int(rng.choice(odd)))


FIRST_ENTRIES = {each.values[0][:2]: each for family in FAMILIES for each in family.entries[::-1]}


@pytest.mark.parametrize("entry", FIRST_ENTRIES.values())
def test_a_damaged_op_runs_or_is_refused(entry, tmp_path):
    rng = np.random.default_rng(list(entry[1].encode()))
    for _ in range(DAMAGES):
        b = build(entry, 1)
        damage(b, rng)
        result = attempt(*run_arguments(tmp_path, b.graph, b.samples))
        assert result.returncode in (0, 1), result.stderr


def test_an_index_out_of_range_is_named(tmp_path):
    b = Cases("GATHER", "float32")
    b.graph.finish(*b.moved([b.data([3, 2]), b.integers([3])]))
    message = refusal(*run_arguments(tmp_path, b.graph, b.samples))
    assert "GATHER #0 cannot be run: the index 3 is out of range for a length of 3" in message


def test_an_endless_loop_is_ended(tmp_path):
    b = Cases("WHILE", "bool")
    same = Graph(b.graph)
    same.finish(same.input([], np.bool_))
    table = options("While", condSubgraphIndex=same.index, bodySubgraphIndex=same.index)
    b.graph.finish(*b.moved([b.given(True)], table))
    assert "without an end" in refusal(*run_arguments(tmp_path, b.graph, b.samples))
