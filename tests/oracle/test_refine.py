"""Refinement, judged in LiteRT on inputs that it has not seen."""

import json

import aeq
import graphs
import litert
import numpy as np
import pytest
from product import EXAMPLE, EXAMPLE_DATA, attempt, cli, cli_json

MIN_MAX = "min_max_uniform_quantize"
RELU, RELU6 = 1, 3
SIDE = 12
# Guards would give the first two ops of an unrefined model int16, or float.
UNGUARDED = [{"subgraph": 0, "index": index} for index in range(2)]


def recipe(bits=8, mode="static", granularity="CHANNELWISE"):
    """Ops without a kernel for `bits` fall back on the first rule."""
    rules = [aeq.rule(MIN_MAX, each, granularity, mode, "*") for each in (8, bits)]
    return [rules[0], rules[1] | {"regex": "."}] if bits != 8 else rules[:1]


class Net:
    """A graph over smooth images, whose neighbouring pixels and channels are much alike."""

    def __init__(self, folder, channels=8):
        self.folder, self.rng, self.graph = folder, np.random.default_rng(0), graphs.Graph()
        self.input = self.graph.input((1, SIDE, SIDE, channels), name="x")
        coarse = self.rng.normal(size=(160, 1, 3, 3, 3)) @ self.rng.normal(size=(3, channels))
        images = coarse.repeat(4, 2).repeat(4, 3)
        images = images + self.rng.normal(1, 0.2, images.shape)
        self.seen, self.unseen = np.split(images.astype(np.float32), [120])

    def weights(self, *shape, gain=1):
        return self.graph.constant(self.rng.normal(0, 0.3, shape) * gain, np.float32)

    def conv(self, x, channels, gain=1, activation=0, weights=None, groups=1, **fields):
        depth = self.graph[x].shape[3] // groups
        weights = weights or self.weights(channels, 3, 3, depth, gain=np.c_[gain][:, None, None])
        steps = {"strideW": 1, "strideH": 1, "fusedActivationFunction": activation} | fields
        side = self.graph[x].shape[1] // steps["strideW"]
        operands = [x, weights, self.weights(channels, gain=gain)]
        table = graphs.options("Conv2D", **steps)
        return self.graph.op("CONV_2D", operands, (1, side, side, channels), table)

    def depthwise(self, x, multiplier=1, gain=1):
        channels = self.graph[x].shape[3] * multiplier
        operands = [x, self.weights(1, 3, 3, channels, gain=gain), self.weights(channels)]
        table = graphs.options("DepthwiseConv2D", strideW=1, strideH=1, depthMultiplier=multiplier)
        return self.graph.op("DEPTHWISE_CONV_2D", operands, (1, SIDE, SIDE, channels), table)

    def transposed(self, x):
        shape = (1, 2 * SIDE, 2 * SIDE, 6)
        operands = [self.graph.constant(shape, np.int32), self.weights(6, 3, 3, 8), x]
        table = graphs.options("TransposeConv", strideW=2, strideH=2)
        return self.graph.op("TRANSPOSE_CONV", [*operands, self.weights(6)], shape, table)

    def dense(self, x, units=10):
        table = graphs.options("FullyConnected")
        operands = [x, self.weights(units, SIDE * 8), self.weights(units)]
        return self.graph.op("FULLY_CONNECTED", operands, (SIDE, units), table)

    def product(self, x):
        operands, table = [x, self.weights(8, 16)], graphs.options("BatchMatMul")
        return self.graph.op("BATCH_MATMUL", operands, (1, SIDE, SIDE, 16), table)

    def finish(self, *outputs, rules=None, **more):
        self.model = self.graph.finish(*outputs).save(self.folder / "model.tflite")
        np.save(self.folder / "data.npy", self.seen)
        rules = rules or recipe()
        (self.folder / "recipe.json").write_text(
            json.dumps({"rules": rules} | more if more else rules)
        )
        self.settings = [self.model, "--recipe", self.folder / "recipe.json", "--io", "float"]
        self.data = ["--data", self.folder / "data.npy"]

    def quantize(self, *arguments, name="refined"):
        cli("quantize", *self.settings, *arguments, "-o", self.folder / f"{name}.tflite")
        return self.folder / f"{name}.tflite"

    def gain(self, kernels="xnnpack"):
        """Of refinement over --no-refine, in dB. It must add neither an op nor weights."""
        plain = self.quantize(*self.data, "--no-refine", name="plain")
        refined = self.quantize(*self.data)
        assert graphs.op_names(graphs.load(refined)) == graphs.op_names(graphs.load(plain))
        assert refined.stat().st_size <= plain.stat().st_size + 32
        expected = litert.run(self.model, [self.unseen])[-1]
        before, after = (
            litert.snr_db(expected, litert.run(path, [self.unseen], kernels)[-1])
            for path in (plain, refined)
        )
        return after - before

    def explanation(self):
        return cli("explain", *self.settings, *self.data, "--json")


@pytest.fixture
def net(tmp_path):
    return Net(tmp_path)


def grid(path, tensor):
    """The real values of the ends of an int8 tensor's grid."""
    parameters = graphs.load(path).subgraphs[0].tensors[tensor].quantization
    return (np.array([-128, 127]) - parameters.zeroPoint[0]) * parameters.scale[0]


LAYERS = {
    "convolution": lambda net: net.conv(net.input, 12),
    "strided": lambda net: net.conv(net.input, 12, strideW=2, strideH=2),
    "dilated": lambda net: net.conv(net.input, 12, dilationWFactor=2, dilationHFactor=2),
    "grouped": lambda net: net.conv(net.input, 12, groups=2),
    "depthwise": lambda net: net.depthwise(net.input),
    "multiplied": lambda net: net.depthwise(net.input, 2),
    "transposed": lambda net: net.transposed(net.input),
    "dense": lambda net: net.dense(net.input),
    "product": lambda net: net.product(net.input),
}


@pytest.mark.parametrize("layer", LAYERS)
def test_each_kind_of_layer_is_rounded_better(net, layer):
    net.finish(LAYERS[layer](net), rules=recipe(4, "weight_only"))
    # A depthwise filter has only nine weights to make up for each other.
    assert net.gain() > (2 if layer == "depthwise" else 4)
    assert "fits the rounding" in net.explanation()


@pytest.mark.parametrize("kernels", ["xnnpack", "builtin"])
@pytest.mark.parametrize(
    "rules",
    [recipe(4), recipe(4, granularity="TENSORWISE"), recipe(4, "dynamic")],
    ids=["static", "per-tensor", "dynamic"],
)
def test_a_stack_of_layers_gains_in_each_mode(net, rules, kernels):
    net.finish(net.dense(net.conv(net.conv(net.input, 16, activation=RELU), 8)), rules=rules)
    assert net.gain(kernels) > 6


def test_asymmetric_weights_keep_their_zero_points(net):
    rules = recipe(4, "weight_only")
    for rule in rules:
        rule["op_config"]["weight_tensor_config"]["symmetric"] = False
    net.finish(net.conv(net.input, 12), rules=rules)
    assert net.gain() > 4


def uneven(net, activation):
    """Channels that span a hundredfold, and a layer that makes them alike again."""
    gains = np.geomspace(0.003, 0.3, 8)
    middle = net.conv(net.input, 8, gain=gains, activation=activation)
    return middle, net.depthwise(middle, gain=1 / gains)


@pytest.mark.parametrize("activation", [0, RELU, RELU6])
def test_uneven_channels_are_equalised(net, activation):
    net.finish(uneven(net, activation)[1], overruled=UNGUARDED)
    assert net.gain() > 12
    assert "multiplies its channels" in cli("explain", *net.settings, *net.data)


def test_channels_are_equalised_across_a_residual_sum(net):
    gains = np.geomspace(0.01, 1, 8)
    branches = [net.conv(net.input, 8, gain=gains) for _ in range(2)]
    total = net.graph.op("ADD", branches, (1, SIDE, SIDE, 8), graphs.options("Add"))
    paddings = net.graph.constant([[0, 0], [0, 0], [0, 0], [1, 3]], np.int32)
    padded = net.graph.op("PAD", [total, paddings], (1, SIDE, SIDE, 12))
    net.finish(net.depthwise(padded, gain=np.r_[1, 1 / gains, 1, 1, 1]))
    assert net.gain() > 12


def test_compare_sees_through_equalised_channels(net):
    net.finish(uneven(net, RELU)[1])
    report = cli_json("compare", net.model, net.quantize(*net.data), *net.data)
    assert any(tensor["name"].endswith("_eq") for tensor in report["tensors"])
    assert min(tensor["snr_db"] for tensor in report["tensors"]) > 30


def test_an_output_keeps_its_channels(net):
    middle, last = uneven(net, RELU)
    net.finish(middle, last)
    expected, actual = (
        litert.run(path, [net.unseen])[0] for path in (net.model, net.quantize(*net.data))
    )
    assert litert.snr_db(expected, actual) > 25


def test_a_pinned_tensor_is_neither_clipped_nor_equalised(net):
    middle, last = uneven(net, RELU)
    pin = {"tensor": net.graph[middle].name, "min": 0, "max": 25.5}
    net.finish(last, pins=[pin], overruled=UNGUARDED)
    refined = net.quantize(*net.data)
    np.testing.assert_allclose(grid(refined, middle), [0, 25.5], rtol=1e-6)
    assert "multiplies its channels" not in cli("explain", *net.settings, *net.data)


def test_saved_statistics_alone_refine_ranges_and_leave_weights(net):
    before = net.conv(net.input, 8)
    net.finish(net.conv(net.graph.op("RELU", [before], (1, SIDE, SIDE, 8)), 8))
    statistics = net.folder / "statistics"
    cli("calibrate", net.model, *net.data, "-o", statistics)
    refined = net.quantize("--stats", statistics)
    plain = net.quantize("--stats", statistics, "--no-refine", name="plain")
    assert grid(refined, before)[0] == 0 > grid(plain, before)[0]

    def weights(path):
        model = graphs.load(path)
        return graphs.buffer_bytes(model, model.subgraphs[0].tensors[1].buffer, path)

    assert weights(refined) == weights(plain)


def test_shared_weights_stay_shared(net):
    weights = net.weights(8, 3, 3, 8, gain=0.3)
    first = net.conv(net.input, 8, weights=weights)
    net.finish(net.conv(first, 8, weights=weights), rules=recipe(4))
    assert net.gain() > 0
    model = graphs.load(net.folder / "refined.tflite")
    graph = model.subgraphs[0]
    convolutions = [op for op in graph.operators if graphs.op_name(model, op) == "CONV_2D"]
    assert len({graph.tensors[op.inputs[1]].buffer for op in convolutions}) == 1


def test_scales_that_were_widened_against_overflow_stay_wide(net):
    gains = np.r_[1e-9, 1e-7, np.ones(6)][:, None, None, None]
    net.finish(net.conv(net.input, 8, weights=net.weights(8, 3, 3, 8, gain=gains)), rules=recipe(4))
    assert net.gain() > 4 and net.gain("builtin") > 4


def test_nearest_rounding_stays_where_the_samples_set_aside_favour_it(net):
    # Every fifth sample is set aside. These, and the unseen ones, are unlike the rest.
    net.unseen = net.rng.normal(0, 3, net.unseen.shape).astype(np.float32)
    net.seen[4::5] = net.rng.normal(0, 3, net.seen[4::5].shape)
    net.finish(net.conv(net.input, 12), rules=recipe(8, "weight_only"))
    assert net.gain() > -0.1
    assert "keep nearest rounding" in net.explanation()


def test_a_single_sample_does_no_harm(net):
    net.seen = net.seen[:1]
    net.finish(net.dense(net.conv(net.input, 8)), rules=recipe(4, "weight_only"))
    assert net.gain() > -0.5


def test_bytes_do_not_depend_on_the_number_of_threads(tmp_path):
    rules = aeq.write_recipe(tmp_path / "recipe.json", *recipe(4))
    written = set()
    for threads in (1, 2, 5):
        out = tmp_path / "out.tflite"
        arguments = ["--data", EXAMPLE_DATA, "--threads", threads, "-o", out]
        assert attempt("quantize", EXAMPLE, "--recipe", rules, *arguments).returncode == 0
        written.add(out.read_bytes())
    assert len(written) == 1
