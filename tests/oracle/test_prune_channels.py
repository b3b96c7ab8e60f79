"""The pass prune-channels before and after in LiteRT, and each case that it must leave alone."""

import graphs
import litert
import numpy as np
import pytest
from dead_channels import NONE, RELU, SAME, VALID, Net, RandomNet
from graphs import options
from parts import (
    add,
    assert_close,
    dequantizer,
    int4_constant,
    normal,
    optimized,
    photos,
    quantized,
    same_shape,
)
from product import cli, cli_json, corpus_model, findings_of, needs_corpus

IMAGES = [normal(1, 24, 12, 12, 3)]
DEAD = {1: 0.5, 2: -0.5, 4: 0.0}
LEAST_DB = 80


def widths(path):
    """The output channels of each layer."""
    model = graphs.load(path)
    graph = model.subgraphs[0]
    return [
        int(graph.tensors[op.outputs[0]].shape[-1])
        for op in graph.operators
        if graphs.op_name(model, op) in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
    ]


def pruned(path, inputs=IMAGES):
    out, report = optimized(path, "prune-channels")
    # The built-in int8 DEPTHWISE_CONV_2D rounds a channel by its place among the vector's lanes.
    for kernels in ("xnnpack", "reference" if "quantized" in path.stem else "builtin"):
        before, after = (litert.run(each, inputs, kernels) for each in (path, out))
        for expected, actual in zip(before, after, strict=True):
            assert np.ptp(expected, axis=0).max() > 0 and expected.shape == actual.shape
            assert litert.snr_db(expected, actual) >= LEAST_DB, kernels
    assert graphs.op_names(graphs.load(out)) == graphs.op_names(graphs.load(path))
    return out, report


def saved(tmp_path, build, faint=0.0):
    """`build` gets the network and its input, and returns the output."""
    g = Net(faint=faint)
    return g.finish(build(g, g.input([1, 12, 12, 3]))).save(tmp_path / "model.tflite")


def first(g, x):
    return g.conv(x, 8, dead=DEAD)


@pytest.mark.parametrize("seed", range(30))
def test_random_networks_keep_their_outputs(tmp_path, seed):
    path = RandomNet(seed).save(tmp_path / "model.tflite")
    out, _ = pruned(path)
    assert widths(out)[-2] <= 9 and out.stat().st_size < path.stat().st_size


@pytest.mark.parametrize(
    ("seed", "recipe"),
    [
        *((seed, "static_wi8_ai8") for seed in range(12)),
        *((seed, "static_wi8_ai16") for seed in range(12, 15)),
        *((seed, "weight_only_wi8_afp32") for seed in range(15, 18)),
        *((seed, "dynamic_wi8_afp32") for seed in range(18, 21)),
    ],
)
def test_random_quantized_networks_keep_their_outputs(tmp_path, seed, recipe):
    path = RandomNet(seed).save(tmp_path / "model.tflite")
    path = quantized(path, IMAGES, "--no-refine", recipe=recipe)
    out, _ = pruned(path)
    assert sum(widths(out)) < sum(widths(path))
    assert not [finding for finding in findings_of(out) if finding["severity"] == "error"]


FOLLOWED = {
    "pointwise": (lambda g, x: g.conv(first(g, x), 4), [5, 4]),
    "unpadded": (lambda g, x: g.conv(first(g, x), 4, 3, VALID), [5, 4]),
    "window that fits": (lambda g, x: g.conv(first(g, x), 4, 2, SAME, 2), [5, 4]),
    "unread": (lambda g, x: g.conv(g.conv(x, 8), 4, 3, unread=[0, 7]), [6, 4]),
    "depthwise": (lambda g, x: g.conv(g.depthwise(first(g, x), 3, VALID, times=2), 4), [5, 10, 4]),
    "dead depthwise": (lambda g, x: g.conv(g.depthwise(g.conv(x, 8), dead=DEAD), 4), [5, 5, 4]),
    "pooling": (lambda g, x: g.conv(g.pool(first(g, x), "AVERAGE_POOL_2D"), 4), [5, 4]),
    "mean": (lambda g, x: g.dense(g.mean(first(g, x)), 4), [5, 4]),
    "flattening": (lambda g, x: g.dense(g.flatten(first(g, x)), 4), [5, 4]),
    "dense without bias": (lambda g, x: g.dense(first(g, x), 4, bias=False), [5, 4]),
    "padded channels": (lambda g, x: g.conv(g.pad(first(g, x), channels=(1, 2)), 4), [5, 4]),
    "concatenation": (lambda g, x: g.conv(g.concatenate(x, first(g, x)), 4), [5, 4]),
    "residual": (lambda g, x: g.conv(add(g, first(g, x), first(g, x)), 4), [5, 5, 4]),
    "only read by the dead": (
        lambda g, x: g.conv(g.conv(g.conv(x, 8), 2, act=NONE), 4, unread=[1]),
        [8, 1, 4],
    ),
}


@pytest.mark.parametrize("form", ["zeros", "faint", "int8"])
@pytest.mark.parametrize("case", FOLLOWED)
def test_dead_channels_go(tmp_path, case, form):
    build, expected = FOLLOWED[case]
    path = saved(tmp_path, build, 1e-20 if form == "faint" else 0)
    if form == "int8":
        path = quantized(path, IMAGES, "--no-refine")
    out, report = pruned(path)
    # A constant that is rounded on its way may have to stay in int8.
    if form == "int8" and "may round them differently" in report:
        assert widths(out)[0] == expected[0] + 1 and case in ("mean", "residual")
    else:
        assert widths(out) == expected


def float16_bias(g, x):
    y = g.conv(first(g, x), 4)
    op = g.subgraph.operators.pop()
    op.inputs[2] = dequantizer(g, g.constant([1, 2, 3, 4], np.float16))
    g.subgraph.operators.append(op)
    return y


def grouped(g, x):
    operands = g.operands(first(g, x), normal(2, 4, 1, 1, 4), np.zeros(4))
    return g.op("CONV_2D", operands, [1, 12, 12, 4], options("Conv2D", strideW=1, strideH=1))


def packed(g, x):
    levels = np.random.default_rng(0).integers(-7, 8, (4, 8))
    weights = int4_constant(g, levels, quantization=graphs.quantization(0.1))
    operands = [g.mean(first(g, x)), dequantizer(g, weights), -1]
    return g.op("FULLY_CONNECTED", operands, [1, 4], options("FullyConnected"))


def computed_shape(g, x):
    y = first(g, x)
    shape = g.op("SHAPE", [g.conv(x, 8)], [4], options("Shape", outType=2), dtype=np.int32)
    return g.conv(same_shape(g, "RESHAPE", [y, shape]), 4)


def softmax(g, x):
    return g.conv(same_shape(g, "SOFTMAX", [first(g, x)], options("Softmax", beta=1)), 4)


# Of the three constant channels, so many stay.
LEFT = {
    "CONV_2D #1 pads with zeros": (lambda g, x: g.conv(first(g, x), 4, 3), 1),
    "DEPTHWISE_CONV_2D #1 pads with zeros": (lambda g, x: g.conv(g.depthwise(first(g, x)), 4), 1),
    "PAD #1 pads with zeros": (lambda g, x: g.conv(g.pad(first(g, x), 1), 4, 3, VALID), 1),
    "a bias that is too narrow": (float16_bias, 1),
    "they reach an output": (lambda g, x: g.pool(first(g, x), "MAX_POOL_2D"), 3),
    "they are joined with an input": (
        lambda g, x: g.conv(add(g, g.conv(x, 3, dead={0: 0, 1: 0, 2: 1}), x), 4),
        3,
    ),
    "joins them with other values": (lambda g, x: g.conv(add(g, first(g, x), g.conv(x, 8)), 4), 3),
    "SOFTMAX #1 needs all of its channels": (softmax, 3),
    "RESHAPE #3 needs all of its channels": (computed_shape, 3),
    "its weights are in groups": (grouped, 3),
    "computed, sparse, packed": (packed, 3),
    "cannot lose its last channel": (
        lambda g, x: add(g, g.conv(g.conv(x, 3, dead={0: 1, 1: 2, 2: 3}), 4), g.conv(x, 4)),
        1,
    ),
}


@pytest.mark.parametrize("reason", LEFT)
def test_a_near_match_stays_and_the_report_says_why(tmp_path, reason):
    build, staying = LEFT[reason]
    path = saved(tmp_path, build)
    out, report = pruned(path)
    assert widths(out)[0] == widths(path)[0] - 3 + staying
    assert reason in report and f"CONV_2D #0 keeps {staying} constant channel" in report


def test_a_dynamic_range_layer_only_loses_zeros(tmp_path):
    path = saved(tmp_path, lambda g, x: g.conv(first(g, x), 4))
    out, report = pruned(quantized(path, recipe="dynamic_wi8_afp32"))
    assert widths(out) == [6, 4] and "quantizes its input by the range" in report


def test_an_open_size_may_bring_padding(tmp_path):
    g = Net()
    x = first(g, g.input([1, 12, 12, 3], shapeSignature=[1, -1, -1, 3]))
    g[x].shapeSignature = [1, -1, -1, 8]
    out, _ = pruned(g.finish(g.conv(x, 4, 2, SAME, 2)).save(tmp_path / "model.tflite"))
    assert widths(out) == [6, 4]
    assert list(graphs.load(out).subgraphs[0].tensors[x].shapeSignature) == [1, -1, -1, 6]


@pytest.mark.parametrize("case", ["amplified later", "large inputs", "small but not faint"])
def test_small_weights_that_matter_stay(tmp_path, case):
    g = Net()
    weights, bias, readers = normal(1, 8, 1, 1, 3), np.ones(8), normal(2, 4, 1, 1, 8)
    if case == "amplified later":
        weights[3], bias[3], readers[..., 3] = weights[3] * 1e-15, 1e-15, readers[..., 3] * 1e15
    elif case == "large inputs":
        weights *= 1e-12
    else:
        weights[3] *= 1e-4
    table = options("Conv2D", strideW=1, strideH=1, fusedActivationFunction=RELU)
    x = g.op("CONV_2D", g.operands(g.input([1, 12, 12, 3]), weights, bias), [1, 12, 12, 8], table)
    y = g.op("CONV_2D", g.operands(x, readers, np.ones(4)), [1, 12, 12, 4], table)
    inputs = [IMAGES[0] * (1e12 if case == "large inputs" else 1)]
    assert widths(pruned(g.finish(y).save(tmp_path / "model.tflite"), inputs)[0]) == [8, 4]


def test_other_readers_keep_a_shared_constant(tmp_path):
    g = Net()
    x = g.input([1, 12, 12, 3])
    hidden = first(g, x)
    op = g.subgraph.operators[0]
    shown = g.op("CONV_2D", op.inputs, g[hidden].shape, op.builtinOptions)
    out, _ = pruned(g.finish(g.conv(hidden, 4), shown).save(tmp_path / "model.tflite"))
    assert widths(out) == [5, 8, 4]


def test_tune_prunes_first_and_its_recipe_repeats_that(tmp_path):
    g = Net(faint=1e-25)
    x = g.conv(g.input([1, 12, 12, 3]), 64, 3, dead=dict.fromkeys(range(16, 64), -0.1))
    path = g.finish(g.dense(g.mean(g.conv(x, 32, 3)), 10)).save(tmp_path / "model.tflite")
    limit = quantized(path, IMAGES).stat().st_size // 2
    out, again, recipe = (tmp_path / name for name in ("out.tflite", "again.tflite", "r.json"))
    settings = [path, "--data", path.with_suffix(".npz"), "--recipe"]
    goal = [*settings, "static_wi8_ai8", "--max-bytes", limit, "-o", out]

    report = cli_json("tune", *goal, "--save-recipe", recipe)
    assert report["pruned"] and widths(out) == [16, 32, 10] and out.stat().st_size <= limit
    assert not any("w4" in op["scheme"] for op in report["ops"])
    assert_close(path, out, IMAGES, 30)
    cli("quantize", *settings, recipe, "-o", again)
    assert again.read_bytes() == out.read_bytes()

    cli("tune", *settings, "static_wi8_ai8", "--min-snr", 20, "--no-prune", "-o", out)
    assert widths(out) == [64, 32, 10]


@needs_corpus
@pytest.mark.parametrize(
    ("name", "size"), [("mobilenet_v1_025_224_uint8", 224), ("deeplabv3_257", 257)]
)
def test_published_models_lose_channels_and_keep_their_outputs(tmp_path, name, size):
    path = tmp_path / "model.tflite"
    path.write_bytes(corpus_model(name).read_bytes())
    images = photos(size, 3)
    out, _ = pruned(path, [images if "uint8" in name else np.float32(images) / 127.5 - 1])
    assert sum(widths(out)) < sum(widths(path))
