"""Each pass before and after in LiteRT, and each case that it must leave alone."""

import graphs
import litert
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from graphs import TYPE, Graph, filled, options, quantization
from parts import (
    add,
    assert_close,
    dense,
    dequantizer,
    int4_constant,
    normal,
    optimized,
    photos,
    quantized,
    quantizer,
    same_shape,
)
from product import EXAMPLE, attempt, cli, corpus_model, needs_corpus, refusal

X = [normal(1, 16, 1, 6)]
LEVELS = np.random.default_rng(2).integers(-8, 8, (5, 6))
SCALES = np.linspace(0.05, 0.2, 5)
# Float32 rounding, which LiteRT's DEQUANTIZE does in another order.
EXACT = 110


def assert_becomes(g, tmp_path, name, ops, inputs=X):
    path = g.save(tmp_path / "model.tflite")
    out, _ = optimized(path, name)
    assert graphs.op_names(graphs.load(out)) == ops
    assert_close(path, out, inputs, EXACT, ["builtin"])
    assert [[port["name"] for port in side] for side in litert.ports(out)] == [
        [port["name"] for port in side] for side in litert.ports(path)
    ]
    return graphs.load(out)


def assert_stays(g, tmp_path, name, reason):
    out, report = optimized(g.save(tmp_path / "model.tflite"), name)
    assert graphs.op_names(graphs.load(out)) == graphs.op_names(g.model)
    assert reason in report


def int8_weights(g, scale=0.1, values=LEVELS, **fields):
    return g.constant(values, np.int8, quantization=quantization(scale, **fields))


def in_blocks(g, rows, columns):
    """int4 weights in blocks of 32, and their real values."""
    levels = np.random.default_rng(3).integers(-8, 8, (rows, columns))
    scales = np.linspace(0.125, 1, rows * columns // 32).astype(np.float16).reshape(rows, -1)
    details = filled(fb.BlockwiseQuantizationT(), scales=g.constant(scales), zeroPoints=-1)
    details.blockSize = 32
    kind = fb.QuantizationDetails.BlockwiseQuantization
    parameters = filled(fb.QuantizationParametersT(), details=details, detailsType=kind)
    real = levels * np.repeat(scales.astype(np.float32), 32, axis=1)
    return int4_constant(g, levels, quantization=parameters), real


NARROW_WEIGHTS = {
    "int8": lambda g: int8_weights(g, zero_point=3),
    "int8 per channel": lambda g: int8_weights(g, SCALES),
    "uint8": lambda g: g.constant(LEVELS + 100, np.uint8, quantization=quantization(0.1, 99)),
    "int16": lambda g: g.constant(LEVELS * 999, np.int16, quantization=quantization(1e-4)),
    "int4": lambda g: int4_constant(g, LEVELS, quantization=quantization(SCALES)),
    "float16": lambda g: g.constant(LEVELS / 7, np.float16),
}


@pytest.mark.parametrize("kind", NARROW_WEIGHTS)
def test_fold_dequantize_widens_a_constant(tmp_path, kind):
    g = Graph()
    g.finish(dense(g, g.input([1, 6]), dequantizer(g, NARROW_WEIGHTS[kind](g))))
    model = assert_becomes(g, tmp_path, "fold-dequantize", ["FULLY_CONNECTED"])
    assert {tensor.type for tensor in model.subgraphs[0].tensors} == {TYPE.FLOAT32}


def test_fold_dequantize_reads_blocks_which_litert_cannot(tmp_path):
    g = Graph()
    weights, real = in_blocks(g, 4, 64)
    g.finish(dense(g, g.input([1, 64]), dequantizer(g, weights)))
    out, _ = optimized(g.save(tmp_path / "model.tflite"), "fold-dequantize")
    x = normal(4, 8, 1, 64)
    assert litert.snr_db(x @ real.T, litert.run(out, [x])[0]) > EXACT
    assert len(graphs.load(out).subgraphs[0].tensors) == 3


def test_fold_dequantize_leaves_a_hybrid_layer_its_integers(tmp_path):
    g = Graph()
    x, weights = g.input([1, 6]), int8_weights(g)
    g.finish(dense(g, x, weights), dense(g, x, dequantizer(g, weights)))
    graph = assert_becomes(g, tmp_path, "fold-dequantize", ["FULLY_CONNECTED"] * 2).subgraphs[0]
    assert [graph.tensors[op.inputs[1]].type for op in graph.operators] == [TYPE.INT8, TYPE.FLOAT32]


def gathered(g, table, scale=0.1):
    indices = g.input([3], np.int32)
    fields = {"dtype": np.int8, "quantization": quantization(scale)}
    return g.op("GATHER", [table, indices], [3, 6], options("Gather"), **fields)


def test_fold_dequantize_makes_a_gather_float(tmp_path):
    g = Graph()
    g.finish(dequantizer(g, gathered(g, int8_weights(g))))
    assert_becomes(g, tmp_path, "fold-dequantize", ["GATHER"], [np.array([[4, 0, 2]])])


def test_fold_dequantize_leaves_a_gather_with_another_use(tmp_path):
    g = Graph()
    rows = gathered(g, int8_weights(g))
    assert_stays(g.finish(dequantizer(g, rows), rows), tmp_path, "fold-dequantize", "another use")


def test_fold_dequantize_leaves_a_gather_that_changes_the_scale(tmp_path):
    g = Graph()
    g.finish(dequantizer(g, gathered(g, int8_weights(g), 0.2)))
    assert_stays(g, tmp_path, "fold-dequantize", "do not have one scale")


def test_fold_dequantize_leaves_integers_without_scales(tmp_path):
    g = Graph()
    g.finish(dense(g, g.input([1, 6]), dequantizer(g, g.constant(LEVELS, np.int8))))
    assert_stays(g, tmp_path, "fold-dequantize", "no scales")


def test_fold_dequantize_leaves_an_output(tmp_path):
    g = Graph()
    assert_stays(g.finish(dequantizer(g, int8_weights(g))), tmp_path, "fold-dequantize", "output")


def test_fold_dequantize_leaves_an_activation(tmp_path):
    g = Graph()
    g.finish(same_shape(g, "ABS", [dequantizer(g, quantizer(g, g.input([1, 6]), 0.1))]))
    assert_stays(g, tmp_path, "fold-dequantize", "0 changes")


def test_no_default_pass_undoes_weight_only_quantization(tmp_path):
    out = tmp_path / "narrow.tflite"
    cli("quantize", EXAMPLE, "--recipe", "weight_only_wi8_afp32", "-o", out)
    assert "DEQUANTIZE" in graphs.op_names(graphs.load(optimized(out)[0]))


def transposed(g, constant, order=None, **fields):
    order = g.constant([1, 0], np.int32) if order is None else order
    shape, kind = g[constant].shape[::-1], g[constant].type
    return g.op("TRANSPOSE", [constant, order], shape, dtype=kind, **fields)


def reshaped(g, constant, shape, **fields):
    target = g.constant(shape, np.int32)
    return g.op("RESHAPE", [constant, target], shape, dtype=g[constant].type, **fields)


@pytest.mark.parametrize("packed", [False, True], ids=["int8", "int4"])
@pytest.mark.parametrize("scale", [0.1, SCALES], ids=["per tensor", "per channel"])
def test_fold_transpose_moves_integers_and_their_axis(tmp_path, scale, packed):
    g = Graph()
    parameters = quantization(scale, axis=1 if np.ndim(scale) else 0)
    values = np.ascontiguousarray(LEVELS.T)
    stored = (
        int4_constant(g, values, quantization=parameters)
        if packed
        else g.constant(values, np.int8, quantization=parameters)
    )
    weights = transposed(g, stored, quantization=quantization(scale))
    g.finish(dense(g, g.input([1, 6]), dequantizer(g, weights)))
    out, _ = optimized(g.save(tmp_path / "model.tflite"), "fold-transpose")
    assert graphs.op_names(graphs.load(out)) == ["DEQUANTIZE", "FULLY_CONNECTED"]
    expected = X[0] @ (LEVELS.T * scale)
    assert litert.snr_db(expected, litert.run(out, X, "builtin")[0]) > EXACT


def test_fold_transpose_folds_a_chain_of_float_ops(tmp_path):
    g = Graph()
    order = g.constant([2, 0, -2], np.int32)
    turned = g.op("TRANSPOSE", [g.constant(normal(5, 2, 3, 5)), order], [5, 2, 3])
    g.finish(dense(g, g.input([1, 6]), reshaped(g, turned, [5, 6])))
    assert_becomes(g, tmp_path, "fold-transpose", ["FULLY_CONNECTED"])


def test_fold_transpose_reshapes_around_the_channel_axis(tmp_path):
    g = Graph()
    stored = int8_weights(g, SCALES, LEVELS.reshape(1, 5, 2, 3), axis=1)
    weights = reshaped(g, stored, [5, 6], quantization=quantization(SCALES))
    g.finish(dense(g, g.input([1, 6]), dequantizer(g, weights)))
    assert_becomes(g, tmp_path, "fold-transpose", ["DEQUANTIZE", "FULLY_CONNECTED"])


LEFT_REARRANGED = {
    "is computed": lambda g: transposed(g, g.constant(normal(5, 6, 6)), g.input([2], np.int32)),
    "does not fit": lambda g: transposed(
        g, g.constant(normal(5, 6, 6)), g.constant([1, 1], np.int32)
    ),
    "could not describe": lambda g: reshaped(g, int8_weights(g, SCALES), [6, 5]),
    "scales could not": lambda g: transposed(g, in_blocks(g, 4, 32)[0]),
    "other scales": lambda g: transposed(g, int8_weights(g), quantization=quantization(0.3)),
    "behind a DEQUANTIZE": lambda g: transposed(g, dequantizer(g, int8_weights(g))),
    "0 changes": lambda g: transposed(g, g.input([6, 5])),
}


@pytest.mark.parametrize("reason", LEFT_REARRANGED)
def test_fold_transpose_leaves_alone(tmp_path, reason):
    g = Graph()
    g.finish(same_shape(g, "ABS", [LEFT_REARRANGED[reason](g)]))
    assert_stays(g, tmp_path, "fold-transpose", reason)


def test_fold_transpose_leaves_an_output(tmp_path):
    g = Graph()
    g.finish(transposed(g, g.constant(normal(5, 6, 5))))
    assert_stays(g, tmp_path, "fold-transpose", "output")


@pytest.mark.parametrize("recipe", ["static_wi8_ai8", "dynamic_wi8_afp32", "weight_only_wi8_afp32"])
def test_quantize_finds_weights_behind_rearrangements(tmp_path, recipe):
    g = Graph()
    half = dequantizer(g, g.constant(normal(6, 30), np.float16))
    g.finish(dense(g, g.input([1, 6]), transposed(g, reshaped(g, half, [6, 5]))))
    path = g.save(tmp_path / "model.tflite")
    out = quantized(path, X, recipe=recipe)
    model = graphs.load(out)
    assert not {"TRANSPOSE", "RESHAPE"} & set(graphs.op_names(model))
    [weights] = [each for each in model.subgraphs[0].tensors if list(each.shape) == [5, 6]][:1]
    assert (weights.type, len(weights.quantization.scale)) == (TYPE.INT8, 5)
    assert_close(path, out, X, 30)


def test_quantize_leaves_a_float_op_its_transpose(tmp_path):
    g = Graph()
    x = g.input([1, 6])
    g.finish(add(g, dense(g, x, normal(6, 6, 6)), transposed(g, g.constant(normal(7, 6, 1)))))
    out = quantized(g.save(tmp_path / "model.tflite"), recipe="dynamic_wi8_afp32")
    assert "TRANSPOSE" in graphs.op_names(graphs.load(out))


ROUND_TRIPS = {
    "identity": lambda g, q: quantizer(g, q, 0.05, 3),
    "float": lambda g, q: quantizer(g, dequantizer(g, q), 0.05, 3),
    "uint8": lambda g, q: quantizer(g, quantizer(g, q, 0.05, 131, np.uint8), 0.05, 3),
    "int16": lambda g, q: quantizer(g, quantizer(g, q, 0.0005, 0, np.int16), 0.05, 3),
}


@pytest.mark.parametrize("is_output", [False, True])
@pytest.mark.parametrize("kind", ROUND_TRIPS)
def test_fold_requantize_removes_a_round_trip(tmp_path, kind, is_output):
    g = Graph()
    back = ROUND_TRIPS[kind](g, quantizer(g, g.input([1, 6]), 0.05, 3))
    g.finish(back if is_output else dequantizer(g, back), signature="run")
    assert_becomes(g, tmp_path, "fold-requantize", ["QUANTIZE"] + ["DEQUANTIZE"] * (not is_output))


def test_fold_requantize_keeps_a_dequantize_that_others_read(tmp_path):
    g = Graph()
    real = dequantizer(g, quantizer(g, g.input([1, 6]), 0.05))
    g.finish(real, quantizer(g, real, 0.05))
    assert_becomes(g, tmp_path, "fold-requantize", ["QUANTIZE", "DEQUANTIZE"])


LEFT_CONVERTED = {
    "changes the type or the parameters": lambda g, q: quantizer(g, q, 0.1),
    "other parameters": lambda g, q: quantizer(g, dequantizer(g, q), 0.1),
    "rounds or clips": lambda g, q: quantizer(g, quantizer(g, q, 0.1), 0.05),
    "both ports": lambda g, q: quantizer(g, q, 0.05),
}


@pytest.mark.parametrize("reason", LEFT_CONVERTED)
def test_fold_requantize_leaves_alone(tmp_path, reason):
    g = Graph()
    g.finish(LEFT_CONVERTED[reason](g, g.input([1, 6], np.int8, quantization=quantization(0.05))))
    assert_stays(g, tmp_path, "fold-requantize", reason)


def sparse_weights(g):
    """5x6 in compressed rows."""
    kept = LEVELS > 2

    def vector(values):
        return filled(fb.Int32VectorT(), values=np.asarray(values, np.int32))

    rows = filled(fb.DimensionMetadataT(), denseSize=5)
    columns = filled(
        fb.DimensionMetadataT(),
        format=fb.DimensionType.SPARSE_CSR,
        arraySegmentsType=fb.SparseIndexVector.Int32Vector,
        arraySegments=vector([0, *np.cumsum(kept.sum(1))]),
        arrayIndicesType=fb.SparseIndexVector.Int32Vector,
        arrayIndices=vector(np.nonzero(kept)[1]),
    )
    sparsity = filled(fb.SparsityParametersT(), traversalOrder=[0, 1], dimMetadata=[rows, columns])
    index = g.constant(LEVELS[kept], np.float32, sparsity=sparsity)
    g[index].shape = [5, 6]
    return index


@pytest.mark.parametrize("direct", [False, True], ids=["DENSIFY", "sparse kernel"])
def test_densify_stores_the_zeros(tmp_path, direct):
    g = Graph()
    weights = sparse_weights(g)
    g.finish(dense(g, g.input([1, 6]), weights if direct else same_shape(g, "DENSIFY", [weights])))
    model = assert_becomes(g, tmp_path, "densify", ["FULLY_CONNECTED"])
    assert all(tensor.sparsity is None for tensor in model.subgraphs[0].tensors)


LEFT_SPARSE = {
    "may need its operand sparse": lambda g: same_shape(g, "SparseKernel", [sparse_weights(g)]),
    "not a constant": lambda g: same_shape(g, "DENSIFY", [g.input([5, 6])]),
    "is an output": lambda g: same_shape(g, "DENSIFY", [sparse_weights(g)]),
    "another type": lambda g: same_shape(g, "ABS", [g.op("DENSIFY", [sparse_weights(g)], [30])]),
}


@pytest.mark.parametrize("reason", LEFT_SPARSE)
def test_densify_leaves_alone(tmp_path, reason):
    g = Graph()
    assert_stays(g.finish(LEFT_SPARSE[reason](g)), tmp_path, "densify", reason)


def test_prune_removes_dead_ops_tensors_and_buffers_but_not_block_scales(tmp_path):
    g = Graph()
    x = g.input([1, 64])
    g.constant(normal(8, 100))
    same_shape(g, "ABS", [dense(g, x, normal(9, 50, 64))])
    g.finish(dense(g, x, in_blocks(g, 4, 64)[0]))
    model = assert_becomes(g, tmp_path, "prune", ["FULLY_CONNECTED"], [normal(4, 8, 1, 64)])
    assert (len(model.subgraphs[0].tensors), len(model.buffers)) == (4, 3)


def assignment(g, value):
    handle = g.op("VAR_HANDLE", [], [], options("VarHandle", sharedName="v"), TYPE.RESOURCE)
    g.add_op("ASSIGN_VARIABLE", [handle, value], [])


def test_prune_keeps_what_writes_a_variable(tmp_path):
    g = Graph()
    x = g.input([1, 6])
    assignment(g, same_shape(g, "NEG", [x]))
    assert_stays(g.finish(same_shape(g, "ABS", [x])), tmp_path, "prune", "0 changes")


def test_prune_keeps_a_branch_that_writes_a_variable(tmp_path):
    g = Graph()
    branch = Graph(g)
    assignment(branch, branch.input([1, 6]))
    branch.finish(same_shape(branch, "ABS", [0]))
    x = g.input([1, 6])
    table = options("If", thenSubgraphIndex=1, elseSubgraphIndex=1)
    g.op("IF", [g.input([1], bool), x], [1, 6], table)
    assert_stays(g.finish(same_shape(g, "ABS", [x])), tmp_path, "prune", "writes state")


def test_prune_keeps_a_custom_op(tmp_path):
    g = Graph()
    x = g.input([1, 6])
    same_shape(g, "Logger", [x])
    assert_stays(g.finish(same_shape(g, "ABS", [x])), tmp_path, "prune", "not known")


@pytest.mark.parametrize("state_is_read", [False, True])
def test_prune_keeps_a_recurrent_op_only_if_its_state_is_read(tmp_path, state_is_read):
    g = Graph()
    x, state = g.input([1, 6]), g.tensor([1, 6], isVariable=True)
    constants = [g.constant(normal(10, *shape)) for shape in [(6, 6), (6, 6), (6,)]]
    g.op("RNN", [x, *constants, state], [1, 6], options("RNN"))
    g.finish(add(g, x, state if state_is_read else x))
    assert_becomes(g, tmp_path, "prune", ["RNN"] * state_is_read + ["ADD"])


def test_optimize_refuses_an_unknown_pass_and_its_own_input(tmp_path):
    path, out = tmp_path / "model.tflite", tmp_path / "out.tflite"
    path.write_bytes(EXAMPLE.read_bytes())
    result = attempt("optimize", path, "--pass", "polish", "-o", out)
    assert (result.returncode, out.exists()) == (2, False)
    assert "fold-transpose" in result.stderr
    assert "never overwritten" in refusal("optimize", path, "-o", path)


@needs_corpus
def test_a_sparse_float16_detector_unpacks_to_the_same_results(tmp_path):
    model, out = corpus_model("face_detection_full_range_sparse"), tmp_path / "out.tflite"
    cli("optimize", model, "--pass", "densify", "--pass", "fold-dequantize", "-o", out)
    assert not {"DENSIFY", "DEQUANTIZE"} & set(graphs.op_names(graphs.load(out)))
    assert_close(model, out, [photos(192, 2) / np.float32(127.5) - 1], 90, ["builtin"])
