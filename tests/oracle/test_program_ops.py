"""Control flow, variables, StableHLO's ops, transforms, detection and random numbers."""

import numpy as np
import pytest
from cases import Family, check
from flatbuffers import flexbuffers
from graphs import TYPE, Graph, fb, filled, options

FAMILY = Family()
cases = FAMILY.cases


def function(b, kind, shape, dtype=np.float32):
    """A subgraph that applies one op to its two inputs; without one, it returns the second."""
    graph = Graph(b.graph)
    inputs = [graph.input(shape, dtype), graph.input(shape, dtype)]
    return graph.finish(graph.op(kind, inputs, shape, None, dtype) if kind else inputs[1]).index


def shaped(b, shape):
    return [b.graph.tensor(shape, b.dtype)]


@cases("WHILE", "float32")
def loop(b):
    shape, grows = b.shape(), b.flag()
    condition, body = Graph(b.graph), Graph(b.graph)
    count, _ = condition.input([], np.int32), condition.input(shape)
    limit = condition.constant(b.between(0, 4), np.int32)
    count = condition.op("ABS", [count], [], dtype=np.int32)
    condition.finish(condition.op("LESS", [count, limit], [], dtype=np.bool_))
    count, value = body.input([], np.int32), body.input(shape)
    count = body.op("ADD", [count, body.constant(1, np.int32)], [], dtype=np.int32)
    result = body.op("COS", [value], shape)
    if grows:
        result = body.op("CONCATENATION", [value, result], shape, options("Concatenation"))
    body.finish(count, result)
    table = options("While", condSubgraphIndex=condition.index, bodySubgraphIndex=body.index)
    outputs = [b.graph.tensor([], np.int32), *shaped(b, shape)]
    return b.emit([b.given(0, np.int32), b.data(shape)], outputs, table)


@cases("IF STABLEHLO_COMPOSITE", "float32")
def call(b):
    shape = b.shape()
    inputs = [b.data(shape), b.data(shape)]
    called = [function(b, kind, shape) for kind in b.rng.permutation(["ADD", "SUB", "MUL"])]
    if b.kind == "IF":
        inputs.insert(0, b.given([b.flag()], np.bool_))
        table = options("If", thenSubgraphIndex=called[0], elseSubgraphIndex=called[1])
    else:
        table = options("StableHLOComposite", name="any", decompositionSubgraphIndex=called[0])
        table.compositeAttributes = np.frombuffer(flexbuffers.Dumps({}), np.uint8)
    return b.emit(inputs, shaped(b, shape), table)


@cases("STABLEHLO_CASE", "float32")
def case(b):
    # LiteRT takes every other subgraph of the model for a branch, so all cases share three.
    if len(b.graph.model.subgraphs) == 1:
        for kind in ("ADD", "SUB", "MUL"):
            function(b, kind, [2, 5])
    table = options("StablehloCase", branchSubgraphIndices=b.rng.permutation([1, 2, 3]).tolist())
    inputs = [b.given(b.between(-1, 3), np.int32), b.data([2, 5]), b.data([2, 5])]
    return b.emit(inputs, shaped(b, [2, 5]), table)


@cases("CALL_ONCE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE", "float32")
def variables(b):
    shape, setup, main = b.shape(), Graph(b.graph), b.graph
    name = options("VarHandle", container="", sharedName=f"variable {setup.index}")
    first = setup.constant(b.rng.standard_normal(shape), np.float32)
    setup.add_op(
        "ASSIGN_VARIABLE", [setup.op("VAR_HANDLE", [], [], name, TYPE.RESOURCE), first], []
    )
    main.add_op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=setup.index))
    handle = main.op("VAR_HANDLE", [], [], name, TYPE.RESOURCE)
    before = main.op("READ_VARIABLE", [handle], shape)
    main.add_op("ASSIGN_VARIABLE", [handle, main.op("ADD", [before, b.data(shape)], shape)], [])
    return [before, main.op("READ_VARIABLE", [handle], shape)]


@cases("STABLEHLO_ADD STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_MINIMUM", "float32 int32")
@cases("STABLEHLO_AND", "int32 bool")
@cases("STABLEHLO_SHIFT_LEFT", "int32")
def elementwise(b):
    shape = b.shape()
    shifts = b.kind == "STABLEHLO_SHIFT_LEFT"
    return b.computed([b.data(shape), b.given(b.between(0, 9, shape)) if shifts else b.data(shape)])


@cases("STABLEHLO_GATHER", "float32 int32")
def gather(b):
    shape, collapsed = b.between(3, 6, 3), b.between(0, 2)
    sizes = [1 if axis == collapsed else b.between(1, 3) for axis in range(3)]
    table = options(
        "StablehloGather",
        offsetDims=sorted(b.rng.permutation(4)[:2].tolist()),
        collapsedSliceDims=[collapsed],
        startIndexMap=b.rng.permutation(3)[:2].tolist(),
        indexVectorDim=b.between(0, 2),
        sliceSizes=sizes,
    )
    lengths = b.between(1, 3, 2)
    lengths.insert(table.indexVectorDim, 2)
    indices = b.operand(b.between(0, 6, lengths), b.index_type())
    return b.emit([b.data(shape), indices], shaped(b, [1] * 4), table)


@cases("STABLEHLO_SCATTER", "float32 int32")
def scatter(b):
    shape, count = b.between(3, 6, 3), b.between(1, 3)
    kind = b.rng.choice(["", "ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"])
    lengths, place = b.between(1, 3, 2), b.between(0, 2)
    lengths.insert(place, count)
    table = options(
        "StablehloScatter",
        updateWindowDims=[axis for axis in range(3) if axis != place],
        insertedWindowDims=[0],
        scatterDimsToOperandDims=[b.between(1, 2), 0],
        indexVectorDim=1,
        updateComputationSubgraphIndex=function(b, kind and f"STABLEHLO_{kind}", [], b.dtype),
    )
    indices = np.stack([b.between(0, 3, count), b.rng.permutation(3)[:count]], 1)
    return b.moved([b.data(shape), b.operand(indices, b.index_type()), b.data(lengths)], table)


@cases("STABLEHLO_PAD", "float32 int32")
def pad(b):
    low, high, inside = b.between(-1, 2, 3), b.between(-1, 2, 3), b.between(0, 2, 3)
    table = options(
        "StablehloPad", edgePaddingLow=low, edgePaddingHigh=high, interiorPadding=inside
    )
    return b.moved([b.data(b.between(3, 6, 3)), b.data([])], table)


@cases("DILATE", "float32 int32 int8")
def dilate(b):
    shape = b.shape()
    data = b.data(shape)
    return b.moved([data, b.operand(b.between(1, 3, len(shape))), b.data([], data)])


@cases("STABLEHLO_REDUCE_WINDOW REDUCE_WINDOW", "float32 int32")
def reduce_window(b):
    inputs, choice = [b.data(b.between(5, 9, 2)), b.data([])], b.between(0, 3)
    window, strides, dilations = b.between(1, 3, 2), b.between(1, 3, 2), b.between(1, 2, 2)
    if b.kind == "REDUCE_WINDOW":
        inputs += [b.graph.constant(each, np.int64) for each in (window, strides, dilations)]
        return b.moved(inputs, options("ReduceWindow", reduceFunction=choice + 1))
    kind = ["ADD", "MULTIPLY", "MINIMUM", "MAXIMUM"][choice]
    table = options(
        "StablehloReduceWindow",
        windowDimensions=window,
        windowStrides=strides,
        windowDilations=dilations,
        baseDilations=b.between(1, 2, 2),
        padding=b.between(0, 2, 4),
        bodySubgraphIndex=function(b, f"STABLEHLO_{kind}", [], b.dtype),
    )
    return b.moved(inputs, table)


@cases("RFFT2D", "float32")
def fourier(b):
    lengths = b.operand([2 ** b.between(0, 3), 2 ** b.between(1, 6)])
    return b.emit([b.data(b.shape(b.between(2, 4))), lengths], [b.plain(np.complex64)])


@cases("REAL IMAG COMPLEX_ABS", "complex64")
def part_of_complex(b):
    return b.emit([b.data(b.shape())], [b.plain(np.float32)])


@cases("aeq.hadamard_rotation", "float32")
def hadamard(b):
    size = 2 ** b.between(1, 8)
    shape = [*b.between(1, 3, b.between(1, 2)), size * b.between(1, 3)]
    with (builder := flexbuffers.Builder()).Map():
        builder.Int("hadamard_size", size)
        builder.VectorFromElements("random_binary_vector", [1] * size)
    return b.emit([b.data(shape)], shaped(b, shape), custom_options=builder.Finish())


@cases("NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5", "float32")
def suppression(b):
    count = b.between(1, 40)
    inputs = [b.given(b.rng.random((count, 4))), b.given(b.rng.random(count))]
    inputs += [b.operand(b.between(1, 20)), b.given(b.rng.uniform(0.1, 0.6)), b.given(0.2)]
    outputs = [b.plain(np.int32), b.plain(np.int32)]
    if b.kind.endswith("V5"):
        inputs.append(b.given(b.rng.choice([0, 0.5])))
        outputs.insert(1, b.plain(np.float32))
    return b.emit(inputs, outputs)


@cases("TFLite_Detection_PostProcess", "float32")
def detection(b):
    boxes, classes, regular = b.between(40, 60), b.between(2, 5), b.flag()
    settings = {
        # Few enough that every slot is filled: LiteRT leaves the others uninitialised.
        "max_detections": b.between(1, 6),
        "max_classes_per_detection": 1 if regular else b.between(1, 2),
        "detections_per_class": b.between(1, 4),
        "use_regular_nms": regular,
        "nms_score_threshold": 0.3,
        "nms_iou_threshold": b.rng.uniform(0.1, 0.5),
        "num_classes": classes,
    } | {f"{name}_scale": b.rng.uniform(5, 10) for name in "yxhw"}
    scores = b.given(b.rng.random((1, boxes, classes + b.flag())))
    inputs = [
        b.data([1, boxes, b.between(4, 6)]),
        scores,
        b.given(b.rng.uniform(0.2, 1, (boxes, 4))),
    ]
    outputs = [b.plain(np.float32) for _ in range(4)]
    return b.emit(inputs, outputs, custom_options=flexbuffers.Dumps(settings))


def seeds(b):
    return options("Random", seed=b.between(1, 2**40), seed2=b.between(1, 2**40))


@cases("RANDOM_UNIFORM RANDOM_STANDARD_NORMAL", "float32")
def random_floats(b):
    # LiteRT writes normal numbers in pairs, past the end of an odd tensor.
    return b.computed([b.operand([*b.shape(), 2])], seeds(b))


@cases("MULTINOMIAL", "float32")
def multinomial(b):
    inputs = [b.data(b.shape(2)), b.operand(b.between(1, 9))]
    return b.emit(inputs, [b.plain(b.index_type())], seeds(b))


@cases("STABLEHLO_RNG_BIT_GENERATOR", "uint64")
def random_bits(b):
    table = filled(fb.StablehloRngBitGeneratorOptionsT(), algorithm=b.between(0, 2))
    words = 2 if table.algorithm == fb.RngAlgorithm.THREEFRY else b.between(2, 3)
    bits = b.graph.tensor(b.shape(), [np.uint32, np.uint64][b.flag()])
    return b.emit([b.given(b.between(0, 2**62, words))], [*shaped(b, [words]), bits], table)


@pytest.mark.parametrize("entry", FAMILY.entries)
def test_agrees_with_litert(entry, tmp_path):
    check(entry, tmp_path)
