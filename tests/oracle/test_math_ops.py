"""Elementwise functions, comparisons, reductions, rankings and norms."""

import numpy as np
import pytest
from cases import Family, check
from graphs import options, quantization, tensor_type

FAMILY = Family()
cases = FAMILY.cases
NUMBERS = "float32 int32 int64 int8 uint8 int16"


@cases("SIN COS FLOOR CEIL SQUARE", "float32")
@cases("SIGN", "float32 int32")
@cases("NEG", "float32 int32 int64")
@cases("ABS", "float32 int32 int8 int16", steps=1)
@cases("LOGICAL_NOT", "bool")
def unary(b):
    return b.computed([b.data(b.shape())])


@cases("EXP", "float32 int8 int16", steps=1)
def exponential(b):
    return b.computed([b.given(b.rng.uniform(-2, 1, b.shape()), parameters=b.parameters(4))])


@cases("SQRT RSQRT LOG", "float32 int8 int16", steps=1)
def of_positive_numbers(b):
    return b.computed([b.data(b.shape(), positive=True)])


@cases("ROUND", "float32")
def halves(b):
    return b.computed([b.given(np.divide(b.between(-20, 20, b.shape()), 4))])


@cases("FAKE_QUANT", "float32")
def fake_quant(b):
    low, high = b.rng.uniform(-3, 0.5), b.rng.uniform(1, 3)
    table = options("FakeQuant", min=low, max=high, numBits=b.between(2, 8))
    return b.computed([b.data(b.shape())], table)


@cases("BUCKETIZE", "float32 int32 int64")
def bucketize(b):
    table = options("Bucketize", boundaries=sorted(map(float, b.between(-5, 5, 4))))
    return b.emit([b.data(b.shape())], [b.plain(np.int32)], table)


def shapes(b):
    shape = b.shape()
    return [shape, b.broadcastable(shape)][:: b.rng.choice([-1, 1])]


@cases("MAXIMUM MINIMUM", NUMBERS)
@cases("LOGICAL_AND LOGICAL_OR", "bool")
@cases("BITWISE_XOR", "int32 uint32")
def on_one_scale(b):
    first, second = shapes(b)
    left = b.data(first)
    return b.moved([left, b.data(second, left)])


@cases("SQUARED_DIFFERENCE", "float32 int32 int8", steps=1)
def squared_difference(b):
    return b.computed([b.data(shape) for shape in shapes(b)], span=60)


@cases("FLOOR_DIV FLOOR_MOD", "float32 int32")
def floor_division(b):
    first, second = shapes(b)
    divisors = b.rng.uniform(1, 5, second) * b.rng.choice([-1, 1], second)
    return b.computed([b.data(first), b.given(divisors)])


@cases("POW", "float32 int32")
def power(b):
    first, second = shapes(b)
    exponents = b.between(2, 3) if b.flag() else b.rng.uniform(0, 4, second)
    return b.computed([b.data(first, positive=True), b.given(exponents)])


@cases("RIGHT_SHIFT", "int32 uint32")
def right_shift(b):
    first, second = shapes(b)
    return b.computed([b.data(first), b.given(b.between(0, 5, second))])


@cases("ATAN2", "float32")
@cases("ADD_N", "float32 int32")
def on_one_shape(b):
    shape = b.shape()
    return b.computed([b.data(shape) for _ in range(b.between(2, 4) if b.kind == "ADD_N" else 2)])


@cases("EQUAL NOT_EQUAL", "float32 int32 int64 int8 uint8 bool")
@cases("LESS LESS_EQUAL GREATER GREATER_EQUAL", "float32 int32 int64 int8 uint8")
def comparison(b):
    inputs = [b.given(b.between(-2, 2, shape), parameters=b.parameters()) for shape in shapes(b)]
    return b.emit(inputs, [b.plain(np.bool_)])


def reduced(b, shape):
    axes = [b.axis(len(shape)) for _ in range(b.between(1, len(shape)))]
    return b.operand(axes), options("Reducer", keepDims=b.flag())


@cases("REDUCE_MAX REDUCE_MIN", NUMBERS)
@cases("REDUCE_ANY REDUCE_ALL", "bool")
def extreme(b):
    shape = b.shape()
    shape[-1] *= b.between(1, 5)
    axes, table = reduced(b, shape)
    return b.moved([b.data(shape), axes], table)


@cases("SUM", NUMBERS, steps=1)
def total(b):
    shape = b.shape()
    axes, table = reduced(b, shape)
    return b.computed([b.data(shape), axes], table, span=200)


@cases("REDUCE_PROD", "float32 int32 int64 int8 int16", steps=1, kernels="reference")
def product(b):
    shape = b.between(1, 2, 2)
    axes, table = reduced(b, shape)
    return b.computed([b.data(shape), axes], table, span=200)


@cases("CUMSUM", "float32 int32 int64")
def cumulative_sum(b):
    shape = b.shape()
    table = options("Cumsum", exclusive=b.flag(), reverse=b.flag())
    return b.computed([b.data(shape), b.operand(b.axis(len(shape)))], table)


@cases("SEGMENT_SUM", "float32 int32")
def sorted_segments(b):
    shape = b.shape()
    return b.computed([b.data(shape), b.operand(np.cumsum([0, *b.between(0, 1, shape[0] - 1)]))])


@cases("UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD", "float32 int32")
@cases("UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN", "float32 int32", least_db=np.inf)
def unsorted_segments(b):
    shape = b.between(1, 4, 3)
    segments = b.between(-1, 3, shape[: b.between(1, 2)])
    return b.computed([b.data(shape), b.operand(segments), b.operand(4)])


@cases("ARG_MAX ARG_MIN", "float32 int32 int8 uint8 bool")
def position_of_extreme(b):
    shape, dtype = b.shape(), b.index_type()
    table = options("ArgMax" if b.kind == "ARG_MAX" else "ArgMin", outputType=tensor_type(dtype))
    return b.emit([b.data(shape), b.operand([b.axis(len(shape))])], [b.plain(dtype)], table)


@cases("TOPK_V2", NUMBERS)
def top_k(b):
    shape = b.shape()
    data = b.data(shape)
    return b.emit([data, b.operand(b.between(1, shape[-1]))], [b.like(data), b.plain(np.int32)])


@cases("UNIQUE", NUMBERS)
def unique(b):
    data, dtype = b.given(b.between(-4, 4, 20), parameters=b.parameters()), b.index_type()
    table = options("Unique", idxOutType=tensor_type(dtype))
    return b.emit([data], [b.like(data), b.plain(dtype)], table)


@cases("L2_NORMALIZATION", "float32 int8 uint8", steps=1)
def l2_normalization(b):
    fixed = {"int8": quantization(1 / 128, 0), "uint8": quantization(1 / 128, 128)}
    return [b.op([b.data(b.shape())], options("L2Norm"), fixed.get(b.dtype.name))]


@cases("LOCAL_RESPONSE_NORMALIZATION", "float32")
def local_response_normalization(b):
    numbers = dict(zip(("bias", "alpha", "beta"), b.rng.uniform(0.2, 2, 3), strict=True))
    table = options("LocalResponseNormalization", radius=b.between(0, 5), **numbers)
    return b.computed([b.data(b.shape(4))], table)


@pytest.mark.parametrize("entry", FAMILY.entries)
def test_agrees_with_litert(entry, tmp_path):
    check(entry, tmp_path)
