"""Ops that move, index or make elements without computing on them. All agree exactly."""

import numpy as np
import pytest
from cases import Family, check
from graphs import TYPE, fb, filled, options, quantization, tensor_type

FAMILY = Family()
NUMBERS = "float32 int32 int64 int8 uint8 int16"
ANY = f"{NUMBERS} bool"


def exact(kinds, dtypes):
    return FAMILY.cases(kinds, dtypes, least_db=np.inf)


@exact("TRANSPOSE", ANY)
def transpose(b):
    shape = [b.between(1, 20), *b.shape(b.between(1, 4))]
    order = b.rng.permutation(len(shape)) - len(shape) * b.flag()
    return b.moved([b.data(shape), b.operand(order)])


@exact("SLICE", ANY)
def slice_(b):
    shape, dtype = b.shape(), b.index_type()
    begin = [b.between(0, length - 1) for length in shape]
    size = [b.between(0, n - first) or -1 for n, first in zip(shape, begin, strict=True)]
    (output,) = b.moved([b.data(shape), b.operand(begin, dtype), b.operand(size, dtype)])
    filled(b.graph[output], shape=shape, shapeSignature=[-1] * len(shape))
    return [output]


@exact("STRIDED_SLICE", ANY)
def strided_slice(b):
    shape = b.between(3, 7, 4)
    roles = [b.rng.choice(["range", "range", "shrink", "new"]) for _ in range(b.between(1, 3))]
    if b.flag():
        roles.insert(b.between(0, len(roles)), "ellipsis")
    strides = [b.rng.choice([1, 2, 3, -1, -2]) if role == "range" else 1 for role in roles]
    begin = [b.between(0, 1) if step > 0 else b.between(-2, -1) for step in strides]
    end = [b.rng.choice([-1, 3, 99]) if step > 0 else b.rng.choice([0, -99]) for step in strides]

    def mask(wanted, always=True):
        return sum(
            1 << i for i, role in enumerate(roles) if role == wanted and (always or b.flag())
        )

    table = options(
        "StridedSlice",
        beginMask=mask("range", False),
        endMask=mask("range", False),
        ellipsisMask=mask("ellipsis"),
        newAxisMask=mask("new"),
        shrinkAxisMask=mask("shrink"),
    )
    return b.moved([b.data(shape), *map(b.operand, (begin, end, strides))], table)


@exact("STRIDED_SLICE", "float32")
def strided_slice_by_offset(b):
    operands = b.between(0, 3, 2), b.between(1, 4, 2), b.between(1, 2, 2)
    table = options("StridedSlice", offset=True)
    return b.moved([b.data([8, 9]), *map(b.integers, operands)], table)


@exact("DYNAMIC_UPDATE_SLICE", "float32 int32 int64 int8 bool")
def dynamic_update_slice(b):
    shape = b.shape()
    whole = b.data(shape)
    update = b.data([b.between(1, length) for length in shape], whole)
    return b.moved([whole, update, b.operand(b.between(-2, 8, len(shape)), b.index_type())])


@exact("SPLIT SPLIT_V UNPACK", "float32 int32 int8 uint8 int16")
def split(b):
    shape, count = b.shape(), b.between(1, 4)
    axis = b.axis(len(shape))
    lengths = {"SPLIT": [b.between(1, 3)] * count, "UNPACK": [1] * count}
    lengths = lengths.get(b.kind, b.between(1, 4, count))
    shape[axis] = sum(lengths)
    data = b.data(shape)
    outputs = [b.like(data) for _ in lengths]
    if b.kind == "SPLIT":
        return b.emit([b.operand(axis), data], outputs, options("Split", numSplits=count))
    if b.kind == "UNPACK":
        return b.emit([data], outputs, options("Unpack", num=count, axis=axis))
    if b.flag():
        lengths[b.axis(count)] = -1
    inputs = [data, b.operand(lengths), b.operand(axis)]
    return b.emit(inputs, outputs, options("SplitV", numSplits=count))


@exact("PACK", NUMBERS)
def pack(b):
    shape = b.shape()[b.flag() :]
    parts = [b.data(shape)]
    parts += [b.data(shape, parts[0]) for _ in range(b.between(0, 3))]
    return b.moved(parts, options("Pack", valuesCount=len(parts), axis=b.axis(len(shape) + 1)))


@exact("TILE", ANY)
def tile(b):
    shape = b.shape()
    return b.moved([b.data(shape), b.operand(b.between(1, 3, len(shape)), b.index_type())])


@exact("BROADCAST_TO", ANY)
def broadcast_to(b):
    shape = b.shape()
    data = b.data(b.broadcastable(shape))
    return b.emit([data, b.operand(shape, b.index_type())], [b.like(data)], version=2)


@exact("BROADCAST_ARGS", "int32 int64")
def broadcast_args(b):
    shape = b.shape()
    return b.moved([b.given(shape), b.given(b.broadcastable(shape) or [1])])


@exact("REVERSE_V2", ANY)
def reverse(b):
    shape = b.shape()
    first = b.between(0, len(shape) - 1)
    return b.moved([b.data(shape), b.operand(range(first, b.between(first + 1, len(shape))))])


@exact("REVERSE_SEQUENCE", "float32 int32 uint8 int16")
def reverse_sequence(b):
    shape = b.shape(b.between(2, 4))
    time, batch = b.rng.permutation(len(shape))[:2].tolist()
    lengths = b.operand(b.between(0, shape[time], shape[batch]), b.index_type())
    return b.moved(
        [b.data(shape), lengths], options("ReverseSequence", seqDim=time, batchDim=batch)
    )


@exact("MIRROR_PAD", NUMBERS)
def mirror_pad(b):
    shape, mode = b.shape(), b.between(0, 1)
    amounts = b.operand([b.between(0, length - 1 + mode, 2) for length in shape], b.index_type())
    return b.moved([b.data(shape), amounts], options("MirrorPad", mode=mode))


@exact("SPACE_TO_DEPTH DEPTH_TO_SPACE", "float32 int32 int64 int8 uint8")
def space_and_depth(b):
    block, to_depth = b.between(1, 3), b.kind == "SPACE_TO_DEPTH"
    shape = np.multiply(b.shape(4), [1, block, block, 1] if to_depth else [1, 1, 1, block**2])
    table = options("SpaceToDepth" if to_depth else "DepthToSpace", blockSize=block)
    return b.moved([b.data(shape)], table)


@exact("SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", NUMBERS)
def space_and_batch(b):
    count = b.between(1, 2)
    block, blocks = np.array(b.between(1, 3, count)), np.array(b.between(3, 5, count))
    margins = b.rng.integers(0, 2, (count, 2))
    if b.kind == "SPACE_TO_BATCH_ND":
        shape = [2, *(block * blocks - margins.sum(1)), 3]
    else:
        shape = [2 * block.prod(), *blocks, 3]
    return b.moved([b.data(shape), b.operand(block), b.operand(margins)])


@exact("MATRIX_DIAG MATRIX_SET_DIAG", "float32 int32 int8 uint8")
def diagonal(b):
    shape = b.shape(b.between(2, 4))
    inputs = [b.data(shape)]
    if b.kind == "MATRIX_SET_DIAG":
        inputs.append(b.data([*shape[:-2], min(shape[-2:])], inputs[0]))
    return b.moved(inputs)


@exact("GATHER", ANY)
def gather(b):
    shape = b.shape()
    axis = b.axis(len(shape))
    batch = b.between(0, axis % len(shape))
    indices = b.between(0, shape[axis] - 1, shape[:batch] + b.between(1, 4, b.between(0, 2)))
    table = options("Gather", axis=axis, batchDims=batch)
    return b.moved([b.data(shape), b.operand(indices, b.index_type())], table)


def tuples(b, shape):
    depth, outer = b.between(1, len(shape)), b.between(1, 4, b.between(1, 2))
    return b.rng.integers(0, shape[:depth], (*outer, depth))


@exact("GATHER_ND", ANY)
def gather_nd(b):
    shape = b.shape()
    return b.moved([b.data(shape), b.operand(tuples(b, shape), b.index_type())])


@exact("SCATTER_ND", "float32 int32 int64 int8 uint8 bool")
def scatter_nd(b):
    shape = b.shape()
    indices = tuples(b, shape)
    updates = b.data([*indices.shape[:-1], *shape[indices.shape[-1] :]])
    return b.moved([b.operand(indices), updates, b.operand(shape)], data=1)


@exact("SPARSE_TO_DENSE", "float32 int32 int64 int8 uint8")
def sparse_to_dense(b):
    shape, count = b.shape(), b.between(1, 5)
    indices = b.rng.integers(0, shape, (count, len(shape)))
    values = b.data([count] if b.flag() else [])
    inputs = [b.operand(indices[:, 0] if len(shape) == 1 else indices), b.operand(shape), values]
    return b.moved([*inputs, b.data([], values)], options("SparseToDense"), data=2)


@exact("EMBEDDING_LOOKUP", "float32 int8")
def embedding_lookup(b):
    shape = b.shape(b.between(2, 3))
    return b.moved([b.given(b.between(0, shape[0] - 1, 5), np.int32), b.data(shape)], data=1)


@FAMILY.cases("EMBEDDING_LOOKUP", "float32")
def embedding_lookup_in_quantized_tables(b):
    outputs = []
    for bits, form in [(8, "row"), (8, "one"), (4, "row"), (4, "block"), (2, "row"), (2, "block")]:
        rows, columns = b.between(2, 9), 32 * b.between(1, 3)
        parameters = quantization(b.rng.uniform(0.1, 1, rows if form == "row" else 1))
        if form == "block":
            scales = b.graph.constant(b.rng.uniform(0.1, 1, (rows, columns // 32)), np.float16)
            parameters = filled(
                fb.QuantizationParametersT(),
                detailsType=fb.QuantizationDetails.BlockwiseQuantization,
                details=filled(fb.BlockwiseQuantizationT(), scales=scales, zeroPoints=-1),
            )
            parameters.details.blockSize = 32
        table = b.graph.constant(b.between(0, 255, rows * columns * bits // 8), np.uint8)
        kind = getattr(TYPE, f"INT{bits}")
        filled(b.graph[table], shape=[rows, columns], type=kind, quantization=parameters)
        outputs += b.computed([b.given(b.between(0, rows - 1, 4), np.int32), table])
    return outputs


@exact("ONE_HOT", "float32 int32 int64 int8 uint8 bool")
def one_hot(b):
    shape, depth, on = b.shape()[b.flag() :], b.between(1, 5), b.data([])
    inputs = [b.given(b.between(-1, depth, shape), b.index_type()), b.operand(depth), on]
    table = options("OneHot", axis=b.between(-1, len(shape)))
    return b.moved([*inputs, b.data([], on)], table, data=2)


@exact("WHERE", "bool int32 float32")
def where(b):
    return b.emit([b.data([*b.shape(), 12])], [b.plain(np.int64)])


@exact("SELECT SELECT_V2", ANY)
def select(b):
    shape = b.shape()
    if b.kind == "SELECT":
        shapes = [shape[:1] if b.flag() else shape, shape, shape]
    else:
        shapes = [b.broadcastable(shape), shape, b.broadcastable(shape)]
    condition, first = b.given(b.between(0, 1, shapes[0]), np.bool_), b.data(shapes[1])
    return b.moved([condition, first, b.data(shapes[2], first)], data=1)


@exact("SQUEEZE", ANY)
def squeeze(b):
    shape = b.between(1, 2, 4)
    axes = [axis - 4 * b.flag() for axis in range(4) if shape[axis] == 1 and b.flag()]
    return b.moved([b.data(shape)], options("Squeeze", squeezeDims=axes))


@exact("EXPAND_DIMS", ANY)
def expand_dims(b):
    shape = b.shape()
    return b.moved([b.data(shape), b.operand(b.axis(len(shape) + 1))])


@exact("SHAPE RANK", "float32 int8")
def shape_and_rank(b):
    dtype = b.index_type() if b.kind == "SHAPE" else np.int32
    table = options("Shape", outType=tensor_type(dtype)) if b.kind == "SHAPE" else None
    return b.emit([b.data(b.shape())], [b.plain(dtype)], table)


@exact("ZEROS_LIKE", "float32 int32 int64")
def zeros_like(b):
    return b.moved([b.data(b.shape())])


@exact("FILL", "float32 int32 int64 int8 int16 bool")
def fill(b):
    return b.moved([b.operand(b.shape(), b.index_type()), b.data([])], data=1)


@exact("RANGE", "float32 int32 int64")
def range_(b):
    start, delta = b.rng.uniform(-9, 9), b.rng.uniform(1, 4) * b.rng.choice([-1, 1])
    return b.moved([b.given(x) for x in (start, start + delta * b.rng.uniform(2, 20), delta)])


@exact("CAST", f"{ANY} uint32 float16 complex64")
def cast(b):
    source = b.given(b.rng.uniform(0, 100, b.shape()) * b.between(0, 1, 1))
    targets = [*ANY.split(), "uint16", "uint32", "float16", "complex64"]
    return [b.emit([source], [b.plain(np.dtype(target))])[0] for target in targets]


@exact("CAST", "float32")
def cast_through_four_bits(b):
    shape = b.shape()
    packed = b.emit([b.given(b.rng.uniform(-12, 12, shape))], [b.plain(TYPE.INT4)])
    return b.emit(packed, [b.plain(np.float32)])


@exact("BITCAST", "int32 uint32")
def bitcast(b):
    source = b.data([*b.shape(), 2])
    return [b.emit([source], [b.plain(target)])[0] for target in (np.uint8, np.int32, np.int64)]


@pytest.mark.parametrize("entry", FAMILY.entries)
def test_agrees_with_litert(entry, tmp_path):
    check(entry, tmp_path)
